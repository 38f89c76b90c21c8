// Which matrix products a layer keeps its weights for, and which a call uses. Panels serve any
// weights and any number of rows. Chains are faster, given enough rows.
#pragma once

#include "qk/product/chains/chains.hpp"
#include "qk/product/few_rows/few_rows.hpp"
#include "qk/product/one_row/one_row.hpp"
#include "qk/product/words/words.hpp"

namespace qk::detail {
inline namespace QK_BUILD {

// Below this depth, transposing the sums costs more than chains save.
inline constexpr size_t shallowest_chains = 24;

// Chains take rows by eights, and lose their lead when a quarter of those are idle.
QK_INLINE bool rows_suit_chains(size_t rows) {
  return 4 * rows > 3 * round_up(rows, chain_vector_rows) || rows > 16;
}

QK_INLINE bool has_only_saturating_bytes(Isa isa) {
  return chain_kernels_for(isa) != nullptr && dots_of(isa) == nullptr;
}

inline bool chains_apply(const LayerShape& shape, Isa isa) {
  return has_only_saturating_bytes(isa) && most_chains(shape) <= UINT32_MAX;
}

inline bool pack_only_chains(PackedLayer& layer, const std::int8_t* weights) {
  layer.plan.data_bytes = pack_chains(layer.shape, weights, layer.data);
  layer.chains = layer.data;
  return layer.plan.data_bytes != 0;
}

inline bool pack_chains_if_they_pay(PackedLayer& layer, const std::int8_t* weights) {
  return pack_only_chains(layer, weights) && chains_pay(layer.shape, layer.plan.data_bytes);
}

inline Packer chain_packer(const LayerShape& shape) {
  const ChainLayout layout = chain_layout(shape);
  LayerPlan plan{};
  plan.algorithm = Algorithm::chains;
  plan.data_bytes = layout.chains + capped_product(most_chains(shape), sizeof(Chain));
  plan.scratch_bytes = layout.scratch_bytes;
  return {plan, pack_only_chains, any_magnitude};
}

inline bool pack_both_products(PackedLayer& layer, const std::int8_t* weights) {
  const size_t panel_bytes =
      round_up(gemm_data_bytes(layer.shape, layer.isa, layer.plan.wide), cache_line);
  const size_t chain_bytes = pack_chains(layer.shape, weights, layer.data + panel_bytes);
  layer.chains = layer.data + panel_bytes;
  layer.plan.data_bytes = panel_bytes + chain_bytes;
  return chains_pay(layer.shape, chain_bytes) && pack_gemm(layer, weights);
}

inline Packer both_products_packer(Packer gemm, const LayerPlan& chains) {
  gemm.plan.algorithm = Algorithm::gemm_and_chains;
  gemm.plan.data_bytes = round_up(gemm.plan.data_bytes, cache_line) + chains.data_bytes;
  gemm.plan.scratch_bytes = greater(gemm.plan.scratch_bytes, chains.scratch_bytes);
  gemm.pack = pack_both_products;
  return gemm;
}

template <bool (*pack)(PackedLayer&, const std::int8_t*)>
bool pack_with_heavy_pairs(PackedLayer& layer, const std::int8_t* weights) {
  if (!pack(layer, weights)) return false;
  append_heavy_pairs(layer);
  return true;
}

// `choice` comes with its shape and instruction set. `typical_rows` is 0 if it is not known.
inline Fault choose_product(Algorithm forced, bool compact, size_t typical_rows,
                            PackChoice& choice) {
  const LayerShape& shape = choice.shape;
  const bool has_chains = chains_apply(shape, choice.isa);
  choice.first = choice.fallback = gemm_packer(shape, choice.isa, compact);
  if (forced == Algorithm::chains && has_chains) {
    choice.first = choice.fallback = chain_packer(shape);
  } else if (forced != Algorithm::automatic) {
    if (forced != Algorithm::gemm) return unsupported("algorithm", "does not fit this layer");
  } else if (has_chains && !compact && shape.depth >= shallowest_chains) {
    // These panels serve few rows, where the weights' size decides the speed.
    choice.first = gemm_packer(shape, choice.isa, true);
    if (typical_rows == 0) {
      choice.first = both_products_packer(choice.first, chain_packer(shape).plan);
    } else if (rows_suit_chains(typical_rows)) {
      choice.first = {chain_packer(shape).plan, pack_chains_if_they_pay, any_magnitude};
    }
    if (typical_rows != 1 && typical_rows <= most_few_rows && few_rows_apply(shape, choice.isa)) {
      LayerPlan& plan = choice.first.plan;
      choice.first.optional_bytes = heavy_pair_bytes(shape);
      plan.scratch_bytes = greater(plan.scratch_bytes, few_rows_scratch(shape.depth).total);
      choice.first.pack = typical_rows == 0 ? pack_with_heavy_pairs<pack_both_products>
                                            : pack_with_heavy_pairs<pack_gemm>;
    }
  }
  return {};
}

inline void run_product(const LayerCall& call) {
  const Algorithm algorithm = call.layer->plan.algorithm;
  if (has_only_saturating_bytes(call.layer->isa)) {
    if (algorithm == Algorithm::chains ||
        (algorithm == Algorithm::gemm_and_chains && rows_suit_chains(pixel_count(call.y))))
      return ChainRun(call).run();
    if (suits_gemv(call)) return run_gemv(call);
    if (suits_few_rows(call)) return run_few_rows(call);
  }
  run_gemm(call, call.layer->data);
}

}  // namespace QK_BUILD
}  // namespace qk::detail
