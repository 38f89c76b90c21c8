// The operators on block-scaled weights, compiled once, as lib.hpp has the others.
#pragma once

#include "support/lib.hpp"

namespace qk::test::lib {

Result<BlockWeights> pack(const GgufDesc& desc, Memory memory = {});
Result<BlockWeights> pack(const BlockDesc& desc, Memory memory = {});
Status read_block_rows(const BlockWeights& weights, std::size_t first, const Matrix& y);
Status quantize_blocks(const ConstMatrix& x, const Matrix& codes, float* scales, std::size_t block,
                       const Context& context = {});
Status block_dense(const ConstMatrix& x, const BlockWeights& weights, const Matrix& y,
                   const BlockDenseParams& params = {}, const Context& context = {});
Status block_dense(const BlockCodes& x, const BlockWeights& weights, const Matrix& y,
                   const BlockDenseParams& params = {}, const Context& context = {});

}  // namespace qk::test::lib
