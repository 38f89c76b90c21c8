// The inner loops of the float steps. Each gives the same bits on every CPU.
#pragma once

#include "base/types.hpp"
#include "qk/core/context.hpp"

namespace runner {

float sum(const float* values, Index size);
void erf_row(const float* x, float* y, Index size);
void softmax_row(const float* x, float* y, Index size, bool logarithm);

// c += a b, where a is [rows, depth], b is [depth, columns] with contiguous rows, and c is packed.
struct Product {
  Index rows, depth, columns;
  const float* a;
  Index a_row_stride, a_column_stride;
  const float* b;
  Index b_row_stride;
  float* c;
};
void multiply_add(const Product& product, const qk::Context& context);

}  // namespace runner
