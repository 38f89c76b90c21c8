// Each stateless operator, run into y and compared with the reference. y may be one of the inputs.
#pragma once

#include <gtest/gtest.h>

#include "support/array.hpp"
#include "support/lib.hpp"

namespace qk::test {

enum class Binary { add, subtract, multiply };
enum class Pool { max, average };

testing::AssertionResult check_binary(Binary operation, const Array& a, const Array& b,
                                      const Array& y, const BinaryParams& params,
                                      const Context& context = {});
testing::AssertionResult check_matmul(const Array& a, const Array& b, const Array& y,
                                      const MatmulParams& params, const ParallelFor& parallel = {});
testing::AssertionResult check_requantize(const Array& x, const Array& y,
                                          const RequantizeParams& params,
                                          const Context& context = {});
testing::AssertionResult check_quantize(const Array& x, const Array& y,
                                        const QuantizeParams& params, const Context& context = {});
testing::AssertionResult check_dequantize(const Array& x, const Array& y,
                                          const QuantizeParams& params,
                                          const Context& context = {});
testing::AssertionResult check_dynamic(const Array& x, const Array& y, const Context& context = {});
testing::AssertionResult check_dynamic_rows(const Array& x, const Array& y,
                                            const Context& context = {});
testing::AssertionResult check_pool(Pool pool, const Array& x, const Array& y,
                                    const PoolParams& params, const Context& context = {});
testing::AssertionResult check_global_pool(const Array& x, const Array& y,
                                           const UnaryParams& params, const Context& context = {});
testing::AssertionResult check_lookup(const Array& x, const LookupTable& table, const Array& y,
                                      const Context& context = {});
testing::AssertionResult check_softmax(const Array& x, const Array& y, const SoftmaxParams& params,
                                       const Context& context = {});

// By the reference's geometry.
Shape pooled_shape(const Array& x, const PoolParams& params);

}  // namespace qk::test
