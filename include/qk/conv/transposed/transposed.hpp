// A transposed convolution as a set of ordinary ones, with no multiplications by inserted zeros.
//
// Input i and tap k meet at output i * stride + k * dilation - padding. So the outputs that are
// equal modulo the stride, one phase, all use the same few taps, on evenly spaced inputs. Each
// phase is a layer of its own for an ordinary algorithm, which by_phases wraps:
//
//   | the offset of each phase | sums of weights | data | sums of weights | data | ...
//                              '------ phase 0 --------'
#pragma once

#include <cstdint>
#include <cstring>

#include "qk/conv/windows.hpp"
#include "qk/layer/weight_source.hpp"

namespace qk::detail {
inline namespace QK_BUILD {

// Along one axis.
struct AxisPhase {
  size_t residue;   // Of its outputs, modulo the stride, before the padding is cut.
  Range places;     // Of its taps among all, which are ordered by phase, each from last to first.
  size_t last_tap;  // That is the order of their inputs.
  size_t dilation;  // Between those inputs.
};

// Taps that are `period` apart share a phase, so the first `period` indices are those with taps.
QK_INLINE AxisPhase axis_phase(const Slide& slide, size_t index) {
  const size_t common = common_divisor(slide.stride, slide.dilation);
  const size_t period = slide.stride / common;
  const size_t first = index % period;
  const Range places = index < period ? share_of(slide.taps, period, first) : Range{0, 0};
  return {first * slide.dilation % slide.stride + index / period, places,
          places.size() == 0 ? 0 : first + (places.size() - 1) * period, slide.dilation / common};
}

struct Phase {
  AxisPhase down;
  AxisPhase across;
  LayerShape shape;

  [[nodiscard]] QK_INLINE size_t first_place(size_t kernel_width) const {
    return down.places.begin * kernel_width + down.places.size() * across.places.begin;
  }
};

QK_INLINE size_t phase_count(const Window& window) {
  return window.stride.height * window.stride.width;
}

inline Phase phase_of(const LayerShape& whole, size_t index) {
  const Placement axes = unplaced(whole.window);
  Phase phase{axis_phase(axes.vertical, index / axes.horizontal.stride),
              axis_phase(axes.horizontal, index % axes.horizontal.stride), whole};
  phase.shape.window = {{phase.down.places.size(), phase.across.places.size()},
                        {1, 1},
                        {phase.down.dilation, phase.across.dilation}};
  phase.shape.depth = phase.down.places.size() * phase.across.places.size() * whole.group_inputs;
  return phase;
}

// For WeightSource, so that each phase finds its taps together.
inline size_t place_among_phases(const Window& window, size_t tap) {
  const Placement axes = unplaced(window);
  const auto phase_with = [](const Slide& slide, size_t own, size_t& from_last) {
    const size_t period = slide.stride / common_divisor(slide.stride, slide.dilation);
    const AxisPhase phase = axis_phase(slide, own % period);
    from_last = (phase.last_tap - own) / period;
    return phase;
  };
  size_t row = 0;
  size_t column = 0;
  const Phase phase{phase_with(axes.vertical, tap / window.kernel.width, row),
                    phase_with(axes.horizontal, tap % window.kernel.width, column),
                    {}};
  return phase.first_place(window.kernel.width) + row * phase.across.places.size() + column;
}

QK_INLINE LayerRequest request_for(const Phase& phase, LayerRequest request) {
  request.shape = phase.shape;
  return request;
}

QK_INLINE size_t phase_table_bytes(const Window& window) {
  return round_up(phase_count(window) * sizeof(std::uint64_t), cache_line);
}

QK_INLINE size_t phase_sums_bytes(const LayerShape& shape) {
  return round_up((shape.outputs + channel_slack) * sizeof(std::int32_t), cache_line);
}

// The first phase has the most taps, and the last the fewest.
inline bool applies_to_phases(const Algorithm& inner, const LayerRequest& request) {
  return inner.applies(
      request_for(phase_of(request.shape, phase_count(request.shape.window) - 1), request));
}

// In proportion to the whole.
inline size_t cost_of_first_phase(const Algorithm& inner, const LayerRequest& request) {
  return inner.cost(request_for(phase_of(request.shape, 0), request));
}

inline LayerPlan plan_phases(const Algorithm& inner, const LayerRequest& request) {
  LayerPlan plan{};
  plan.most_rows = ~size_t{0};
  plan.data_bytes = phase_table_bytes(request.shape.window);
  for (size_t index = 0; index < phase_count(request.shape.window); ++index) {
    const LayerPlan own = inner.plan(request_for(phase_of(request.shape, index), request));
    plan.most_rows = lesser(plan.most_rows, own.most_rows);
    plan.scratch_bytes = greater(plan.scratch_bytes, own.scratch_bytes);
    plan.data_bytes = lesser(too_large, plan.data_bytes + phase_sums_bytes(request.shape) +
                                            round_up(own.data_bytes, cache_line));
  }
  return plan;
}

inline bool pack_phases(const Algorithm& inner, const PackJob& job) {
  const LayerShape& whole = job.request.shape;
  size_t offset = phase_table_bytes(whole.window);
  for (size_t index = 0; index < phase_count(whole.window); ++index) {
    const Phase phase = phase_of(whole, index);
    const LayerRequest request = request_for(phase, job.request);
    PlainColumns weights = job.weights;
    if (phase.shape.depth != 0)
      weights.values += phase.first_place(whole.window.kernel.width) * whole.group_inputs;
    reinterpret_cast<std::uint64_t*>(job.data)[index] = offset;
    auto* weight_sums = reinterpret_cast<std::int32_t*>(job.data + offset);
    std::memset(weight_sums, 0, phase_sums_bytes(whole));
    for (size_t channel = 0; channel < whole.outputs; ++channel) {
      const ChannelSums sums =
          sum_channel(weights.of(channel), phase.shape.depth, weights.zero_points[channel]);
      weight_sums[channel] = static_cast<std::int32_t>(sums.positive - sums.negative);
    }
    offset += phase_sums_bytes(whole);
    LayerPlan plan = inner.plan(request);
    if (!inner.pack({request, job.facts, weights, job.data + offset}, plan)) return false;
    offset += round_up(plan.data_bytes, cache_line);
  }
  return true;
}

// Makes `slide` the phase's ordinary convolution, and returns the phase's first output.
inline size_t select_phase(Slide& slide, const AxisPhase& phase) {
  const auto padding = static_cast<size_t>(-slide.origin);
  const size_t stride = slide.stride;
  const size_t first = (phase.residue + stride - padding % stride) % stride;
  const ptrdiff_t origin =
      (signed_size(first + padding) - signed_size(phase.last_tap * slide.dilation)) /
      signed_size(stride);
  const size_t outputs = first < slide.outputs ? divide_up(slide.outputs - first, stride) : 0;
  slide = {phase.places.size(), 1, phase.dilation, origin, outputs, 0};
  return first;
}

inline void run_phase(const Algorithm& inner, LayerCall call, size_t index) {
  const Size2 stride = call.shape().window.stride;
  const Phase phase = phase_of(call.shape(), index);
  const Pixel first{0, select_phase(call.placement.vertical, phase.down),
                    select_phase(call.placement.horizontal, phase.across)};
  Output& output = call.output;
  output.height = call.placement.vertical.outputs;
  output.width = call.placement.horizontal.outputs;
  if (output.height == 0 || output.width == 0) return;
  for (PixelGrid* grid : {&output.y, &output.residual}) {
    if (grid->data == nullptr) continue;
    *grid = {grid->at(first), grid->image_stride, grid->line_stride * stride.height,
             grid->pixel_stride * stride.width};
  }
  output.evenly_spaced = (output.height == 1 && call.x.shape[batch_axis] == 1) ||
                         (output.evenly_spaced && stride.height * stride.width == 1);
  const Byte* own =
      call.layer.data + reinterpret_cast<const std::uint64_t*>(call.layer.data)[index];
  call.layer.shape = &phase.shape;
  call.layer.weight_sums = reinterpret_cast<const std::int32_t*>(own);
  call.layer.data = own + phase_sums_bytes(phase.shape);
  choose_rows(call);
  inner.run(call);
}

inline void run_phases(const Algorithm& inner, const LayerCall& call) {
  const LayerShape& shape = call.shape();
  const size_t phases = phase_count(shape.window);
  const Context& context = *call.workers.context;
  const size_t cycles =
      capped_product(call.pixels() * shape.outputs, shape.depth / phases + 32) / 32;
  // Workers take whole phases, unless splitting each phase in turn would keep clearly more busy.
  const size_t workers = useful_workers(context, cycles);
  const size_t busy_in_one = useful_workers(context, cycles / phases);
  if (workers == 1 || divide_up(phases, workers) * busy_in_one > phases + phases / 4) {
    for (size_t index = 0; index < phases; ++index) run_phase(inner, call, index);
    return;
  }
  run_ranges(context, phases, cycles, [&](Range range, size_t worker) {
    const Context alone{};
    LayerCall own = call;
    own.workers = {&alone, call.workers.scratch_of(worker), call.workers.bytes_each};
    for (size_t index = range.begin; index < range.end; ++index) run_phase(inner, own, index);
  });
}

template <const Algorithm& inner>
struct PhasesOf {
  static bool applies(const LayerRequest& request) { return applies_to_phases(inner, request); }
  static size_t cost(const LayerRequest& request) { return cost_of_first_phase(inner, request); }
  static LayerPlan plan(const LayerRequest& request) { return plan_phases(inner, request); }
  static bool pack(const PackJob& job, LayerPlan& /*plan*/) { return pack_phases(inner, job); }
  static void run(const LayerCall& call) { run_phases(inner, call); }
};

// `inner` must use all the bytes of its plan, and run with fewer rows than that allows.
template <const Algorithm& inner>
inline constexpr Algorithm by_phases{inner.name,
                                     inner.takes_any_weights,
                                     inner.enlarges,
                                     PhasesOf<inner>::applies,
                                     PhasesOf<inner>::cost,
                                     PhasesOf<inner>::plan,
                                     PhasesOf<inner>::pack,
                                     PhasesOf<inner>::run};

}  // namespace QK_BUILD
}  // namespace qk::detail
