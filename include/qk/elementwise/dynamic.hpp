// Choosing a quantization from the data, as ONNX's DynamicQuantizeLinear does.
#pragma once

#include "qk/elementwise/convert.hpp"

namespace qk::detail {
inline namespace QK_BUILD {

inline FloatRange range_of(const Strided& x, const ConvertKernels& kernels,
                           const Context& context) {
  constexpr size_t most_parts = 64;
  FloatRange whole{0, 0};
  if (x.elements == 0) return whole;
  const Chunks<1> chunks({&x}, buffer_bytes / 4);
  const size_t parts =
      lesser(lesser(most_parts, chunks.count()), useful_workers(context, x.elements / 6));
  FloatRange found[most_parts];
  run_tasks(context, parts, parts, [&](size_t part, size_t /*worker*/) {
    ChunkBuffer<> buffer;
    Chunk chunk[1];
    FloatRange range{0, 0};
    const Range own = share_of(chunks.count(), parts, part);
    for (size_t index = own.begin; index < own.end; ++index) {
      chunks.get(index, chunk);
      kernels.widen_range(buffer.read(chunk[0]), chunk[0].count(), range);
    }
    found[part] = range;
  });
  for (size_t part = 0; part < parts; ++part) {
    whole = {greater(whole.negative_bits, found[part].negative_bits),
             greater(whole.positive_bits, found[part].positive_bits)};
  }
  return whole;
}

inline Fault quantization_for(FloatRange range, Type type, Quantization& quantization) {
  const auto below = bits_as<float>(range.negative_bits);
  const auto above = bits_as<float>(range.positive_bits);
  if (!is_finite(below) || !is_finite(above)) return invalid("x", "holds NaN or infinity");
  const float span = exact_add(above, below);
  if (!is_finite(span)) return invalid("x", "its range is too wide for float32");
  const float scale = exact_divide(span, 255.0F);
  quantization.scale = is_zero_or_subnormal(scale) ? 1.0F : scale;
  quantization.zero_point =
      clamped(round_to_even(exact_divide(below, quantization.scale)), 0, 255) - flip_of(type);
  return {};
}

// x and y are one row of pixels each.
inline Fault quantize_rows(const Strided& x, const Strided& y, float* scales,
                           std::int32_t* zero_points, const ConvertKernels& kernels,
                           const Context& context) {
  const size_t rows = x.shape[width_axis];
  const size_t columns = x.shape[channel_axis];
  const auto choose = [&](size_t row, Quantization& quantization) {
    FloatRange range{0, 0};
    if (columns != 0) kernels.widen_range(x.data + row * x.strides[width_axis], columns, range);
    return quantization_for(range, y.type, quantization);
  };
  // Nothing may be written before every row is known to be good. Usually the whole tensor shows it.
  Quantization unused{};
  if (quantization_for(range_of(x, kernels, context), y.type, unused)) {
    for (size_t row = 0; row < rows; ++row) QK_TRY(choose(row, unused));
  }
  run_ranges(context, rows, x.elements / 2, [&](Range own, size_t /*worker*/) {
    for (size_t row = own.begin; row < own.end; ++row) {
      Quantization quantization{};
      static_cast<void>(choose(row, quantization));
      scales[row] = quantization.scale;
      zero_points[row] = quantization.zero_point;
      if (columns == 0) continue;
      Conversion conversion{};
      conversion.x_type = Type::float32;
      conversion.factors = &quantization.scale;
      conversion.x_zeros = &quantization.zero_point;
      conversion.codes = output_codes(y.type, quantization, {});
      kernels.to_codes(conversion, x.data + row * x.strides[width_axis],
                       y.data + row * y.strides[width_axis], columns);
    }
  });
  return {};
}

}  // namespace QK_BUILD
}  // namespace qk::detail
