// The float products and attention. The problem's operand is b, the weights, or k and then v.
#pragma once

#include <functional>

#include "problem.hpp"
#include "qk/core/context.hpp"

namespace bench {

// The call points into its arguments.
std::function<void()> float_product_call(const Problem& p, Bytes& output,
                                         const qk::Context& context);
std::size_t float_product_workspace(const Problem& p, std::size_t threads);
void exact_float_product(const Problem& p, Bytes& output);

}  // namespace bench
