// The stored form of every algorithm of every operator.
#pragma once

#include <cstdint>

#include "qk/conv/ribbons/stored_ribbons.hpp"
#include "qk/conv/stored_taps.hpp"
#include "qk/conv/transposed/stored_phases.hpp"
#include "qk/conv/winograd/stored_winograd.hpp"
#include "qk/layer/stored_products.hpp"
#include "qk/qconv.hpp"
#include "qk/qconv_transpose.hpp"
#include "qk/qdense.hpp"

namespace qk::detail {
inline namespace QK_RELEASE {

// Raise it with any change to what a packed layer's bytes mean. Stored layers of another revision
// are then packed anew. The test StoredLayers.PackedLayoutsMatchTheirRevision watches for that.
inline constexpr std::uint32_t packed_revision = 2;

}  // namespace QK_RELEASE

inline namespace QK_BUILD {

inline AlgorithmTable algorithms_of(Operator op) {
  return op == Operator::dense  ? dense_algorithms()
         : op == Operator::conv ? conv_algorithms()
                                : transposed_algorithms();
}

// Null if it has none, which a test rules out.
inline const StoredForm* stored_form_of(const Algorithm* algorithm) {
  static constexpr const StoredForm* forms[] = {
      &dots_form,
      &words_form,
      &widening_form,
      &few_rows_form,
      &chains_form,
      &both_forms_form,
      &taps_form,
      &winograd2_form,
      &winograd4_form,
      &depthwise_quads_form,
      &depthwise_pairs_form,
      &grouped_quads_form,
      &grouped_pairs_form,
      &quads_in_threes_form,
      &pairs_in_threes_form,
      &phases_form<dots_algorithm, dots_form>,
      &phases_form<words_algorithm, words_form>,
      &phases_form<widening_algorithm, widening_form>,
      &phases_form<depthwise_quads_algorithm, depthwise_quads_form>,
      &phases_form<depthwise_pairs_algorithm, depthwise_pairs_form>,
      &phases_form<grouped_quads_algorithm, grouped_quads_form>,
      &phases_form<grouped_pairs_algorithm, grouped_pairs_form>};
  for (const StoredForm* form : forms) {
    if (form->algorithm == algorithm) return form;
  }
  return nullptr;
}

}  // namespace QK_BUILD
}  // namespace qk::detail
