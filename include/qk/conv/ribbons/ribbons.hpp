// The algorithms for depthwise convolutions and for narrow groups. ribbon_kernels.hpp has the idea.
#pragma once

#include "qk/conv/ribbons/run.hpp"

namespace qk::detail {
inline namespace QK_BUILD {

inline bool ribbons_apply(RibbonMethod method, const LayerRequest& request) {
  constexpr size_t widest_group = 64;
  const LayerShape& shape = request.shape;
  const bool fits = method.grouped
                        ? shape.group_inputs > 1 &&
                              greater(shape.group_inputs, shape.group_outputs) <= widest_group
                        : shape.group_inputs == 1;
  return fits && shape.depth != 0 && shape.outputs != 0 &&
         ribbon_kernels_for(method, request.isa) != nullptr;
}

inline size_t cost_of_ribbons(RibbonMethod method, const LayerRequest& request) {
  // With one group, a product shares each window among all the outputs.
  if (request.shape.groups == 1 && request.shape.outputs >= panel_width / 2) return never;
  const RibbonLayout layout = ribbon_layout(method, request);
  // A period may have idle lanes, and so may the last block.
  const size_t ribbons =
      layout.flat ? divide_up(request.typical_output.width, layout.period_pixels) * layout.ribbons
                  : capped_product(request.typical_output.width,
                                   divide_up(request.shape.outputs, layout.ribbon_bytes));
  return capped_product(capped_product(request.typical_output.height, ribbons),
                        ribbon_cycles(layout)) +
         weight_fetch_cycles(layout.data_bytes);
}

inline LayerPlan plan_ribbons(RibbonMethod method, const LayerRequest& request) {
  const RibbonLayout layout = ribbon_layout(method, request);
  LayerPlan plan{};
  plan.data_bytes = layout.data_bytes;
  plan.scratch_bytes = area_waiting_bytes + layout.scratch.total;
  return plan;
}

template <bool grouped, size_t slots>
struct Ribbons {
  static constexpr RibbonMethod method{grouped, slots};

  static bool applies(const LayerRequest& request) { return ribbons_apply(method, request); }
  static size_t cost(const LayerRequest& request) { return cost_of_ribbons(method, request); }
  static LayerPlan plan(const LayerRequest& request) { return plan_ribbons(method, request); }
  static bool pack(const PackJob& job, LayerPlan& /*plan*/) { return pack_ribbons(method, job); }

  static constexpr Algorithm row(const char* name) {
    return {
        name,       /*takes_any_weights=*/slots == 2, /*enlarges=*/false, applies, cost, plan, pack,
        run_ribbons};
  }
};

inline constexpr Algorithm depthwise_quads_algorithm = Ribbons<false, 4>::row("depthwise_quads");
inline constexpr Algorithm depthwise_pairs_algorithm = Ribbons<false, 2>::row("depthwise_pairs");
inline constexpr Algorithm grouped_quads_algorithm = Ribbons<true, 4>::row("grouped_quads");
inline constexpr Algorithm grouped_pairs_algorithm = Ribbons<true, 2>::row("grouped_pairs");

}  // namespace QK_BUILD
}  // namespace qk::detail
