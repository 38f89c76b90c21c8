// The examples of attention and the KV cache.
#include <qk/attention.hpp>
#include <qk/kv_cache.hpp>
#include <qk/qattention.hpp>

#include "example.hpp"

TEST(Example, Attention) {
  // [attention]
  // One head, with two tokens. Their keys are equal, so each averages the values that it sees.
  const float q[] = {1, 0, 0, 1};
  const float k[] = {1, 1, 1, 1};
  const float v[] = {10, 30};
  float y[2];
  std::vector<std::byte> workspace(*qk::attention_workspace_size({1, 2, 2}, {1, 2, 1}));
  const qk::Context context{{}, {workspace.data(), workspace.size()}};
  const qk::AttentionParams params{1 / std::sqrt(2.0F), /*causal=*/true};
  const qk::Status status = qk::attention({q, {1, 2, 2}}, {k, {1, 2, 2}}, {v, {1, 2, 1}},
                                          {y, {1, 2, 1}}, params, context);
  assert(status.ok() && y[0] == 10.0F && y[1] == 20.0F);
  // [attention]
}

TEST(Example, Qattention) {
  // [qattention]
  // One query, which is much nearer to the second of two keys.
  const std::int8_t q[] = {0, 100};
  const std::int8_t k[] = {100, 0, 0, 100};
  const std::int8_t v[] = {10, 30};
  std::int8_t y[1];
  std::vector<std::byte> workspace(*qk::qattention_workspace_size({1, 2, 2}, {1, 2, 1}));
  const qk::Context context{{}, {workspace.data(), workspace.size()}};
  qk::QAttentionParams params{{0.05F, 0}, {0.05F, 0}, {1.0F, 0}, {0.5F, 0}};
  params.attention.scale = 1 / std::sqrt(2.0F);
  const qk::Status status = qk::qattention({q, {1, 1, 2}}, {k, {1, 2, 2}}, {v, {1, 2, 1}},
                                           {y, {1, 1, 1}}, params, context);
  assert(status.ok() && y[0] == 60);
  // [qattention]
}

TEST(Example, KvCache) {
  // [kv_cache]
  const qk::KvCacheDesc desc{1, 2, 2, 128};  // One head of size 2, and 128 tokens.
  std::vector<std::byte> memory(*qk::kv_cache_size(desc));
  auto cache = qk::kv_cache(desc, {memory.data(), memory.size()});
  assert(cache.ok() && cache->desc().capacity == 128);

  const float k[] = {1, 2, 3, 4, 5, 6};
  const float v[] = {6, 5, 4, 3, 2, 1};
  qk::Status status = qk::kv_append(*cache, {k, {1, 3, 2}}, {v, {1, 3, 2}});
  assert(status.ok() && cache->length() == 3);
  status = qk::kv_roll_back(*cache, 1);  // As after a rejected draft.
  assert(status.ok() && cache->length() == 1);
  // [kv_cache]
}

TEST(Example, CachedAttention) {
  // [cached_attention]
  auto cache = qk::kv_cache({1, 2, 1, 128});
  std::vector<std::byte> workspace(*qk::cached_attention_workspace_size(cache->desc()));
  const qk::Context context{{}, {workspace.data(), workspace.size()}};

  // A token at a time. The keys are equal, so each result is the mean of the values so far.
  const float key[] = {1, 1};
  const float query[] = {1, 0};
  float y = 0;
  for (const float value : {10.0F, 30.0F}) {
    qk::Status status = qk::kv_append(*cache, {key, {1, 1, 2}}, {&value, {1, 1, 1}});
    assert(status.ok());
    status = qk::cached_attention({query, {1, 1, 2}}, *cache, {&y, {1, 1, 1}},
                                  {1.0F, /*causal=*/true}, context);
    assert(status.ok());
  }
  assert(std::abs(y - 20.0F) < 0.01F);
  // [cached_attention]
}
