// The algorithms that a test can force on a layer.
#pragma once

#include <cstddef>

#include "qk/isa.hpp"
#include "support/geometry.hpp"

namespace qk::test {

enum class Algorithm {
  automatic,
  panels,  // "dots" or "widening", whichever the instruction set has.
  words,
  few_rows,
  chains,
  chains_and_panels,
  taps,
  winograd2,
  winograd4,
  depthwise_pairs,
  depthwise_quads,
  grouped_pairs,
  grouped_quads,
  pairs_in_threes,
  quads_in_threes,
};

inline constexpr Algorithm all_algorithms[] = {Algorithm::panels,
                                               Algorithm::words,
                                               Algorithm::few_rows,
                                               Algorithm::chains,
                                               Algorithm::chains_and_panels,
                                               Algorithm::taps,
                                               Algorithm::winograd2,
                                               Algorithm::winograd4,
                                               Algorithm::depthwise_pairs,
                                               Algorithm::depthwise_quads,
                                               Algorithm::grouped_pairs,
                                               Algorithm::grouped_quads,
                                               Algorithm::pairs_in_threes,
                                               Algorithm::quads_in_threes};

// As PackedWeights::algorithm() gives it on the active instruction set. Null for `automatic`.
const char* name_of(Algorithm algorithm);

bool has_algorithm(Algorithm algorithm, Isa isa = active_isa());

// A 3x3 convolution that the algorithm takes. `channels` is a multiple of 16.
Geometry geometry_for(Algorithm algorithm, Size2 input, std::size_t channels);

}  // namespace qk::test
