// The algorithms that run any layer as one matrix product, whose rows are its windows. They differ
// in the form that they keep the weights in, and so in the methods that a call can use.
#pragma once

#include "qk/cpu/caches.hpp"
#include "qk/layer/algorithm.hpp"
#include "qk/product/chains/chains.hpp"
#include "qk/product/dots/dots.hpp"
#include "qk/product/few_rows/few_rows.hpp"
#include "qk/product/one_row/nibbles.hpp"
#include "qk/product/words/words.hpp"

namespace qk::detail {
inline namespace QK_BUILD {

QK_INLINE Product product_of(const LayerCall& call) {
  const Strided& x = call.x;
  const LayerView& layer = call.layer;
  return {RowSource{call.pixels(), call.zero_points, x.data, x.strides[width_axis], call.gather,
                    &call, end_if_dense(x)},
          Panels{product_shape(call.shape()), layer.data, layer.weight_sums, layer.zero_points},
          &call.output, layer.most_rows};
}

// Bringing a group's rows into the form that a product reads.
inline size_t gathering_cycles(const LayerRequest& request) {
  constexpr size_t copied_per_cycle = 16;
  // Beside the bytes: for each row, for each run of it, and for each run of a line of them.
  constexpr size_t row_cycles = 4;
  constexpr size_t run_cycles = 3;
  constexpr size_t line_cycles = 20;
  const LayerShape& shape = request.shape;
  // The taps of a line lie together only if there is one group.
  const size_t runs =
      shape.window.kernel.height * (shape.groups == 1 ? 1 : shape.window.kernel.width);
  return capped_product(request.typical_rows(),
                        row_cycles + runs * run_cycles + shape.depth / copied_per_cycle) +
         (runs > 1 ? capped_product(request.typical_output.height, runs * line_cycles) : 0);
}

// `per_1024` is the cycles of 1,024 multiply-adds, for a product that takes columns by `unit`.
inline size_t product_cycles(const LayerRequest& request, size_t rows, size_t per_1024, size_t unit,
                             size_t weight_bytes, bool gathers = true) {
  constexpr size_t outputs_per_cycle = 5;
  constexpr size_t starting_cycles = 800;
  const LayerShape& shape = request.shape;
  const size_t columns = round_up(shape.group_outputs, unit);
  const size_t row =
      capped_ratio(columns * shape.depth, per_1024, 1024) + columns / outputs_per_cycle;
  const size_t group =
      starting_cycles + capped_product(rows, row) + (gathers ? gathering_cycles(request) : 0);
  return capped_product(shape.groups, group) + weight_fetch_cycles(weight_bytes);
}

// Bytes straight into 32-bit sums.

inline bool has_dots(const LayerRequest& request) {
  return best_dot_kernels(request.isa) != nullptr;
}

inline LayerPlan plan_dots(const LayerRequest& request) {
  const PanelFormat format = dot_format_for(request.isa, request.shape.depth);
  LayerPlan plan{};
  plan.most_rows = most_dot_rows(request.isa, format.padded_depth, l2_bytes());
  plan.data_bytes = bytes_of_panels(product_shape(request.shape), format);
  plan.scratch_bytes = waiting_bytes + dot_scratch(format.padded_depth, plan.most_rows).total;
  return plan;
}

inline size_t cost_of_dots(const LayerRequest& request) {
  const LayerShape& shape = request.shape;
  const DotKernels& kernels = *dot_kernels_for(request.isa);
  // Results that tiles cannot finish take a second pass, which costs about as much as gathering.
  const bool gathers = kernels.padded_depth(shape.depth) != shape.group_inputs ||
                       shape.group_outputs % kernels.output_unit != 0;
  return product_cycles(request, request.typical_rows(), 1024 / dot_rate(request.isa), panel_width,
                        plan_dots(request).data_bytes, gathers);
}

inline bool pack_dots(const PackJob& job, LayerPlan& /*plan*/) {
  const LayerShape& shape = job.request.shape;
  pack_panels(product_shape(shape),
              dot_format_for(job.request.isa, shape.depth, reads_whole_strips(job.request.isa)),
              job.weights, job.data);
  return true;
}

inline void run_dots(const LayerCall& call) {
  Product product = product_of(call);
  product.panels.interleaved = reads_whole_strips(call.layer.isa);
  multiply(product, dot_method, call.workers);
}

inline constexpr Algorithm dots_algorithm{"dots",
                                          /*takes_any_weights=*/true,
                                          /*enlarges=*/false,
                                          has_dots,
                                          cost_of_dots,
                                          plan_dots,
                                          pack_dots,
                                          run_dots};

// 16-bit products, of weights that are stored as words, or as bytes to widen on the way.

inline bool lacks_dots(const LayerRequest& request) { return !has_dots(request); }

QK_INLINE bool has_saturating_bytes(Isa isa) {
  return chain_kernels_for(isa) != nullptr && best_dot_kernels(isa) == nullptr;
}

template <size_t value_bytes>
LayerPlan plan_pairs(const LayerRequest& request) {
  const size_t depth = request.shape.depth;
  LayerPlan plan{};
  plan.most_rows = most_word_rows(depth, l2_bytes());
  plan.data_bytes = bytes_of_panels(product_shape(request.shape), pair_format(depth, value_bytes));
  plan.scratch_bytes = waiting_bytes + greater(word_scratch(depth, plan.most_rows).total,
                                               nibble_scratch(depth).total);
  return plan;
}

template <size_t value_bytes>
bool pack_pairs(const PackJob& job, LayerPlan& /*plan*/) {
  const LayerShape& shape = job.request.shape;
  pack_panels(product_shape(shape), pair_format(shape.depth, value_bytes), job.weights, job.data);
  return true;
}

// For 1,024 multiply-adds, at `percent` of the time that the multiplies of words alone would take.
QK_INLINE size_t word_cycles(Isa isa, size_t percent) {
  return 1024 * percent / 100 / word_kernels_for(isa)->rate;
}

inline constexpr size_t widening_percent = 135;
inline constexpr size_t chain_percent = 95;

inline size_t cost_of_words(const LayerRequest& request) {
  const size_t bytes = plan_pairs<2>(request).data_bytes;
  // Widening is cheaper than missing the cache.
  if (bytes > l2_bytes() / 2) return never;
  return product_cycles(request, request.typical_rows(), word_cycles(request.isa, 120),
                        panel_width / 2, bytes);
}

inline size_t cost_of_widening(const LayerRequest& request) {
  return product_cycles(request, request.typical_rows(), word_cycles(request.isa, widening_percent),
                        panel_width / 2, plan_pairs<1>(request).data_bytes);
}

inline void run_words(const LayerCall& call) {
  Product product = product_of(call);
  product.panels.zero_points = nullptr;
  multiply(product, word_method, call.workers);
}

inline void run_widening(const LayerCall& call) {
  const bool splits = call.pixels() == 1 && has_saturating_bytes(call.layer.isa);
  multiply(product_of(call), splits ? nibble_method : widening_method, call.workers);
}

inline constexpr Algorithm words_algorithm{"words",           /*takes_any_weights=*/true,
                                           /*enlarges=*/true, lacks_dots,
                                           cost_of_words,     plan_pairs<2>,
                                           pack_pairs<2>,     run_words};
inline constexpr Algorithm widening_algorithm{"widening",         /*takes_any_weights=*/true,
                                              /*enlarges=*/false, lacks_dots,
                                              cost_of_widening,   plan_pairs<1>,
                                              pack_pairs<1>,      run_widening};

// The panels of "widening", and a list of their heavy pairs for calls with few rows.

inline bool few_rows_apply(const LayerRequest& request) {
  return request.isa == Isa::avx2 && can_list_heavy_pairs(product_shape(request.shape));
}

// Shallower layers spend more on the list than it saves.
QK_INLINE bool few_rows_pay(const LayerRequest& request) {
  return few_rows_apply(request) && request.shape.depth >= 128;
}

inline LayerPlan plan_few_rows(const LayerRequest& request) {
  LayerPlan plan = plan_pairs<1>(request);
  plan.sure_data_bytes = plan.data_bytes;
  plan.data_bytes = heavy_pair_layout(product_shape(request.shape)).most_bytes;
  plan.scratch_bytes =
      greater(plan.scratch_bytes, waiting_bytes + few_rows_scratch(request.shape.depth).total);
  return plan;
}

inline size_t cost_of_few_rows(const LayerRequest& request) {
  const size_t rows = request.typical_rows();
  if (!few_rows_pay(request) || rows < 2 || rows > most_few_rows) return never;
  return product_cycles(request, rows, word_cycles(request.isa, 100), panel_width,
                        plan_pairs<1>(request).data_bytes);
}

inline bool pack_few_rows(const PackJob& job, LayerPlan& plan) {
  pack_pairs<1>(job, plan);
  plan.data_bytes = list_heavy_pairs(product_shape(job.request.shape), job.data);
  return plan.data_bytes != 0;
}

inline void run_few_rows(const LayerCall& call) {
  if (call.pixels() < 2 || call.pixels() > most_few_rows) return run_widening(call);
  multiply(product_of(call), few_rows_method, call.workers);
}

inline constexpr Algorithm few_rows_algorithm{"few_rows",        /*takes_any_weights=*/false,
                                              /*enlarges=*/true, few_rows_apply,
                                              cost_of_few_rows,  plan_few_rows,
                                              pack_few_rows,     run_few_rows};

// Chains alone, for a layer whose calls are known to have enough rows.

inline bool chains_apply(const LayerRequest& request) {
  return has_saturating_bytes(request.isa) &&
         most_chains(product_shape(request.shape)) <= UINT32_MAX;
}

inline LayerPlan plan_chains(const LayerRequest& request) {
  LayerPlan plan{};
  plan.most_rows = slice_rows;
  plan.data_bytes = most_chain_bytes(product_shape(request.shape));
  // Stored layers hold this number, so a change to it needs a new packed_revision.
  plan.sure_data_bytes = most_chain_bytes(product_shape(request.shape), /*spare=*/0) / 3 * 2;
  plan.scratch_bytes = waiting_bytes + chain_scratch(request.shape.depth).total;
  return plan;
}

// Chains take rows by eights, and fewer than a slice's share each load of weights less well.
QK_INLINE size_t rows_paid_by_chains(size_t rows) {
  constexpr size_t short_slice_rows = 2;
  const size_t taken = round_up(rows, chain_vector_rows);
  return taken % slice_rows == 0 ? taken : taken + short_slice_rows;
}

inline size_t chain_cycles(const LayerRequest& request) {
  constexpr size_t shallowest = 16;  // Below this, transposing the sums costs more than is saved.
  if (request.shape.depth < shallowest) return never;
  return product_cycles(request, rows_paid_by_chains(request.typical_rows()),
                        word_cycles(request.isa, chain_percent), 2,
                        plan_chains(request).sure_data_bytes);
}

inline size_t cost_of_chains(const LayerRequest& request) {
  return request.has_hint ? chain_cycles(request) : never;
}

inline bool pack_only_chains(const PackJob& job, LayerPlan& plan) {
  const ProductShape shape = product_shape(job.request.shape);
  plan.data_bytes = pack_chains(shape, job.weights, job.data);
  return plan.data_bytes != 0 &&
         (job.request.forced != nullptr || chains_pay(shape, job.data, plan.data_bytes));
}

inline void run_chains(const LayerCall& call) {
  Product product = product_of(call);
  product.most_rows = slice_rows;
  multiply(product, chain_method, call.workers);
}

inline constexpr Algorithm chains_algorithm{"chains",          /*takes_any_weights=*/false,
                                            /*enlarges=*/true, chains_apply,
                                            cost_of_chains,    plan_chains,
                                            pack_only_chains,  run_chains};

// Without a hint, both forms:   | BothForms | panels, and perhaps their heavy pairs | chains |

struct alignas(cache_line) BothForms {
  size_t chains;  // Their offset.
  size_t has_heavy_pairs;
};

inline LayerPlan plan_both_forms(const LayerRequest& request) {
  const LayerPlan chains = plan_chains(request);
  LayerPlan plan = (few_rows_pay(request) ? plan_few_rows : plan_pairs<1>)(request);
  plan.sure_data_bytes = plan_pairs<1>(request).data_bytes + chains.sure_data_bytes;
  plan.data_bytes = sizeof(BothForms) + round_up(plan.data_bytes, cache_line) + chains.data_bytes;
  plan.scratch_bytes = greater(plan.scratch_bytes, chains.scratch_bytes);
  return plan;
}

inline size_t cost_of_both_forms(const LayerRequest& request) {
  return request.has_hint ? never : chain_cycles(request);
}

inline bool pack_both_forms(const PackJob& job, LayerPlan& plan) {
  PackJob part{job.request, job.facts, job.weights, job.data + sizeof(BothForms)};
  pack_pairs<1>(part, plan);
  const size_t with_list =
      few_rows_pay(job.request) ? list_heavy_pairs(product_shape(job.request.shape), part.data) : 0;
  BothForms& forms = *reinterpret_cast<BothForms*>(job.data);
  forms.chains = sizeof forms +
                 round_up(greater(with_list, plan_pairs<1>(job.request).data_bytes), cache_line);
  forms.has_heavy_pairs = with_list != 0 ? 1 : 0;
  part.data = job.data + forms.chains;
  const bool taken = pack_only_chains(part, plan);
  plan.data_bytes += forms.chains;
  return taken;
}

inline void run_either_form(const LayerCall& whole) {
  const BothForms& forms = *reinterpret_cast<const BothForms*>(whole.layer.data);
  const size_t rows = whole.pixels();
  const bool suits_chains =
      rows > slice_rows || rows_paid_by_chains(rows) * chain_percent <= rows * widening_percent;
  LayerCall call = whole;
  call.layer.data += suits_chains ? forms.chains : sizeof forms;
  (suits_chains ? run_chains : forms.has_heavy_pairs != 0 ? run_few_rows : run_widening)(call);
}

inline constexpr Algorithm both_forms_algorithm{"chains_and_panels", /*takes_any_weights=*/false,
                                                /*enlarges=*/true,   chains_apply,
                                                cost_of_both_forms,  plan_both_forms,
                                                pack_both_forms,     run_either_form};

}  // namespace QK_BUILD
}  // namespace qk::detail
