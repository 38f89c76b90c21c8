// Where a KV cache keeps its tokens, and appending to it. Each head has four arrays:
//
//   keys           a strip for each 64 tokens      [token / 64][place / 2][token % 64][place % 2]
//   values         a step for each two tokens      [token / 2][place][token % 2]
//   key scales     [token]
//   value scales   [token]
//
// So attention reads each array from front to back, and a token's bytes never move. The kernels
// read up to the end of the last 64 tokens, which are zeroed when the first of them comes.
#pragma once

#include <cstdint>
#include <cstring>

#include "qk/attention/cache_kernels.hpp"
#include "qk/attention/call.hpp"

namespace qk::detail {

// Sizes and offsets are in bytes.
struct CacheLayout {
  size_t key_strip;
  size_t value_step;
  size_t values;  // The keys come first.
  size_t key_scales;
  size_t value_scales;
  size_t head;
};

inline namespace QK_BUILD {

// So that a query keeps at least 8 bits, and its sums fit int32.
inline constexpr size_t largest_cached_head = 65536;

inline CacheLayout cache_layout(size_t key_size, size_t value_size, size_t capacity) {
  const size_t strips = divide_up(lesser(capacity, too_large), cache_strip);
  CacheLayout layout{};
  layout.key_strip = round_up(key_size, 2) * cache_strip;
  layout.value_step = 2 * round_up(value_size, 16);
  Carver carver{};
  carver.take<Byte>(capped_product(strips, layout.key_strip));
  layout.values = carver.take<Byte>(capped_product(strips, cache_strip / 2 * layout.value_step));
  layout.key_scales = carver.take<float>(strips * cache_strip);
  layout.value_scales = carver.take<float>(strips * cache_strip);
  layout.head = carver.size;
  return layout;
}

// Floats that lie `stride` bytes apart.
struct HeadVector {
  const Byte* data;
  size_t stride;
  size_t size;
};

QK_INLINE HeadVector vector_of(const Strided& view, Head head, size_t token) {
  const Plane plane = plane_of(view, head, token);
  return {plane.data, plane.column_stride, view.shape[value_axis]};
}

QK_INLINE float range_of(const CacheKernels& kernels, const HeadVector& x) {
  return bits_as<float>(
      greater(kernels.largest(x.data, x.stride, x.size), bits_as<std::int32_t>(least_cache_range)));
}

inline Fault check_finite_tokens(const char* name, const CacheKernels& kernels,
                                 const Strided& view) {
  for (size_t head = 0; head < view.shape[head_axis]; ++head) {
    for (size_t token = 0; token < view.shape[token_axis]; ++token) {
      if (is_finite(range_of(kernels, vector_of(view, {0, head}, token)))) continue;
      return invalid(name, "token % of head % holds a NaN or an infinity", token, head);
    }
  }
  return {};
}

// Writes the codes of places 2i and 2i + 1 at to + i * pair_stride, `place_stride` apart. Returns
// their scale.
template <size_t pair_stride, size_t place_stride>
inline float store_codes(const CacheKernels& kernels, const HeadVector& x, Byte* to) {
  constexpr size_t at_once = 256;
  const float range = range_of(kernels, x);
  const float factor = exact_divide(127.0F, range);
  std::int16_t codes[at_once];
  for (size_t first = 0; first < x.size; first += at_once) {
    const size_t count = lesser(at_once, x.size - first);
    kernels.quantize(x.data + first * x.stride, x.stride, count, factor, codes);
    for (size_t i = 0; i < count; i += 2, to += pair_stride) {
      to[0] = static_cast<Byte>(codes[i]);
      to[place_stride] = static_cast<Byte>(codes[i + 1]);
    }
  }
  return exact_divide(range, 127.0F);
}

inline void append_token(const CacheKernels& kernels, const CacheLayout& layout, Byte* head,
                         size_t token, const HeadVector& key, const HeadVector& value) {
  Byte* const keys = head + token / cache_strip * layout.key_strip;
  Byte* const values = head + layout.values + token / 2 * layout.value_step;
  float* const key_scale = reinterpret_cast<float*>(head + layout.key_scales) + token;
  float* const value_scale = reinterpret_cast<float*>(head + layout.value_scales) + token;
  if (token % cache_strip == 0) {
    std::memset(keys, 0, layout.key_strip);
    std::memset(values, 0, cache_strip / 2 * layout.value_step);
    std::memset(key_scale, 0, 4 * cache_strip);
    std::memset(value_scale, 0, 4 * cache_strip);
  }
  *key_scale = store_codes<2 * cache_strip, 1>(kernels, key, keys + token % cache_strip * 2);
  *value_scale = store_codes<4, 2>(kernels, value, values + token % 2);
}

}  // namespace QK_BUILD
}  // namespace qk::detail
