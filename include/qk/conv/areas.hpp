// Cutting a convolution's outputs into rectangles, for algorithms that take a few channels at a
// time through all of one.
#pragma once

#include <cstdint>

#include "qk/core/quiet_floats.hpp"
#include "qk/layer/algorithm.hpp"

namespace qk::detail {
inline namespace QK_BUILD {

// Each worker's scratch begins with this much for results that wait, and then has the algorithm's.
inline constexpr size_t area_waiting_bytes = 131072;

// Outputs that lie `phases` apart read only every dilation-th input. On that sparser grid they are
// an undilated convolution with this stride, so the kernels know nothing of dilation.
struct Undilated {
  size_t phases;
  size_t stride;

  // The inputs that some neighbouring outputs read, and the reverse.
  [[nodiscard]] QK_INLINE size_t inputs_for(size_t outputs, size_t taps) const {
    return (outputs - 1) * stride + taps;
  }
  [[nodiscard]] QK_INLINE size_t outputs_from(size_t inputs, size_t taps) const {
    return (inputs - taps) / stride + 1;
  }
};

QK_INLINE Undilated undilated(size_t stride, size_t dilation) {
  const size_t common = dilation == 1 ? 1 : common_divisor(stride, dilation);
  return {dilation / common, stride / common};
}

struct AxisBlock {
  size_t first_output;
  size_t outputs;
  size_t step;
};

// The outputs along one axis, in blocks of one phase each. Some may be empty.
class AxisBlocks {
 public:
  QK_INLINE AxisBlocks(size_t outputs, size_t phases, size_t most)
      : outputs_(outputs),
        phases_(phases),
        per_phase_(divide_up(divide_up(outputs, phases), most)) {}

  [[nodiscard]] QK_INLINE size_t count() const { return lesser(phases_, outputs_) * per_phase_; }
  [[nodiscard]] QK_INLINE size_t longest() const { return at(0).outputs; }
  [[nodiscard]] QK_INLINE AxisBlock at(size_t index) const {
    const size_t phase = index / per_phase_;
    const Range range =
        share_of(divide_up(outputs_ - phase, phases_), per_phase_, index % per_phase_);
    return {phase + range.begin * phases_, range.size(), phases_};
  }

  // Towards `wanted` blocks, without cutting any below `shortest`.
  QK_INLINE void refine(size_t wanted, size_t shortest) {
    per_phase_ = greater(per_phase_, lesser(divide_up(wanted, lesser(phases_, outputs_)),
                                            divide_up(outputs_, phases_) / shortest));
  }

 private:
  size_t outputs_;
  size_t phases_;
  size_t per_phase_;
};

struct AreaGrid {
  AxisBlocks rows;
  AxisBlocks columns;

  // Towards `wanted` areas, so that workers can share them evenly.
  QK_INLINE void refine(size_t wanted) {
    rows.refine(divide_up(wanted, columns.count()), 4);
    columns.refine(divide_up(wanted, rows.count()), 14);
  }
};

// Each task gets a worker from make_worker(scratch), and calls its run(region, channels) for whole
// blocks of `width` output channels. An area's results for one block fit area_waiting_bytes.
template <class MakeWorker>
void run_areas(const LayerCall& call, const AreaGrid& grid, size_t width, size_t cycles,
               const MakeWorker& make_worker) {
  const AxisBlocks& rows = grid.rows;
  const AxisBlocks& columns = grid.columns;
  const size_t outputs = call.shape().outputs;
  const size_t blocks = divide_up(outputs, width);
  const size_t areas = call.x.shape[batch_axis] * rows.count() * columns.count();
  const size_t block_bytes = rows.longest() * columns.longest() * lesser(width, outputs) *
                             size_of(call.output.stage->type);
  const size_t region_blocks = call.output.is_fused() ? area_waiting_bytes / block_bytes : blocks;
  const bool in_y = call.output.waits_in_y(outputs) && columns.at(0).step == 1;
  run_ranges(*call.workers.context, areas * blocks, cycles, [&](Range units, size_t worker_index) {
    const QuietFloats quiet;
    Byte* scratch = call.workers.scratch_of(worker_index);
    auto worker = make_worker(scratch + area_waiting_bytes);
    const auto waits_in_y = [&](size_t unit) {
      return in_y && unit % blocks == 0 && unit + blocks <= units.end;
    };
    size_t waiting_columns = 0;
    for (size_t unit = units.begin, end = 0; unit < units.end; unit = end) {
      const size_t index = unit / blocks;
      end = waits_in_y(unit)
                ? unit + blocks
                : lesser(lesser(units.end, (index + 1) * blocks), unit + region_blocks);
      const size_t band = index / columns.count();
      const AxisBlock down = rows.at(band % rows.count());
      const AxisBlock across = columns.at(index % columns.count());
      if (down.outputs == 0 || across.outputs == 0) continue;
      Area area{{band / rows.count(), down.first_output, across.first_output},
                down.outputs,
                across.outputs,
                down.step,
                across.step};
      const Range channels{(unit - index * blocks) * width,
                           lesser(outputs, (end - index * blocks) * width)};
      worker.run(AreaRegion(call.output, area, channels, scratch), channels);
      // Whole lines are one run of memory, so results wait for those of the areas beside them.
      if (waits_in_y(unit) && waits_in_y(end) && (index + 1) % columns.count() != 0) {
        waiting_columns += area.count;
        continue;
      }
      area.corner.column -= waiting_columns;
      area.count += waiting_columns;
      waiting_columns = 0;
      AreaRegion(call.output, area, channels, scratch).deliver();
    }
  });
}

}  // namespace QK_BUILD
}  // namespace qk::detail
