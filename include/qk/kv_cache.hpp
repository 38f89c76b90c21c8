/// @file
/// The keys and values of one sequence in one layer, in 8 bits, and attention over them.
#pragma once

#include <cstddef>

#include "qk/attention/cached_attention.hpp"
#include "qk/attention_params.hpp"
#include "qk/isa.hpp"

namespace qk {

/// The shape of a `KvCache`.
struct KvCacheDesc {
  std::size_t heads = 0;       ///< Key-value heads.
  std::size_t key_size = 0;    ///< Of one head, from 1 to 65,536.
  std::size_t value_size = 0;  ///< Likewise.
  std::size_t capacity = 0;    ///< In tokens.
};

namespace detail {
inline namespace QK_RELEASE {
struct CacheState {
  KvCacheDesc desc{};
  std::size_t length = 0;
  Block memory{};
};
}  // namespace QK_RELEASE
}  // namespace detail

// Its members change with the version.
inline namespace QK_RELEASE {

/// What `kv_cache` makes. Each token of each head has a scale for its key and one for its value.
/// Move-only. Any number of threads may attend to a cache at once, while none changes it.
/// @snippet attention.cpp kv_cache
class KvCache {
 public:
  /// What it was made from.
  [[nodiscard]] QK_INLINE const KvCacheDesc& desc() const QK_VIEWED { return state_.desc; }
  /// The tokens that it holds.
  [[nodiscard]] QK_INLINE std::size_t length() const { return state_.length; }

  QK_INLINE KvCache() = default;
  QK_INLINE KvCache(KvCache&&) noexcept = default;
  QK_INLINE KvCache& operator=(KvCache&&) noexcept = default;
  QK_INLINE ~KvCache() = default;

  [[nodiscard]] QK_INLINE detail::CacheState& detail_state() { return state_; }
  [[nodiscard]] QK_INLINE const detail::CacheState& detail_state() const { return state_; }

 private:
  detail::CacheState state_{};
};

}  // namespace QK_RELEASE

inline namespace QK_BUILD {

/// The bytes of memory that `kv_cache` needs: about `key_size + value_size + 8` for each token and
/// head.
/// @snippet attention.cpp kv_cache
inline Result<std::size_t> kv_cache_size(const KvCacheDesc& desc);

/// An empty cache, in `memory` if that is given. Only the part that tokens have reached is touched.
/// @snippet attention.cpp kv_cache
inline Result<KvCache> kv_cache(const KvCacheDesc& desc, Memory memory = {});

/// Quantizes and appends k `[heads, tokens, key size]` and v `[heads, tokens, value size]`, which
/// are float32 with any strides. They may have a batch axis of length 1. It refuses values that are
/// not finite, and tokens beyond the capacity. Needs no workspace.
/// @snippet attention.cpp kv_cache
inline Status kv_append(KvCache& cache, const ConstTensor& k, const ConstTensor& v,
                        const Context& context = {});

/// Forgets all but the first `length` tokens, as if they had never come.
/// @snippet attention.cpp kv_cache
inline Status kv_roll_back(KvCache& cache, std::size_t length);

/// The bytes of `Context::workspace` that `cached_attention` needs, for any queries and any length.
/// @snippet attention.cpp cached_attention
inline Result<std::size_t> cached_attention_workspace_size(const KvCacheDesc& desc,
                                                           std::size_t concurrency = 1);

/// Attention over all the cache's tokens, from q `[heads, queries, key size]` to y
/// `[heads, queries, value size]`. Both are float32, and may have a batch axis of length 1. A
/// decoder appends its new tokens first, and sets `causal`. A token's result is then the same bytes
/// whether it came in a prompt or alone.
/// @snippet attention.cpp cached_attention
inline Status cached_attention(const ConstTensor& q, const KvCache& cache, const Tensor& y,
                               const AttentionParams& params, const Context& context = {});

}  // namespace QK_BUILD

namespace detail {
inline namespace QK_BUILD {

QK_INLINE CacheLayout layout_of(const KvCacheDesc& desc) {
  return cache_layout(desc.key_size, desc.value_size, desc.capacity);
}

inline Fault measure_cache(const KvCacheDesc& desc, size_t& bytes) {
  if (desc.heads == 0 || desc.key_size == 0 || desc.value_size == 0) {
    return invalid("desc", "heads, key_size and value_size are %, % and %, and must be at least 1",
                   desc.heads, desc.key_size, desc.value_size);
  }
  if (greater(desc.key_size, desc.value_size) > largest_cached_head) {
    return unsupported("desc", "key_size and value_size are % and %, and the limit is %",
                       desc.key_size, desc.value_size, largest_cached_head);
  }
  bytes = capped_product(desc.heads, layout_of(desc).head);
  return bytes >= too_large ? invalid("desc", "the cache's size overflows") : Fault{};
}

// All the cache's bytes.
inline Fault resolve_cache(const CacheState& cache, Strided& view) {
  if (cache.memory.at() == nullptr) return invalid("cache", "was moved from, or never made");
  return resolve("cache",
                 ConstTensor{cache.memory.at(), {cache.desc.heads * layout_of(cache.desc).head}},
                 view);
}

}  // namespace QK_BUILD
}  // namespace detail

inline namespace QK_BUILD {

inline Result<std::size_t> kv_cache_size(const KvCacheDesc& desc) {
  std::size_t bytes = 0;
  QK_TRY(detail::measure_cache(desc, bytes));
  return detail::Block::size_for(bytes);
}

inline Result<KvCache> kv_cache(const KvCacheDesc& desc, Memory memory) {
  std::size_t bytes = 0;
  QK_TRY(detail::measure_cache(desc, bytes));
  KvCache cache;
  cache.detail_state().desc = desc;
  QK_TRY(cache.detail_state().memory.acquire("memory", bytes, memory));
  return cache;
}

inline Status kv_append(KvCache& cache, const ConstTensor& k, const ConstTensor& v,
                        const Context& context) {
  using namespace detail;
  CacheState& state = cache.detail_state();
  const KvCacheDesc& desc = state.desc;
  Strided all{};
  Strided keys{};
  Strided values{};
  QK_TRY(resolve_cache(state, all));
  QK_TRY(check_float("k", k.data.type));
  QK_TRY(check_float("v", v.data.type));
  QK_TRY(resolve_heads("k", k, keys));
  QK_TRY(resolve_heads("v", v, values));
  const size_t tokens = keys.shape[token_axis];
  QK_TRY(check_heads_shape("k", keys, {1, desc.heads, tokens, desc.key_size}));
  QK_TRY(check_heads_shape("v", values, {1, desc.heads, tokens, desc.value_size}));
  if (tokens > desc.capacity - state.length) {
    return invalid("cache", "holds % tokens of %, and has no room for % more", state.length,
                   desc.capacity, tokens);
  }
  if (overlap(all, keys)) return invalid("k", "overlaps the cache");
  if (overlap(all, values)) return invalid("v", "overlaps the cache");
  const CacheKernels& kernels = *cache_kernels_for(active_isa());
  QK_TRY(check_finite_tokens("k", kernels, keys));
  QK_TRY(check_finite_tokens("v", kernels, values));
  const CacheLayout layout = layout_of(desc);
  run_ranges(context, desc.heads, 2 * (keys.elements + values.elements),
             [&](Range heads, size_t /*worker*/) {
               const QuietFloats quiet;
               for (size_t head = heads.begin; head < heads.end; ++head)
                 CacheAppend{kernels,     layout, keys, values, head, all.data + head * layout.head,
                             state.length}
                     .run();
             });
  state.length += tokens;
  return {};
}

inline Status kv_roll_back(KvCache& cache, std::size_t length) {
  if (length > cache.length())
    return detail::invalid("length", "is %, and the cache holds % tokens", length, cache.length());
  cache.detail_state().length = length;
  return {};
}

inline Result<std::size_t> cached_attention_workspace_size(const KvCacheDesc& desc,
                                                           std::size_t concurrency) {
  std::size_t bytes = 0;
  QK_TRY(detail::measure_cache(desc, bytes));
  return detail::workspace_size(detail::cache_scratch(desc.key_size, desc.value_size).total,
                                concurrency);
}

inline Status cached_attention(const ConstTensor& q, const KvCache& cache, const Tensor& y,
                               const AttentionParams& params, const Context& context) {
  using namespace detail;
  const KvCacheDesc& desc = cache.desc();
  Strided all{};
  QK_TRY(resolve_cache(cache.detail_state(), all));
  QK_TRY(check_float("q", q.data.type));
  QK_TRY(check_float("y", y.data.type));
  CachedAttention call{};
  QK_TRY(begin_attention(q, {1, desc.heads, cache.length(), desc.key_size, desc.value_size}, y,
                         params, context, call));
  if (call.mask.rank != 0) QK_TRY(check_float("mask", call.mask.type));
  QK_TRY(check_output_apart(call.y, {&all}, context));
  if (call.y.elements == 0) return {};
  call.cache = all.data;
  call.layout = layout_of(desc);
  call.isa = active_isa();
  const size_t bytes_each = cache_scratch(desc.key_size, desc.value_size).total;
  Block workspace;
  QK_TRY(workspace.acquire("workspace", capped_product(bytes_each, concurrency_of(context)),
                           context.workspace));
  run_cached_attention(call, {&context, workspace.at(), bytes_each});
  return {};
}

}  // namespace QK_BUILD
}  // namespace qk
