// The inner loops of the float steps. Each gives the same bits on every CPU.
#pragma once

#include "base/types.hpp"
#include "qk/core/context.hpp"

namespace runner {

float sum(const float* values, Index size);
void erf_row(const float* x, float* y, Index size);
void softmax_row(const float* x, float* y, Index size, bool logarithm);

// c += a b, where a is [rows, depth], b is [depth, columns] with contiguous rows, and c is packed.
// T is float, or uint32_t or uint64_t, which stand for the signed types and wrap.
template <class T>
struct Product {
  Index rows, depth, columns;
  const T* a;
  Index a_row_stride, a_column_stride;
  const T* b;
  Index b_row_stride;
  T* c;
};
template <class T>
void multiply_add(const Product<T>& product, const qk::Context& context);

}  // namespace runner
