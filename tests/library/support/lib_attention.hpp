// The float products and attention, compiled once, as lib.hpp has the other operators.
#pragma once

#include "support/lib.hpp"

namespace qk::test::lib {

Status float_matmul(const ConstTensor& a, const ConstTensor& b, const Tensor& y,
                    const FloatMatmulParams& params, const Context& context = {});
Status float_conv(const ConstImage& x, const float* weights, const Image& y,
                  const FloatConvParams& params, const Context& context = {});
Status attention(const ConstTensor& q, const ConstTensor& k, const ConstTensor& v, const Tensor& y,
                 const AttentionParams& params, const Context& context = {});
Status qattention(const ConstTensor& q, const ConstTensor& k, const ConstTensor& v, const Tensor& y,
                  const QAttentionParams& params, const Context& context = {});
Status kv_append(KvCache& cache, const ConstTensor& k, const ConstTensor& v,
                 const Context& context = {});
Status cached_attention(const ConstTensor& q, const KvCache& cache, const Tensor& y,
                        const AttentionParams& params, const Context& context = {});

}  // namespace qk::test::lib
