// The float products and attention, run into y and compared with the reference. Each gets a guarded
// workspace of exactly the size that its query gives.
#pragma once

#include <gtest/gtest.h>

#include <cstddef>
#include <cstdint>
#include <functional>

#include "support/lib_attention.hpp"
#include "support/trial.hpp"

namespace qk::test {

// Below 4 in magnitude and with all 24 bits, from integers alone, so the same under any flags.
Array random_reals(Trial& trial, const Shape& shape, Strides strides = Strides::packed);

inline const float* floats_in(const Array& array) {
  return reinterpret_cast<const float*>(array.buffer().data());
}

testing::AssertionResult check_float_matmul(const Array& a, const Array& b, const Array& y,
                                            const FloatMatmulParams& params = {},
                                            const ParallelFor& parallel = {});
// By the reference's geometry.
Shape convolved_shape(const Array& x, const Array& weights, const Window& window);
testing::AssertionResult check_float_conv(const Array& x, const Array& weights, const Array& y,
                                          const FloatConvParams& params,
                                          const ParallelFor& parallel = {});

struct HeadSizes {
  std::size_t batch = 1;
  std::size_t kv_heads = 1;
  std::size_t group = 1;
  std::size_t queries = 1;
  std::size_t keys = 1;
  std::size_t key_size = 1;
  std::size_t value_size = 1;
};

struct Heads {
  Array q;
  Array k;
  Array v;
  Array y;
};

// Floats, or else codes of random types.
Heads random_heads(Trial& trial, const HeadSizes& sizes, bool floats,
                   Strides strides = Strides::packed);

testing::AssertionResult check_attention(const Heads& heads, const AttentionParams& params,
                                         const ParallelFor& parallel = {});
testing::AssertionResult check_qattention(const Heads& heads, const QAttentionParams& params,
                                          const ParallelFor& parallel = {});
// Appends k and v to a cache that they fill exactly.
testing::AssertionResult check_cached_attention(const Heads& heads, const AttentionParams& params,
                                                const ParallelFor& parallel = {});

// Gives `visit` a call of each operator and mode, with its workspace and with scores that overflow.
void visit_attention_calls(Trial& trial,
                           const std::function<void(const std::function<Status()>&)>& visit);

// A view of some tokens of [batch, heads, tokens, size].
Tensor tokens_of(const Array& heads, std::size_t first, std::size_t count);

// In float64, for packed float heads and no mask but a causal one.
Values attention_in_float64(const Heads& heads, double scale, bool causal);

}  // namespace qk::test
