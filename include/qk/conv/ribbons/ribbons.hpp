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
  if (method.in_threes && (shape.group_outputs % 3 != 0 || shape.group_outputs % 4 == 0))
    return false;
  return fits && shape.depth != 0 && shape.outputs != 0 &&
         ribbon_kernels_for(method, request.isa) != nullptr;
}

inline size_t cost_of_ribbons(RibbonMethod method, const LayerRequest& request) {
  // To start a block of an area, and each register of its planes.
  constexpr size_t block_cycles = 300;
  constexpr size_t register_cycles = 100;
  const LayerShape& shape = request.shape;
  // With one group, a product shares each window among all the outputs.
  if (shape.groups == 1 && shape.outputs > 2 * panel_width) return never;
  const Size2 output = request.typical_output;
  const RibbonLayout layout = ribbon_layout(method, request);
  // A period may have idle lanes, and so may the last block.
  const size_t registers = divide_up(shape.outputs, layout.ribbon_outputs());
  const size_t ribbons = layout.flat
                             ? divide_up(output.width, layout.period_pixels) * layout.ribbons
                             : capped_product(output.width, registers);
  // Many planes leave room for only small areas, which stage their edges again.
  const AreaGrid grid = ribbon_areas(layout, output, shape.window.kernel.height, 1);
  const size_t area =
      capped_product(layout.down.inputs_for(grid.rows.longest(), shape.window.kernel.height) *
                         layout.runs * (grid.columns.longest() + layout.halo),
                     staging_cycles(layout, shape, request.isa)) +
      divide_up(shape.outputs, layout.block_width) * block_cycles +
      registers * layout.planes * register_cycles;
  return capped_product(capped_product(output.height, ribbons), ribbon_cycles(layout)) +
         capped_product(capped_product(grid.rows.count(), grid.columns.count()), area) +
         weight_fetch_cycles(layout.data_bytes);
}

inline LayerPlan plan_ribbons(RibbonMethod method, const LayerRequest& request) {
  const RibbonLayout layout = ribbon_layout(method, request);
  LayerPlan plan{};
  plan.data_bytes = layout.data_bytes;
  plan.scratch_bytes = area_waiting_bytes + layout.scratch.total;
  return plan;
}

template <bool grouped, size_t slots, bool in_threes = false>
struct Ribbons {
  static constexpr RibbonMethod method{grouped, in_threes, slots};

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
inline constexpr Algorithm quads_in_threes_algorithm =
    Ribbons<true, 4, true>::row("quads_in_threes");
inline constexpr Algorithm pairs_in_threes_algorithm =
    Ribbons<true, 2, true>::row("pairs_in_threes");

}  // namespace QK_BUILD
}  // namespace qk::detail
