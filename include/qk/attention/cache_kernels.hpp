// The kernels of attention over a KV cache. They multiply rows of 16-bit values by the cache's
// bytes, which every instruction set does exactly, so one layout serves them all.
//
// The bytes lie in strips of 64 columns, and a step of a strip is two depths of each column:
//
//             column 0  column 1        column 63
//   step 0   |  0  1  |  0  1  |  ...  |  0  1  |      128 bytes
//   step 1   |  2  3  |  2  3  |  ...  |  2  3  |
//
// For keys, a column is a token and a depth is a place in the head. For values it is the reverse.
#pragma once

#include <cstdint>

#include "qk/core/plane.hpp"
#include "qk/core/strided.hpp"
#include "qk/simd/float_math.hpp"
#include "qk/simd/row_sums.hpp"

namespace qk::detail {
inline namespace QK_RELEASE {

inline constexpr size_t cache_strip = 64;
// Keys that share a step of their 16-bit weights. 512 * 32,767 * 127 still fits int32.
inline constexpr size_t cache_span = 512;
// A smaller largest magnitude counts as this, so that its reciprocal stays finite.
inline constexpr float least_cache_range = 0x1p-100F;

// sums = rows * bytes
struct CacheProduct {
  const std::int16_t* rows;
  size_t row_stride;
  size_t row_count;
  const Byte* bytes;
  size_t step_stride;
  size_t strip_stride;
  size_t steps;
  size_t width;  // Reading and writing go on to a multiple of 16.
  std::int32_t* sums;
  size_t sums_stride;
  std::uintptr_t ahead;  // Added to each byte's address, it gives one to fetch meanwhile.
};

struct CacheProductKernels {
  void (*multiply)(const CacheProduct&);
};

// One query of one head, on its way through the spans of keys.
struct CacheRow {
  float scale;       // Of its scores, before each key's own.
  const Byte* mask;  // At the first key, or null.
  size_t visible;
  float largest;  // Score so far.
  float total;    // Of e^(score - largest) so far.
  float decay;    // What this span's larger score leaves of the results before it.
  float step;     // Of this span's weights.
};

// Rows that all see the span's first key.
struct CacheSpan {
  CacheRow* rows;
  size_t count;
  size_t first_key;
  size_t mask_stride;
  const float* key_scales;  // From the first key on.
  const float* value_scales;
  float* scores;  // They come as int32 sums.
  std::int16_t* weights;
  size_t stride;  // Of both.
};

struct CacheKernels {
  // The bits of the largest magnitude, which are those of a NaN if there is one.
  std::int32_t (*largest)(const Plane& x, size_t rows, size_t count);
  // even(x * factor), and zeros up to a multiple of 32.
  void (*quantize)(const Byte* x, size_t stride, size_t count, float factor, std::int16_t* to);
  // Puts codes in the first or second byte of pairs, up to a multiple of 16.
  void (*interleave)(const std::int16_t* codes, size_t count, size_t place, Byte* pairs);
  // Each row's weights end in zeros, after as many keys as the last row sees.
  void (*weigh)(const CacheSpan&);
  // results = fma(sums, step, results * decay), in whole registers.
  void (*merge)(const CacheRow&, const std::int32_t* sums, float* results, size_t count);
  void (*finish)(const CacheRow&, const float* results, Byte* y, size_t count);
};

}  // namespace QK_RELEASE
}  // namespace qk::detail

#define QK_KERNEL_FILE "qk/attention/cache_scores.inl"
#define QK_KERNEL_SETS QK_FULL_SETS
#include "qk/simd/each_isa.inl"

#define QK_KERNEL_FILE "qk/attention/cache_kernels.inl"
#define QK_KERNEL_SETS QK_FULL_SETS
#define QK_KERNEL_TYPE CacheKernels
#define QK_KERNEL_TABLE cache_kernels
#define QK_KERNEL_FINDER cache_kernels_for
#include "qk/simd/each_isa.inl"

#define QK_KERNEL_FILE "qk/attention/cache_product.inl"
#define QK_KERNEL_SETS (QK_FULL_SETS | QK_SET_AVX_VNNI | QK_SET_AVX512_VNNI)
#define QK_KERNEL_TYPE CacheProductKernels
#define QK_KERNEL_TABLE cache_product_kernels
#define QK_KERNEL_FINDER cache_product_kernels_for
#include "qk/simd/each_isa.inl"
