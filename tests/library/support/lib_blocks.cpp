#include "support/lib_blocks.hpp"

namespace qk::test::lib {

Result<BlockWeights> pack(const GgufDesc& desc, Memory memory) { return pack_gguf(desc, memory); }
Result<BlockWeights> pack(const BlockDesc& desc, Memory memory) {
  return pack_blocks(desc, memory);
}

Status read_block_rows(const BlockWeights& weights, std::size_t first, const Matrix& y) {
  return qk::read_block_rows(weights, first, y);
}

Status quantize_blocks(const ConstMatrix& x, const Matrix& codes, float* scales, std::size_t block,
                       const Context& context) {
  return qk::quantize_blocks(x, codes, scales, block, context);
}

Status block_dense(const ConstMatrix& x, const BlockWeights& weights, const Matrix& y,
                   const BlockDenseParams& params, const Context& context) {
  return qk::block_dense(x, weights, y, params, context);
}

Status block_dense(const BlockCodes& x, const BlockWeights& weights, const Matrix& y,
                   const BlockDenseParams& params, const Context& context) {
  return qk::block_dense(x, weights, y, params, context);
}

}  // namespace qk::test::lib
