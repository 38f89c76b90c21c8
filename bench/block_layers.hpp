// Layers with block-scaled weights. The problem's weights are a GGUF tensor, or MatMulNBits' codes
// with its scales in channel_scales.
#pragma once

#include <random>

#include "problem.hpp"
#include "qk/block_weights.hpp"

namespace bench {

void draw_block_weights(Problem& p, std::mt19937& random);
qk::BlockWeights pack_block_weights(const Problem& p);
void exact_block_dense(const Problem& p, Bytes& output);

}  // namespace bench
