#include <algorithm>
#include <cfloat>
#include <cmath>

#include "support/attention.hpp"
#include "support/each_isa.hpp"

namespace qk::test {
namespace {

QK_SUITE_ON_EACH_ISA(Attention);

HeadSizes random_head_sizes(Trial& trial, std::size_t most_batch) {
  HeadSizes sizes{trial.size(1, most_batch), trial.size(1, 2), trial.size(1, 3), trial.size(1, 5),
                  trial.size(0, 20),         trial.size(1, 9), trial.size(1, 9)};
  const std::size_t long_axis = trial.size(0, 3);
  if (long_axis == 0) sizes.queries = trial.size(6, 30);
  if (long_axis == 1) sizes.keys = trial.size(21, 140);
  if (long_axis == 2) sizes.key_size = trial.size(10, 70);
  if (long_axis == 3) sizes.value_size = trial.size(10, 130);
  return sizes;
}

// Owns what AttentionParams points to.
struct RandomMasks {
  std::vector<std::int32_t> key_counts;
  Array mask;
  AttentionParams params;

  RandomMasks(Trial& trial, const HeadSizes& sizes, Type type) {
    params.scale = trial.pick({1.0F, 0.125F, -0.07F});
    params.causal = trial.one_in(2);
    for (std::size_t i = 0; i < sizes.batch; ++i)
      key_counts.push_back(trial.integer(0, static_cast<int>(sizes.keys)));
    if (trial.one_in(3)) params.key_counts = key_counts.data();
    if (trial.one_in(3)) return;
    Shape shape{sizes.batch, sizes.kv_heads * sizes.group, sizes.queries, sizes.keys};
    for (std::size_t& length : shape) length = trial.one_in(3) ? 1 : length;
    shape.erase(shape.begin(), shape.begin() + trial.pick({0, 0, 2, 4}));
    mask = trial.array(type, shape, trial.pick({Strides::packed, Strides::any}));
    if (type == f32)
      mask.fill([&](std::size_t) {
        return trial.pick<double>({0, 0, trial.normal(), -FLT_MAX, -HUGE_VAL});
      });
    params.mask = mask.tensor();
  }
};

Strides random_layout(Trial& trial) {
  return trial.pick({Strides::packed, Strides::gaps, Strides::any});
}

void check_float_heads(Trial& trial, const HeadSizes& sizes) {
  const Heads heads = random_heads(trial, sizes, true, random_layout(trial));
  ASSERT_TRUE(check_attention(heads, RandomMasks(trial, sizes, f32).params));
}

void check_cached_heads(Trial& trial, const HeadSizes& sizes) {
  const Heads heads = random_heads(trial, sizes, true, random_layout(trial));
  ASSERT_TRUE(check_cached_attention(heads, RandomMasks(trial, sizes, f32).params));
}

void check_static_heads(Trial& trial, const HeadSizes& sizes) {
  Heads heads = random_heads(trial, sizes, false, random_layout(trial));
  if (trial.one_in(2)) heads.y = random_reals(trial, heads.y.shape(), Strides::gaps);
  const auto codes = [&](float scale) {
    const Type type = trial.byte_type();
    return AttentionIntermediate{type, {scale, middle_code(type) + trial.integer(-20, 20)}};
  };
  QAttentionParams params;
  params.q = trial.quantization(heads.q.type(), Scales::ordinary);
  params.k = {0.004F, trial.zero_point(heads.k.type())};
  params.v = trial.quantization(heads.v.type(), Scales::ordinary);
  params.y = {params.v.scale, trial.zero_point(heads.y.type())};
  params.gain = trial.pick({1.0F, 0.3F});
  const Type type = trial.byte_type();
  params.probabilities = {
      type, {trial.pick({1.0F / 255, 0.001F}), lowest_code(type) + trial.pick({0, 0, 7})}};
  LookupTable table;
  Type mask_type = f32;
  if (!trial.one_in(4)) {
    params.scores = codes(0.05F);
    const AttentionIntermediate scaled = codes(0.03F);
    table = *lib::lookup_table(params.scores.type, scaled.type,
                               {params.scores.quantization, scaled.quantization},
                               [](double x) { return x / 2; });
    if (trial.one_in(3)) params.table = &table;
    params.integer_softmax = trial.one_in(2);
    if (params.integer_softmax || trial.one_in(2)) mask_type = trial.byte_type();
    params.mask = trial.quantization(mask_type, Scales::ordinary);
    params.masked_scores = codes(0.07F);
  }
  const RandomMasks masks(trial, sizes, mask_type);
  params.attention = masks.params;
  if (params.integer_softmax) params.attention.scale = 1.0F;
  ASSERT_TRUE(check_qattention(heads, params));
}

TEST_P(Attention, FloatsMatchTheReference) {
  run_trials(60, [](Trial& trial) { check_float_heads(trial, random_head_sizes(trial, 2)); });
  run_trials(6, [](Trial& trial) { check_float_heads(trial, {1, 1, 1, 55, 50, 3, 5}); });
  run_trials(4, [](Trial& trial) { check_float_heads(trial, {1, 1, 1, 3, 1100, 2, 3}); });
  run_trials(2, [](Trial& trial) { check_float_heads(trial, {1, 1, 2, 3, 20, 0, 3}); });
}

TEST_P(Attention, CodesMatchTheSeparateOperators) {
  run_trials(80, [](Trial& trial) { check_static_heads(trial, random_head_sizes(trial, 2)); });
  run_trials(6, [](Trial& trial) { check_static_heads(trial, {1, 1, 1, 150, 30, 3, 5}); });
  run_trials(6, [](Trial& trial) { check_static_heads(trial, {1, 1, 1, 2, 2100, 2, 3}); });
  run_trials(2, [](Trial& trial) { check_static_heads(trial, {1, 1, 2, 3, 20, 0, 3}); });
}

TEST_P(Attention, CacheMatchesTheReference) {
  run_trials(50, [](Trial& trial) { check_cached_heads(trial, random_head_sizes(trial, 1)); });
  run_sizes({511, 512, 514, 1027}, [](Trial& trial, std::size_t keys) {
    check_cached_heads(trial, {1, 1, 2, 4, keys, 3, 2});
  });
  run_trials(2, [](Trial& trial) { check_cached_heads(trial, {1, 1, 1, 2, 5, 601, 300}); });
}

// Equal magnitudes make every code the largest, so the sums are as large as they can be.
TEST_P(Attention, CacheSumsDoNotOverflow) {
  for (const HeadSizes sizes :
       {HeadSizes{1, 1, 1, 1, 513, 2, 2}, HeadSizes{1, 1, 1, 1, 2, 517, 2}}) {
    Trial trial(1);
    Heads heads = random_heads(trial, sizes, true);
    for (Array* array : {&heads.q, &heads.k, &heads.v})
      array->fill([](std::size_t) { return -2.0; });
    if (sizes.keys == 2) heads.k.fill([](std::size_t i) { return i < 517 ? -2.0 : 2.0; });
    if (sizes.keys == 2) heads.v.fill([](std::size_t i) { return i < 2 ? -2.0 : 5.0; });
    ASSERT_TRUE(check_cached_attention(heads, {}));
    EXPECT_NEAR(heads.y.values()[0], -2.0, 1e-5);
  }
}

TEST_P(Attention, WorkedMasks) {
  const Heads heads{array_of(f32, {1, 1, 4, 1}, {0}), array_of(f32, {1, 1, 3, 1}, {1}),
                    array_of(f32, {1, 1, 3, 1}, {2, 4, 100}), Array(f32, {1, 1, 4, 1})};
  const std::int32_t two = 2;
  const float mask[] = {0, 0, -INFINITY, -FLT_MAX};
  const auto expect = [&](const AttentionParams& params, const Values& expected) {
    ASSERT_TRUE(check_attention(heads, params));
    EXPECT_EQ(heads.y.values(), expected);
    ASSERT_TRUE(check_cached_attention(heads, params));
    for (std::size_t i = 0; i < 4; ++i) EXPECT_NEAR(heads.y.values()[i], expected[i], 1e-4);
  };
  expect({1.0F, true, &two}, {0, 2, 3, 3});
  expect({1.0F, false, &two, {mask, {4, 1}}}, {3, 3, 0, 3});
}

TEST_P(Attention, HiddenKeysHaveNoEffect) {
  Trial trial(1);
  Heads heads = random_heads(trial, {1, 1, 1, 11, 11, 2, 2}, true);
  ASSERT_TRUE(check_attention(heads, {1.0F, true}));
  const Values clean = heads.y.values();
  for (Array* array : {&heads.k, &heads.v}) {
    const Values before = array->values();
    array->fill([&](std::size_t i) { return i < 18 ? before[i] : i % 2 == 0 ? INFINITY : NAN; });
  }
  ASSERT_TRUE(check_attention(heads, {1.0F, true}));
  const Values after = heads.y.values();
  EXPECT_TRUE(std::equal(clean.begin(), clean.begin() + 18, after.begin()));
}

TEST_P(Attention, QueriesOfAnyBitsMatchTheReference) {
  run_trials(4, [](Trial& trial) {
    Heads heads = random_heads(trial, {1, 1, 1, 30, 19, 2, 3}, true);
    heads.q.fill([&](std::size_t) {
      return trial.pick<double>({0, 0, 1, 1e-42, -3e38, 1e20, INFINITY, NAN});
    });
    ASSERT_TRUE(check_attention(heads, {}));
    ASSERT_TRUE(check_cached_attention(heads, {}));
  });
}

TEST_P(Attention, ATokenIsTheSameInAPromptAndAlone) {
  constexpr std::size_t tokens = 530;
  Trial trial(1);
  const Heads heads = random_heads(trial, {1, 1, 3, tokens, tokens, 4, 3}, true);
  const Array noise = random_reals(trial, {1, 1, 70, 4});
  const Array more_noise = random_reals(trial, {1, 1, 70, 3});
  const AttentionParams params{0.3F, true};
  Result<KvCache> cache = kv_cache({1, 4, 3, tokens + 70});
  ASSERT_TRUE(succeeded(lib::kv_append(*cache, heads.k.tensor(), heads.v.tensor())));
  ASSERT_TRUE(succeeded(lib::cached_attention(heads.q.tensor(), *cache, heads.y.tensor(), params)));
  const Array stepwise(f32, heads.y.shape());
  for (std::size_t done = 0, count = 0; done < tokens; done += count) {
    count = done < 5 || done > 500 ? 1 : std::min(trial.size(1, 80), tokens - done);
    ASSERT_TRUE(succeeded(kv_roll_back(*cache, done)));
    ASSERT_TRUE(succeeded(lib::kv_append(*cache, noise.tensor(), more_noise.tensor())));
    ASSERT_TRUE(succeeded(kv_roll_back(*cache, done)));
    ASSERT_TRUE(succeeded(
        lib::kv_append(*cache, tokens_of(heads.k, done, count), tokens_of(heads.v, done, count))));
    ASSERT_EQ(cache->length(), done + count);
    ASSERT_TRUE(succeeded(lib::cached_attention(tokens_of(heads.q, done, count), *cache,
                                                tokens_of(stepwise, done, count), params)));
  }
  EXPECT_TRUE(same_bytes(stepwise, heads.y));
}

TEST_P(Attention, HeadsMayBeColumnsOfOneProjection) {
  Trial trial(1);
  const Array rows = random_reals(trial, {9, 4, 2, 5});  // Each token's q, k, v and y.
  Heads packed = random_heads(trial, {1, 2, 1, 9, 9, 5, 5}, true);
  const auto view = [&](std::size_t part) {
    return Tensor{{rows.buffer().data() + 40 * part, f32}, {2, 9, 5}, {5, 40, 1}};
  };
  const auto copy = [&](std::size_t part, Array& to) {
    to.fill([&, all = rows.values()](std::size_t i) {
      return all[i / 5 % 9 * 40 + part * 10 + i / 45 * 5 + i % 5];
    });
  };
  copy(0, packed.q);
  copy(1, packed.k);
  copy(2, packed.v);
  ASSERT_TRUE(check_attention(packed, {}));
  ASSERT_TRUE(succeeded(lib::attention(view(0), view(1), view(2), view(3), {})));
  Array got(f32, packed.y.shape());
  copy(3, got);
  EXPECT_TRUE(same_bytes(got, packed.y));
}

double relative_error(const Values& got, const Values& exact) {
  double error = 0;
  double size = 0;
  for (std::size_t i = 0; i < exact.size(); ++i) {
    error += (got[i] - exact[i]) * (got[i] - exact[i]);
    size += exact[i] * exact[i];
  }
  return std::sqrt(error / size);
}

TEST_P(Attention, IsCloseToFloat64) {
  Trial trial(1);
  const Heads h = random_heads(trial, {1, 1, 2, 4, 700, 32, 16}, true);
  const AttentionParams params{0.125F, true};
  const Values exact = attention_in_float64(h, 0.125, true);
  ASSERT_TRUE(
      succeeded(lib::attention(h.q.tensor(), h.k.tensor(), h.v.tensor(), h.y.tensor(), params)));
  EXPECT_LT(relative_error(h.y.values(), exact), 2e-6);
  Result<KvCache> cache = kv_cache({1, 32, 16, 700});
  ASSERT_TRUE(succeeded(lib::kv_append(*cache, h.k.tensor(), h.v.tensor())));
  ASSERT_TRUE(succeeded(lib::cached_attention(h.q.tensor(), *cache, h.y.tensor(), params)));
  EXPECT_LT(relative_error(h.y.values(), exact), 0.015);
}

TEST_P(Attention, CodesAreCloseToFloat64) {
  Trial trial(2);
  const HeadSizes sizes{1, 1, 1, 12, 12, 16, 16};
  Heads reals = random_heads(trial, sizes, true);
  std::vector<Array> codes;
  for (Array* real : {&reals.q, &reals.k, &reals.v}) {
    codes.push_back(trial.array(s8, real->shape()));
    real->fill([all = codes.back().values()](std::size_t i) { return all[i] / 64; });
  }
  const Quantization each{1.0F / 64, 0};
  const QAttentionParams params{each, each, each, {}, {0.25F, true}};
  ASSERT_TRUE(succeeded(lib::qattention(codes[0].tensor(), codes[1].tensor(), codes[2].tensor(),
                                        reals.y.tensor(), params)));
  EXPECT_LT(relative_error(reals.y.values(), attention_in_float64(reals, 0.25, true)), 0.01);
}

}  // namespace
}  // namespace qk::test
