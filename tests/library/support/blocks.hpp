// Random block-scaled weights in guarded memory, and their comparison with the reference.
#pragma once

#include <gtest/gtest.h>

#include <cstddef>
#include <functional>
#include <variant>

#include "support/attention.hpp"
#include "support/lib_blocks.hpp"

namespace qk::test {

inline constexpr GgufType gguf_types[] = {
    GgufType::q4_0, GgufType::q4_1, GgufType::q5_0, GgufType::q5_1,   GgufType::q8_0,
    GgufType::q4_k, GgufType::q5_k, GgufType::q6_k, GgufType::iq4_nl, GgufType::mxfp4};

struct BlockLayer {
  std::variant<GgufDesc, BlockDesc> desc;
  Array codes{}, scales{}, zero_points{};  // A GGUF tensor is all in the first.
  Buffer memory{};
  BlockWeights weights{};

  // Into exactly the memory that the size query asks for.
  void pack();
};

// The depth is rounded up to what the type needs.
BlockLayer random_gguf(Trial& trial, GgufType type, std::size_t outputs, std::size_t depth);
// With any types and order of axes.
BlockLayer random_arrays(Trial& trial, std::size_t outputs, std::size_t depth, std::size_t block);

testing::AssertionResult check_block_rows(const BlockLayer& layer);
testing::AssertionResult check_block_dense(const Array& x, const BlockLayer& layer, const Array& y,
                                           const BlockDenseParams& params = {},
                                           const ParallelFor& parallel = {});

// Each kind of call, with a workspace and with values that overflow.
void visit_block_calls(Trial& trial,
                       const std::function<void(const std::function<Status()>&)>& visit);

}  // namespace qk::test
