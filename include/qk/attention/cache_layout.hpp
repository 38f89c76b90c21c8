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
inline namespace QK_RELEASE {

// Sizes and offsets are in bytes.
struct CacheLayout {
  size_t key_strip;
  size_t value_step;
  size_t values;  // The keys come first.
  size_t key_scales;
  size_t value_scales;
  size_t head;
};

}  // namespace QK_RELEASE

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
  Byte* data;
  size_t stride;
  size_t size;
};

QK_INLINE HeadVector vector_of(const Strided& view, Head head, size_t token) {
  const Plane plane = plane_of(view, head, token);
  return {plane.data, plane.column_stride, view.shape[value_axis]};
}

QK_INLINE float range_of(const CacheKernels& kernels, const HeadVector& x) {
  return bits_as<float>(greater(kernels.largest({x.data, 0, x.stride}, 1, x.size),
                                bits_as<std::int32_t>(least_cache_range)));
}

inline Fault check_finite_tokens(const char* name, const CacheKernels& kernels,
                                 const Strided& view) {
  for (size_t head = 0; head < view.shape[head_axis]; ++head) {
    const std::int32_t largest =
        kernels.largest(plane_of(view, {0, head}), view.shape[token_axis], view.shape[value_axis]);
    for (size_t token = 0; !is_finite(bits_as<float>(largest)); ++token) {
      if (is_finite(range_of(kernels, vector_of(view, {0, head}, token)))) continue;
      return invalid(name, "token % of head % holds a NaN or an infinity", token, head);
    }
  }
  return {};
}

// Calls put(codes, first place, count) over all of x.
template <class Put>
QK_INLINE void quantize_for_cache(const CacheKernels& kernels, const HeadVector& x, float factor,
                                  const Put& put) {
  constexpr size_t at_once = 256;
  std::int16_t codes[at_once];
  for (size_t first = 0; first < x.size; first += at_once) {
    const size_t count = lesser(at_once, x.size - first);
    kernels.quantize(x.data + first * x.stride, x.stride, count, factor, codes);
    put(codes, first, count);
  }
}

// Tokens for one head of a cache.
struct CacheAppend {
  const CacheKernels& kernels;
  const CacheLayout& layout;
  const Strided& k;
  const Strided& v;
  size_t head;
  Byte* data;     // The head's.
  size_t length;  // Before these tokens.

  void run() const {
    for (size_t done = 0; done < k.shape[token_axis];) {
      const size_t token = length + done;
      const size_t count = lesser(k.shape[token_axis] - done, cache_strip - token % cache_strip);
      if (token % cache_strip == 0) clear_strip(token);
      // The scales come first, so that no token waits for its own.
      float factors[2][cache_strip];
      find_scales(k, {done, done + count}, layout.key_scales, factors[0]);
      find_scales(v, {done, done + count}, layout.value_scales, factors[1]);
      for (size_t i = 0; i < count; ++i, ++done) put_token(done, factors[0][i], factors[1][i]);
    }
  }

  [[nodiscard]] QK_INLINE Byte* strip_of_keys(size_t token) const {
    return data + token / cache_strip * layout.key_strip;
  }
  [[nodiscard]] QK_INLINE Byte* step_of_values(size_t token) const {
    return data + layout.values + token / 2 * layout.value_step;
  }

  void clear_strip(size_t token) const {
    std::memset(strip_of_keys(token), 0, layout.key_strip);
    std::memset(step_of_values(token), 0, cache_strip / 2 * layout.value_step);
    std::memset(data + layout.key_scales + 4 * token, 0, 4 * cache_strip);
    std::memset(data + layout.value_scales + 4 * token, 0, 4 * cache_strip);
  }

  void find_scales(const Strided& x, Range tokens, size_t offset, float* factors) const {
    float* const scales = reinterpret_cast<float*>(data + offset) + length + tokens.begin;
    for (size_t i = 0; i < tokens.size(); ++i)
      scales[i] = range_of(kernels, vector_of(x, {0, head}, tokens.begin + i));
    for (size_t i = 0; i < tokens.size(); ++i) {
      factors[i] = exact_divide(127.0F, scales[i]);
      scales[i] = exact_divide(scales[i], 127.0F);
    }
  }

  void put_token(size_t index, float key_factor, float value_factor) const {
    const size_t token = length + index;
    quantize_for_cache(
        kernels, vector_of(k, {0, head}, index), key_factor,
        [&](const std::int16_t* codes, size_t first, size_t count) {
          Byte* to = strip_of_keys(token) + first * cache_strip + token % cache_strip * 2;
          for (size_t i = 0; i < count; i += 2, to += 2 * cache_strip) {
            const Byte pair[] = {static_cast<Byte>(codes[i]), static_cast<Byte>(codes[i + 1])};
            std::memcpy(to, pair, sizeof pair);
          }
        });
    quantize_for_cache(kernels, vector_of(v, {0, head}, index), value_factor,
                       [&](const std::int16_t* codes, size_t first, size_t count) {
                         kernels.interleave(codes, count, token % 2,
                                            step_of_values(token) + 2 * first);
                       });
  }
};

}  // namespace QK_BUILD
}  // namespace qk::detail
