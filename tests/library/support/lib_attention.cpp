#include "support/lib_attention.hpp"

namespace qk::test::lib {

Status float_matmul(const ConstTensor& a, const ConstTensor& b, const Tensor& y,
                    const FloatMatmulParams& params, const Context& context) {
  return qk::float_matmul(a, b, y, params, context);
}

Status float_conv(const ConstImage& x, const float* weights, const Image& y,
                  const FloatConvParams& params, const Context& context) {
  return qk::float_conv(x, weights, y, params, context);
}

Status attention(const ConstTensor& q, const ConstTensor& k, const ConstTensor& v, const Tensor& y,
                 const AttentionParams& params, const Context& context) {
  return qk::attention(q, k, v, y, params, context);
}

Status qattention(const ConstTensor& q, const ConstTensor& k, const ConstTensor& v, const Tensor& y,
                  const QAttentionParams& params, const Context& context) {
  return qk::qattention(q, k, v, y, params, context);
}

Status kv_append(KvCache& cache, const ConstTensor& k, const ConstTensor& v,
                 const Context& context) {
  return qk::kv_append(cache, k, v, context);
}

Status cached_attention(const ConstTensor& q, const KvCache& cache, const Tensor& y,
                        const AttentionParams& params, const Context& context) {
  return qk::cached_attention(q, cache, y, params, context);
}

}  // namespace qk::test::lib
