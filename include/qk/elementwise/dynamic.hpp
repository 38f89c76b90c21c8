// Choosing a quantization from the data, as ONNX's DynamicQuantizeLinear does.
#pragma once

#include "qk/elementwise/convert.hpp"
#include "qk/elementwise/dynamic_kernels.hpp"

namespace qk::detail {
inline namespace QK_BUILD {

inline FloatRange range_of(const Strided& x, Isa isa, const Context& context) {
  constexpr size_t most_parts = 64;
  FloatRange whole{0, 0};
  if (x.elements == 0) return whole;
  const DynamicKernels& kernels = *dynamic_kernels_for(isa);
  WalkOptions options;
  options.writes_first = false;
  const Walk<1> walk({&x}, isa, options);
  const size_t parts =
      lesser(lesser(most_parts, walk.chunks()), useful_workers(context, x.elements / 8));
  FloatRange found[most_parts];
  run_tasks(context, parts, parts, [&](size_t part, size_t /*worker*/) {
    FloatRange range{0, 0};
    walk.run(share_of(walk.chunks(), parts, part), [&](const Chunk<1>& chunk) {
      for_each_array(chunk, [&](size_t row, size_t count) {
        kernels.widen_range(chunk.row(0, row), count, range);
      });
    });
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
                           std::int32_t* zero_points, Isa isa, const Context& context) {
  const DynamicKernels& kernels = *dynamic_kernels_for(isa);
  const size_t rows = x.shape[width_axis];
  const size_t columns = x.shape[channel_axis];
  if (columns == 0) {
    for (size_t row = 0; row < rows; ++row) {
      scales[row] = 1.0F;
      zero_points[row] = -flip_of(y.type);
    }
    return {};
  }
  // Nothing may be written before every row is known to be good. Usually the whole tensor shows it.
  Quantization chosen{};
  const bool all_good = !quantization_for(range_of(x, isa, context), y.type, chosen);
  for (size_t row = 0; row < rows && !all_good; ++row) {
    FloatRange range{0, 0};
    kernels.widen_range(address_in(x, {0, 0, row}), columns, range);
    if (quantization_for(range, y.type, chosen))
      return invalid("x", "row % holds NaN or infinity, or its range is too wide for float32", row);
  }
  if (rows == 1) {  // Which may yet be long enough to split.
    scales[0] = chosen.scale;
    zero_points[0] = chosen.zero_point;
    convert({x, y, {}, chosen, {}, 0}, isa, context);
    return {};
  }
  run_ranges(context, rows, rows * greater<size_t>(columns, 16) / 3,
             [&](Range own, size_t /*worker*/) {
               if (own.size() == 0) return;
               const QuietFloats quiet;
               kernels.quantize_rows({address_in(x, {0, 0, own.begin}), x.strides[width_axis],
                                      address_in(y, {0, 0, own.begin}), y.strides[width_axis],
                                      flip_of(y.type), own.size(), columns, scales + own.begin,
                                      zero_points + own.begin});
             });
  return {};
}

}  // namespace QK_BUILD
}  // namespace qk::detail
