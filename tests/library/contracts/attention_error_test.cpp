#include <cmath>
#include <utility>

#include "support/attention.hpp"
#include "support/refusal.hpp"

namespace qk::test {
namespace {

struct FloatMatmulCall {
  Array left = array_of(f32, {2, 3, 4}, {1});
  Array right = array_of(f32, {4, 5}, {1});
  Array output{f32, {2, 3, 5}};
  ConstTensor a = left.tensor();
  ConstTensor b = right.tensor();
  Tensor y = output.tensor();
  FloatMatmulParams params;
  Context context;

  [[nodiscard]] Status run() const { return lib::float_matmul(a, b, y, params, context); }
};

TEST(AttentionErrors, FloatMatmul) {
  using Call = FloatMatmulCall;
  char little[64];
  QK_EXPECT_INVALID(Call, "a", c.a.data.type = u8);
  QK_EXPECT_INVALID(Call, "b", c.b.shape = {20});
  QK_EXPECT_INVALID(Call, "b", c.b.shape = {3, 5});
  QK_EXPECT_INVALID(Call, "b", c.b.shape = {3, 4, 5}, c.b.strides = {0, 5, 1});
  QK_EXPECT_INVALID(Call, "y", c.y.shape = {2, 5, 3});
  QK_EXPECT_INVALID(Call, "y", c.y.shape = {1, 3, 5});
  QK_EXPECT_INVALID(Call, "y", c.a.data = c.output.pointer());
  QK_EXPECT_INVALID(Call, "y", c.params.bias = floats_in(c.output));
  QK_EXPECT_UNSUPPORTED(Call, "y", c.y.strides = {15, 1, 3});
  QK_EXPECT_INVALID(Call, "scale", c.params.scale = NAN);
  QK_EXPECT_INVALID(Call, "activation", c.params.activation = bad_activations[0]);
  QK_EXPECT_INVALID(Call, "workspace", c.context.workspace = {little, sizeof little});
  EXPECT_TRUE(invalid(float_matmul_workspace_size(huge).status(), "concurrency"));
}

struct FloatConvCall {
  Array input = array_of(f32, {1, 3, 3, 4}, {1});
  Array filters = array_of(f32, {2, 2, 2, 6}, {1});
  Array output{f32, {1, 2, 2, 6}};
  ConstImage x = input.image();
  const float* weights = floats_in(filters);
  Image y = output.image();
  FloatConvParams params{{{2, 2}}, 2};
  Context context;

  [[nodiscard]] Status run() const { return lib::float_conv(x, weights, y, params, context); }
};

TEST(AttentionErrors, FloatConv) {
  using Call = FloatConvCall;
  char little[64];
  QK_EXPECT_INVALID(Call, "x", c.x.data.type = s32);
  QK_EXPECT_INVALID(Call, "groups", c.params.groups = 0);
  QK_EXPECT_INVALID(Call, "groups", c.params.groups = 4);
  QK_EXPECT_INVALID(Call, "window", c.params.window.stride.width = 0);
  QK_EXPECT_INVALID(Call, "x", c.params.window.kernel.width = 4);
  QK_EXPECT_INVALID(Call, "y", c.y.width = 1);
  QK_EXPECT_INVALID(Call, "y", c.y.batch = 0);
  QK_EXPECT_INVALID(Call, "weights", c.weights = nullptr);
  QK_EXPECT_INVALID(Call, "y", c.params.bias = floats_in(c.output));
  QK_EXPECT_INVALID(Call, "workspace", c.context.workspace = {little, sizeof little});
}

template <Type type>
struct AttentionArguments {
  Array inputs = array_of(type, {200}, {1});
  Array output{type, {1, 4, 3, 2}};
  ConstTensor q{inputs.pointer(), {1, 4, 3, 6}};
  ConstTensor k{inputs.pointer(), {1, 2, 5, 6}};
  ConstTensor v{inputs.pointer(), {1, 2, 5, 2}};
  Tensor y = output.tensor();
  QAttentionParams params;
  Context context;
};

struct FloatAttentionCall : AttentionArguments<f32> {
  [[nodiscard]] Status run() const { return lib::attention(q, k, v, y, params.attention, context); }
};

struct StaticAttentionCall : AttentionArguments<u8> {
  [[nodiscard]] Status run() const { return lib::qattention(q, k, v, y, params, context); }
};

struct CachedAttentionCall : AttentionArguments<f32> {
  KvCache cache = *kv_cache({2, 6, 2, 8});

  [[nodiscard]] Status run() {
    const Status appended = lib::kv_append(cache, k, v);
    return appended.ok() ? lib::cached_attention(q, cache, y, params.attention, context) : appended;
  }
};

template <class Call>
void expect_refusals_of_any_attention() {
  const std::int32_t counts[] = {-1, 6};
  const float mask[5] = {};
  char little[64];
  QK_EXPECT_INVALID(Call, "q", c.q.data.type = s32, c.q.shape = {1, 4, 3, 6},
                    c.q.strides = {0, 0, 0, 0});
  QK_EXPECT_INVALID(Call, "q", c.q.shape = {3, 6});
  QK_EXPECT_INVALID(Call, "q", c.q.shape = {1, 3, 3, 6});
  QK_EXPECT_INVALID(Call, "q", c.q.shape = {2, 4, 3, 6});
  QK_EXPECT_INVALID(Call, "q", c.q.shape = {1, 4, 3, 5});
  QK_EXPECT_INVALID(Call, "k", c.k.data.address = nullptr);
  QK_EXPECT_INVALID(Call, "v", c.v.shape = {1, 2, 4, 2});
  QK_EXPECT_INVALID(Call, "y", c.y.shape = {1, 4, 2, 2});
  QK_EXPECT_INVALID(Call, "y", c.y.strides = {0, 0, 2, 1});
  QK_EXPECT_UNSUPPORTED(Call, "y", c.y.strides = {24, 6, 1, 3});
  QK_EXPECT_INVALID(Call, "y", c.q.data = c.output.pointer(), c.q.strides = {0, 0, 0, 1});
  QK_EXPECT_INVALID(Call, "scale", c.params.attention.scale = INFINITY);
  QK_EXPECT_INVALID(Call, "key_counts", c.params.attention.key_counts = counts);
  QK_EXPECT_INVALID(Call, "key_counts", c.params.attention.key_counts = counts + 1);
  QK_EXPECT_INVALID(Call, "mask", c.params.attention.mask = {mask, {4}});
  QK_EXPECT_INVALID(Call, "mask", c.params.attention.mask = {mask, {1, 1, 1, 1, 5}});
  QK_EXPECT_INVALID(Call, "mask", c.params.attention.mask = {counts, {1}});
  QK_EXPECT_INVALID(Call, "mask", c.params.attention.mask = {{nullptr, f32}, {5}});
  QK_EXPECT_INVALID(Call, "y", c.params.attention.mask = {floats_in(c.output), {5}});
  QK_EXPECT_INVALID(Call, "workspace", c.context.workspace = {little, sizeof little});
  QK_EXPECT_INVALID(Call, "workspace", c.context.workspace = {c.inputs.buffer().data(), 1 << 24});
}

TEST(AttentionErrors, EveryForm) {
  expect_refusals_of_any_attention<FloatAttentionCall>();
  expect_refusals_of_any_attention<StaticAttentionCall>();
  expect_refusals_of_any_attention<CachedAttentionCall>();
  FloatAttentionCall call;
  call.v.shape = {1, 2, 4, 2};
  EXPECT_STREQ(call.run().message(), "v: has 4 tokens, and needs 5");
  EXPECT_TRUE(invalid(attention_workspace_size({5, 6}, {1, 5, 2}).status(), "k", "rank is 2"));
  EXPECT_TRUE(invalid(attention_workspace_size({1, huge, 6}, {1, huge, 2}).status(), "k"));
}

TEST(AttentionErrors, StaticSteps) {
  using Call = StaticAttentionCall;
  const LookupTable table{s8};
  const std::uint8_t codes[5] = {};
  const float mask[5] = {};
  const AttentionIntermediate bytes{u8, {1.0F, 0}};
  QK_EXPECT_INVALID(Call, "k", c.params.k.scale = 0.0F);
  QK_EXPECT_INVALID(Call, "y", c.params.y.zero_point = 256);
  QK_EXPECT_INVALID(Call, "gain", c.params.gain = NAN);
  QK_EXPECT_INVALID(Call, "scores", c.params.scores.type = s32);
  QK_EXPECT_INVALID(Call, "probabilities", c.params.probabilities = {});
  QK_EXPECT_INVALID(Call, "table", c.params.scores = bytes, c.params.table = &table);
  QK_EXPECT_INVALID(Call, "mask", c.params.attention.mask = {codes, {5}});
  QK_EXPECT_INVALID(Call, "masked_scores", c.params.scores = bytes,
                    c.params.attention.mask = {codes, {5}});
  QK_EXPECT_INVALID(Call, "integer_softmax", c.params.integer_softmax = true);
  QK_EXPECT_INVALID(Call, "integer_softmax", c.params.integer_softmax = true,
                    c.params.scores = bytes, c.params.attention.scale = 0.5F);
  QK_EXPECT_INVALID(Call, "integer_softmax", c.params.integer_softmax = true,
                    c.params.scores = bytes, c.params.attention.mask = {mask, {5}});
  QK_EXPECT_UNSUPPORTED(Call, "k", c.k.shape = {1, 2, 33026, 6}, c.v.shape = {1, 2, 33026, 2},
                        c.k.strides = c.v.strides = {0, 0, 0, 1});
}

TEST(AttentionErrors, Cache) {
  EXPECT_TRUE(invalid(kv_cache_size({0, 1, 1, 1}).status(), "desc"));
  EXPECT_TRUE(invalid(kv_cache_size({1, 1, 1, huge}).status(), "desc", "overflows"));
  EXPECT_TRUE(unsupported(kv_cache_size({1, 65537, 1, 1}).status(), "desc", "65537"));
  const KvCacheDesc desc{1, 2, 2, 3};
  const Array memory(u8, {*kv_cache_size(desc)});
  EXPECT_TRUE(invalid(kv_cache(desc, {memory.buffer().data(), memory.buffer().size() - 1}).status(),
                      "memory"));

  KvCache cache = *kv_cache(desc, memory.buffer().memory());
  const float good[] = {1, 2, 3, 4};
  const float bad[] = {1, 2, 3, INFINITY};
  const ConstTensor one{good, {1, 1, 2}};
  const ConstTensor two{good, {1, 2, 2}};
  const Tensor inside{{memory.buffer().data() + 64, f32}, {1, 1, 2}};
  ASSERT_TRUE(succeeded(lib::kv_append(cache, one, one)));
  const Array before = memory.clone();
  EXPECT_TRUE(invalid(lib::kv_append(cache, two, {bad, {1, 2, 2}}), "v", "token 1 of head 0"));
  EXPECT_TRUE(invalid(lib::kv_append(cache, {good, {1, 1, 4}}, one), "k", "size 4, and need 2"));
  EXPECT_TRUE(invalid(lib::kv_append(cache, inside, one), "k", "overlaps"));
  EXPECT_TRUE(invalid(lib::cached_attention(one, cache, inside, {}), "y", "overlaps"));
  EXPECT_TRUE(invalid(kv_roll_back(cache, 2), "length", "is 2, and the cache holds 1"));
  EXPECT_TRUE(same_bytes(memory, before));
  EXPECT_EQ(cache.length(), 1U);
  ASSERT_TRUE(succeeded(lib::kv_append(cache, two, two)));
  EXPECT_TRUE(invalid(lib::kv_append(cache, one, one), "cache", "holds 3 tokens of 3"));
  KvCache never_made;
  EXPECT_TRUE(invalid(lib::kv_append(never_made, one, one), "cache"));
}

}  // namespace
}  // namespace qk::test
