// Plain loops that compilers vectorize. Their order of operations is fixed, and nothing is fused.
#include "operators/float_loops.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>

#include "operators/loops.hpp"

namespace runner {
namespace {

// The highest power first.
template <class... Rest>
float polynomial(float x, float result, Rest... rest) {
  ((result = result * x + rest), ...);
  return result;
}

// A rational fit on [-4, 4], with a relative error below 5e-7. Beyond it, erf rounds to 1.
float error_function(float x) {
  const float t = std::min(std::max(x, -4.0F), 4.0F);
  const float p = polynomial(t * t, 1.98677913e-6F, 2.84567272e-4F, 3.88338859e-3F, 5.31018823e-2F,
                             0.193546057F, 1.12837911F);
  const float q = polynomial(t * t, 3.74202136e-5F, 1.18558272e-3F, 1.52073391e-2F, 0.11535041F,
                             0.504858255F, 1.0F);
  return std::min(std::max(t * p / q, -1.0F), 1.0F);
}

// For x <= 0: 2^n times Taylor's series of the rest. Subnormal results become 0.
float exponential(float x) {
  const float t = std::max(x, -87.0F);
  const float shifted = t * 1.44269504F + rounder;
  const float n = shifted - rounder;
  const float rest = t - n * 0.693359375F + n * 2.12194440e-4F;  // ln 2, in two parts.
  const std::uint32_t bits = x < -87.0F ? 0 : (bits_of(shifted) + 127) << 23U;
  float power = 0;
  std::memcpy(&power, &bits, sizeof bits);
  return power * polynomial(rest, 1 / 5040.0F, 1 / 720.0F, 1 / 120.0F, 1 / 24.0F, 1 / 6.0F, 0.5F,
                            1.0F, 1.0F);
}

template <class Combine>
float fold_in_lanes(const float* values, Index size, float start, Combine combine) {
  constexpr Index lanes = 32;
  float parts[lanes];
  std::fill_n(parts, lanes, start);
  const Index whole = size / lanes * lanes;
  for (Index i = 0; i < whole; i += lanes)
    std::transform(parts, parts + lanes, values + i, parts, combine);
  for (Index half = lanes / 2; half > 0; half /= 2)
    std::transform(parts, parts + half, parts + half, parts, combine);
  return std::accumulate(values + whole, values + size, parts[0], combine);
}

constexpr Index task_columns = 32;

// Every element is summed in order of depth, so the result does not depend on the tiling.
template <Index height, Index width, class T>
void multiply_tile(const Product<T>& p, Index row, Index column) {
  T sums[height][width] = {};
  for (Index k = 0; k < p.depth; ++k) {
    const T* b = p.b + k * p.b_row_stride + column;
    for (Index r = 0; r < height; ++r) {
      const T a = p.a[(row + r) * p.a_row_stride + k * p.a_column_stride];
      for (Index j = 0; j < width; ++j) sums[r][j] += a * b[j];
    }
  }
  for (Index r = 0; r < height; ++r) {
    for (Index j = 0; j < width; ++j) p.c[(row + r) * p.columns + column + j] += sums[r][j];
  }
}

template <Index width, class T>
void multiply_columns(const Product<T>& p, Index column) {
  Index row = 0;
  for (; row + 2 <= p.rows; row += 2) multiply_tile<2, width>(p, row, column);
  if (row < p.rows) multiply_tile<1, width>(p, row, column);
}

}  // namespace

// Long rows are summed pairwise, to keep the error small.
float sum(const float* values, Index size) {
  if (size > 4096) return sum(values, size / 2) + sum(values + size / 2, size - size / 2);
  return fold_in_lanes(values, size, 0, std::plus<>{});
}

void erf_row(const float* x, float* y, Index size) {
  vectorized([=] {
    for (Index i = 0; i < size; ++i) y[i] = error_function(x[i]);
  });
}

void softmax_row(const float* x, float* y, Index size, bool logarithm) {
  vectorized([=] {
    const float largest =
        fold_in_lanes(x, size, x[0], [](float a, float b) { return a < b ? b : a; });
    for (Index i = 0; i < size; ++i) y[i] = exponential(x[i] - largest);
    const float total = logarithm ? std::log(sum(y, size)) : sum(y, size);
    for (Index i = 0; i < size; ++i) y[i] = logarithm ? x[i] - largest - total : y[i] / total;
  });
}

template <class T>
void multiply_add(const Product<T>& product, const qk::Context& context) {
  const Index tasks = (product.columns + task_columns - 1) / task_columns;
  run_tasks(context, tasks, product.rows * product.depth * product.columns, [&](Index task) {
    vectorized([p = product, task] {
      Index column = task * task_columns;
      if (column + task_columns <= p.columns) return multiply_columns<task_columns>(p, column);
      for (; column < p.columns; ++column) multiply_columns<1>(p, column);
    });
  });
}
template void multiply_add(const Product<float>&, const qk::Context&);
template void multiply_add(const Product<std::uint32_t>&, const qk::Context&);
template void multiply_add(const Product<std::uint64_t>&, const qk::Context&);

}  // namespace runner
