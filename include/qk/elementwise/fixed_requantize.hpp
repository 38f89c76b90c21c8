// Requantize in the fixed-point roundings. A channel's constants take a division and some shifts,
// so they are made once, for a block of channels, and then walked as a broadcast tensor.
#pragma once

#include <cstring>

#include "qk/elementwise/convert.hpp"
#include "qk/elementwise/fixed_requantize_kernels.hpp"

namespace qk::detail {
inline namespace QK_BUILD {

class FixedRequantization {
 public:
  FixedRequantization(const ConvertRequest& request, const ChannelFixedPoint* multipliers, Isa isa)
      : request_(request),
        multipliers_(multipliers),
        kernel_(fixed_requantize_kernels_for(isa)->requantize) {}

  void run(const Context& context) const {
    if (request_.y.elements == 0) return;
    if (is_per_tensor(request_.from) && is_per_tensor(request_.to) && is_per_tensor(multipliers_)) {
      Constants constants;
      FixedConversion conversion = begin(constants);
      fill(0, constants, conversion.needs);
      return map_unary(request_.x, request_.y, context, [&](const Byte* x, Byte* y, size_t count) {
        kernel_(conversion, x, y, count);
      });
    }
    const size_t channels = request_.y.shape[request_.axis];
    for (size_t first = 0; first < channels; first += capacity) {
      run_block({first, lesser(first + capacity, channels)}, context);
    }
  }

 private:
  static constexpr size_t capacity = 256;  // Channels in a block, and elements in a chunk.
  using Constants = std::int32_t[FixedConversion::fields];
  using Planes = std::int32_t[FixedConversion::fields][capacity];

  [[nodiscard]] FixedConversion begin(const Constants& constants) const {
    return {request_.x.type, flip_of(request_.y.type), {}, {constants, 1}, false};
  }

  void fill(size_t channel, Constants& constants, RescaleNeeds& needs) const {
    const Quantization to{request_.to.scale[channel], request_.to.zero_point[channel]};
    const FixedPoint multiplier =
        multipliers_ != nullptr
            ? of_channel(*multipliers_, channel)
            : fixed_point_of(wide_ratio(request_.from.scale[channel], to.scale));
    put_rescale(rescale_by(multiplier, request_.rounding, needs), constants, 1);
    const OutputCodes codes =
        output_codes(request_.y.type, to, request_.activation, request_.rounding);
    constants[FixedConversion::x_zero] = request_.from.zero_point[channel];
    constants[FixedConversion::y_zero] = codes.zero;
    constants[FixedConversion::y_low] = codes.low;
    constants[FixedConversion::y_high] = codes.high;
  }

  [[nodiscard]] Strided part_of(Strided view, Range channels) const {
    view.data += channels.begin * view.strides[request_.axis];
    view.elements = view.elements / view.shape[request_.axis] * channels.size();
    view.shape[request_.axis] = channels.size();
    return view;
  }

  static void spread(const Chunk& chunk, Planes& planes) {
    for (size_t field = 0; field < FixedConversion::fields; ++field) {
      copy_elements<4>(
          {reinterpret_cast<Byte*>(planes[field]), 4 * chunk.columns, 4},
          {chunk.plane.data + 4 * field, chunk.plane.row_stride, chunk.plane.column_stride},
          chunk.rows, chunk.columns);
    }
  }

  void run_block(Range channels, const Context& context) const {
    Constants table[capacity];
    FixedConversion common = begin(table[0]);
    for (size_t i = 0; i < channels.size(); ++i) fill(channels.begin + i, table[i], common.needs);
    const Strided x = part_of(request_.x, channels);
    const Strided y = part_of(request_.y, channels);
    Strided constants = along_axis<std::int32_t>({table[0], 1}, y, request_.axis);
    constants.strides[request_.axis] = sizeof(Constants);
    const Chunks<3> chunks({&y, &x, &constants}, capacity, true);
    run_ranges(context, chunks.count(), y.elements, [&](Range range, size_t /*worker*/) {
      ChunkBuffer<4 * capacity> buffers[2];
      Planes planes = {};
      Chunk held{};  // What the planes were filled from.
      Chunk parts[3];
      for (size_t index = range.begin; index < range.end; ++index) {
        chunks.get(index, parts);
        const Chunk& own = parts[2];
        FixedConversion conversion = common;
        conversion.planes.data = reinterpret_cast<const std::int32_t*>(own.plane.data);
        conversion.varies =
            own.plane.column_stride != 0 || (own.rows > 1 && own.plane.row_stride != 0);
        if (conversion.varies) {
          if (own.plane.data != held.plane.data || own.columns != held.columns ||
              own.rows > held.rows)
            spread(held = own, planes);
          conversion.planes = {&planes[0][0], capacity};
        }
        kernel_(conversion, buffers[1].read(parts[1]), buffers[0].target(parts[0]), own.count());
        buffers[0].flush(parts[0]);
      }
    });
  }

  const ConvertRequest& request_;
  const ChannelFixedPoint* multipliers_;
  decltype(FixedRequantizeKernels::requantize) kernel_;
};

}  // namespace QK_BUILD
}  // namespace qk::detail
