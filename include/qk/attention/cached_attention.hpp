// Attention over a KV cache. The heads that share a key-value head are rows of one product, so a
// single token reads the cache once, and a prompt fills whole tiles:
//
//   for each key-value head, and block of rows      a row is one query of one head
//     quantize the rows to 16 bits
//     for each span of 512 keys
//       scores  = rows * keys                       exact
//       weights = e^score * the value's scale       in 16 bits, with a step for each row and span
//       results = results * decay + weights * values * step
//
// Spans count from the first key, and nothing is shared between rows. That is why a token gets the
// same bytes in a prompt as alone.
#pragma once

#include <cstdint>
#include <cstring>

#include "qk/attention/cache_layout.hpp"

namespace qk::detail {
inline namespace QK_BUILD {

inline constexpr size_t most_cache_rows = 24;
// With an odd number of cache lines, both in floats and in 16 bits.
inline constexpr size_t cache_span_stride = cache_span + 32;

// Offsets into a worker's scratch.
struct CacheScratch {
  size_t query_stride;  // These two count elements.
  size_t result_stride;
  size_t rows;
  size_t queries;
  size_t scores;
  size_t weights;
  size_t sums;
  size_t results;
  size_t total;
};

inline CacheScratch cache_scratch(size_t key_size, size_t value_size) {
  const size_t query_stride = round_up(key_size, 32);
  const size_t result_stride = round_up(value_size, 16);
  Carver carver{};
  return {query_stride,
          result_stride,
          carver.take<CacheRow>(most_cache_rows),
          carver.take<std::int16_t>(most_cache_rows * query_stride),
          carver.take<float>(most_cache_rows * cache_span_stride),
          carver.take<std::int16_t>(most_cache_rows * cache_span_stride),
          carver.take<std::int32_t>(most_cache_rows * result_stride),
          carver.take<float>(most_cache_rows * result_stride),
          carver.size};
}

struct CachedAttention : AttentionCall {
  const Byte* cache;
  CacheLayout layout;
  Isa isa;
};

class CacheWorker {
 public:
  CacheWorker(const CachedAttention& call, Byte* scratch)
      : call_(call),
        kernels_(*cache_kernels_for(call.isa)),
        multiply_(cache_product_kernels_for(call.isa)->multiply),
        scratch_(scratch),
        at_(cache_scratch(call.kv.key_size, call.kv.value_size)) {}

  // Rows count through the heads of the group, and then through the queries.
  void attend(size_t kv_head, Range block) const {
    const size_t group = call_.group();
    auto* const rows = array<CacheRow>(at_.rows);
    auto* const results = array<float>(at_.results);
    const auto head_of = [&](size_t i) {
      return Head{0, kv_head * group + (block.begin + i) % group};
    };
    // Ranges come first, so that no row waits for its own.
    float ranges[most_cache_rows];
    for (size_t i = 0; i < block.size(); ++i)
      ranges[i] = range_of(kernels_, vector_of(call_.q, head_of(i), (block.begin + i) / group));
    for (size_t i = 0; i < block.size(); ++i)
      rows[i] = begin_row(head_of(i), (block.begin + i) / group, ranges[i], i);
    std::memset(results, 0, 4 * block.size() * at_.result_stride);
    Range active{0, block.size()};
    for (size_t key = 0; key < rows[active.end - 1].visible; key += cache_span) {
      while (rows[active.begin].visible <= key) ++active.begin;
      attend_span(kv_head, key, active);
    }
    for (size_t i = 0; i < block.size(); ++i) {
      kernels_.finish(rows[i], results + i * at_.result_stride,
                      plane_of(call_.y, head_of(i), (block.begin + i) / group).data,
                      call_.kv.value_size);
    }
  }

 private:
  template <class T>
  [[nodiscard]] QK_INLINE T* array(size_t offset) const {
    return reinterpret_cast<T*>(scratch_ + offset);
  }

  [[nodiscard]] CacheRow begin_row(Head head, size_t query, float range, size_t place) const {
    const HeadVector q = vector_of(call_.q, head, query);
    const auto levels = static_cast<float>(lesser<size_t>(32767, INT32_MAX / (127 * q.size)));

    kernels_.quantize(q.data, q.stride, q.size, exact_divide(levels, range),
                      array<std::int16_t>(at_.queries) + place * at_.query_stride);
    CacheRow row{};
    row.scale = is_finite(range) ? exact_multiply(exact_divide(range, levels), call_.scale)
                                 : opaque(bits_as<float>(~0U));
    row.mask = plane_of(call_.mask, head, query).data;
    row.visible = call_.visible(0, query);
    row.largest = -FLT_MAX;
    return row;
  }

  // Each product fetches the bytes of the next, so memory is busy through most of the arithmetic.
  void attend_span(size_t kv_head, size_t first_key, Range active) const {
    const CacheLayout& layout = call_.layout;
    const Byte* const head = call_.cache + kv_head * layout.head;
    CacheSpan span{};
    span.rows = array<CacheRow>(at_.rows) + active.begin;
    span.count = active.size();
    span.first_key = first_key;
    span.mask_stride = call_.mask.strides[value_axis];
    span.key_scales = reinterpret_cast<const float*>(head + layout.key_scales) + first_key;
    span.value_scales = reinterpret_cast<const float*>(head + layout.value_scales) + first_key;
    span.scores = array<float>(at_.scores);
    span.weights = array<std::int16_t>(at_.weights);
    span.stride = cache_span_stride;
    const size_t keys = lesser(cache_span, span.rows[span.count - 1].visible - first_key);

    const Byte* const values = head + layout.values + first_key / 2 * layout.value_step;
    const Byte* next_keys = kv_head + 1 < call_.kv.heads ? head + layout.head : values;
    if (first_key + keys < span.rows[span.count - 1].visible)
      next_keys = head + (first_key + keys) / cache_strip * layout.key_strip;

    CacheProduct product{};
    product.rows = array<std::int16_t>(at_.queries) + active.begin * at_.query_stride;
    product.row_stride = at_.query_stride;
    product.row_count = span.count;
    product.bytes = head + first_key / cache_strip * layout.key_strip;
    product.step_stride = 2 * cache_strip;
    product.strip_stride = layout.key_strip;
    product.steps = divide_up(call_.kv.key_size, 2);
    product.width = keys;
    product.sums = array<std::int32_t>(at_.scores);
    product.sums_stride = cache_span_stride;
    product.ahead = address_of(values) - address_of(product.bytes);
    multiply_(product);

    kernels_.weigh(span);

    product.rows = span.weights;
    product.row_stride = cache_span_stride;
    product.bytes = values;
    product.ahead = address_of(next_keys) - address_of(values);
    product.step_stride = layout.value_step;
    product.strip_stride = 2 * cache_strip;
    product.steps = divide_up(keys, 2);
    product.width = call_.kv.value_size;
    product.sums = array<std::int32_t>(at_.sums);
    product.sums_stride = at_.result_stride;
    multiply_(product);
    for (size_t i = 0; i < span.count; ++i) {
      kernels_.merge(span.rows[i], product.sums + i * at_.result_stride,
                     array<float>(at_.results) + (active.begin + i) * at_.result_stride,
                     call_.kv.value_size);
    }
  }

  const CachedAttention& call_;
  const CacheKernels& kernels_;
  void (*multiply_)(const CacheProduct&);
  Byte* scratch_;
  CacheScratch at_;
};

// y is not empty.
inline void run_cached_attention(const CachedAttention& call, const Workers& workers) {
  constexpr size_t reading_cost = 2;  // Of the cache, in rows that could be multiplied by it.
  const KeyValueShape& kv = call.kv;
  const size_t rows = call.queries() * call.group();
  const size_t cycles =
      capped_product(capped_product(kv.heads * (rows + reading_cost), kv.keys / 16 + 4),
                     (kv.key_size + kv.value_size) / 4 + 16);
  const size_t count = useful_workers(*workers.context, cycles);
  const size_t block_rows = lesser(most_cache_rows, divide_up(rows, divide_up(count, kv.heads)));
  const size_t blocks = divide_up(rows, block_rows);
  const size_t tasks = count == 1 ? 1 : lesser(kv.heads * blocks, 16 * count);
  run_tasks(*workers.context, count, tasks, [&](size_t task, size_t index) {
    const QuietFloats quiet;
    const CacheWorker worker(call, workers.scratch_of(index));
    const Range own = share_of(kv.heads * blocks, tasks, task);
    for (size_t block = own.begin; block < own.end; ++block) {
      // Later queries see more keys, and the threads end together if the light blocks come last.
      const size_t first = (blocks - 1 - block % blocks) * block_rows;
      worker.attend(block / blocks, {first, lesser(first + block_rows, rows)});
    }
  });
}

}  // namespace QK_BUILD
}  // namespace qk::detail
