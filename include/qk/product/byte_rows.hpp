// Windows as rows of bytes that keep their zero point, and what the sums of their products owe to
// it.
#pragma once

#include <cstdint>

#include "qk/conv/windows.hpp"
#include "qk/product/panels.hpp"
#include "qk/product/words/word_kernels.hpp"

namespace qk::detail {
inline namespace QK_BUILD {

struct ByteRows {
  const LayerCall& call;
  const Byte* rows;
  size_t row_stride;
  Byte shift;  // 128 makes the codes signed.
  std::int32_t* row_sums;
  std::int32_t* row_zeros;

  QK_INLINE void point_at_x(Range pixels, const PanelChannels& channels) {
    rows =
        address_in(call.x, {0, 0, pixels.begin}) + channels.group * call.layer->shape.group_inputs;
    row_stride = call.x.strides[width_axis];
    if (needs_correcting()) measure(pixels);
  }

  void gather(Range pixels, const PanelChannels& channels, Byte* to, size_t stride) {
    InputCodes codes = call.codes_for(channels.first);
    codes.flip ^= shift;
    const RowSink sink{run_kernels_for(call.layer->isa)->copy,
                       to,
                       stride,
                       1,
                       codes,
                       static_cast<Byte>(codes.zero ^ shift),
                       readable_end_of(call.x)};
    call.gather(call, channels.group, pixels, sink);
    rows = to;
    row_stride = stride;
    if (needs_correcting()) measure(pixels);
  }

  // Finds what correct() needs to know of each row.
  QK_NOINLINE void measure(Range pixels) const {
    const RunKernels& kernels = *run_kernels_for(call.layer->isa);
    for (size_t row = 0; row < pixels.size() && call.layer->has_zero_points; ++row)
      row_sums[row] = kernels.sum(rows + row * row_stride, depth_of(call), shift);
    for (size_t row = 0; row < pixels.size() && call.has_zero_points_by_row(); ++row)
      row_zeros[row] = call.codes_for(0, pixels.begin + row).zero - shift;
  }

  // The products summed x * w. The layer wants (x - zx) * (w - zw), which is that, less
  // zw * sum(x), less zx * sum(w - zw). This takes off what the output stage cannot, for one panel
  // of the gathered rows `within`.
  QK_NOINLINE void correct(std::int32_t* sums, Range within, size_t channel) const {
    const PackedLayer& layer = *call.layer;
    const auto remove = gemm_kernels_for(layer.isa)->remove_zero_points;
    if (layer.has_zero_points)
      remove(sums, within.size(), row_sums + within.begin, layer.zero_points + channel);
    if (call.has_zero_points_by_row())
      remove(sums, within.size(), row_zeros + within.begin, layer.weight_sums + channel);
  }

  [[nodiscard]] QK_INLINE bool needs_correcting() const {
    return call.layer->has_zero_points || call.has_zero_points_by_row();
  }

  // What is left for the output stage.
  [[nodiscard]] QK_INLINE std::int32_t excess(size_t channel) const {
    return call.has_zero_points_by_row() ? 0 : call.codes_for(channel).zero - shift;
  }
};

}  // namespace QK_BUILD
}  // namespace qk::detail
