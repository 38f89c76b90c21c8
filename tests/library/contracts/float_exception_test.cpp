// Finite data and ordinary scales raise no exception that a host may trap, whatever saturates and
// whatever lies in a register's unused lanes.
#include <cfenv>
#include <cfloat>
#include <functional>
#include <vector>

#include "support/attention.hpp"
#include "support/blocks.hpp"
#include "support/each_isa.hpp"
#include "support/float_rows.hpp"
#include "support/random_layer.hpp"
#include "support/stateless.hpp"

namespace qk::test {
namespace {

QK_SUITE_ON_EACH_ISA(FloatExceptions);

constexpr int trappable = FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW;

testing::AssertionResult is_quiet(const std::function<Status()>& call) {
  std::feclearexcept(FE_ALL_EXCEPT);
  const Status status = call();
  const int raised = std::fetestexcept(trappable);
  return raised == 0 ? succeeded(status) : testing::AssertionFailure() << "raised " << raised;
}
#define QK_EXPECT_QUIET(...) EXPECT_TRUE(is_quiet([&] { return __VA_ARGS__; }))

Rounding any_rounding(Trial& trial) {
  return trial.one_in(2) ? Rounding::ort : fixed_point_roundings[trial.size(0, 3)];
}

TEST_P(FloatExceptions, NoneWithBlockScaledWeights) {
  Trial trial(1);
  visit_block_calls(trial, [](const auto& call) { EXPECT_TRUE(is_quiet(call)); });
}

TEST_P(FloatExceptions, NoneInRowsOfFloats) {
  visit_float_row_calls([](const auto& call) { EXPECT_TRUE(is_quiet(call)); });
}

TEST_P(FloatExceptions, NoneInAttention) {
  Trial trial(1);
  visit_attention_calls(trial, [](const auto& call) { EXPECT_TRUE(is_quiet(call)); });
}

TEST_P(FloatExceptions, NoneInConversions) {
  run_sizes(tail_sizes(20, 512), [](Trial& trial, std::size_t size) {
    const Shape shape{trial.size(1, 70), size};
    const int axis = trial.integer(0, 1);
    const std::size_t channels = trial.one_in(3) ? 1 : shape[axis];
    const Rounding rounding = any_rounding(trial);
    const Array y = trial.array(trial.byte_type(), shape);
    const Channels to = trial.channels(y.type(), Scales::ordinary, channels);
    const Activation activation = trial.activation(to.scales[0]);
    Array reals(f32, shape);
    reals.fill([&](std::size_t) { return trial.pick({0.0F, 1.0F, -1e4F, 1e9F, -1e30F}); });
    std::vector<float> scales(shape[0]);
    std::vector<std::int32_t> zeros(shape[0]);
    QK_EXPECT_QUIET(lib::quantize_dynamic(reals.tensor(), y.tensor()).status());
    QK_EXPECT_QUIET(
        lib::quantize_dynamic_rows(reals.matrix(), y.matrix(), scales.data(), zeros.data()));
    // Attention masks hold the lowest float.
    reals.fill([&](std::size_t) { return trial.pick({0.0F, 1.0F, -1e4F, 1e9F, -FLT_MAX}); });
    QK_EXPECT_QUIET(
        lib::quantize(reals.tensor(), y.tensor(), {to.view(), activation, axis, rounding}));
    for (const Type type : {u8, s8, s32}) {
      const Array x = trial.array(type, shape);
      const Channels from = trial.channels(type, Scales::ordinary, channels);
      QK_EXPECT_QUIET(lib::requantize(x.tensor(), y.tensor(),
                                      {from.view(), to.view(), activation, axis, rounding}));
      QK_EXPECT_QUIET(lib::dequantize(x.tensor(), reals.tensor(), {from.view(), activation, axis}));
    }
  });
}

TEST_P(FloatExceptions, NoneInTheOtherStatelessOperators) {
  run_sizes(tail_sizes(20, 256), [](Trial& trial, std::size_t size) {
    const Shape shape{1, 3, 7, size};
    const Array a = trial.array(trial.byte_type(), shape);
    const Array b = trial.array(trial.byte_type(), shape);
    const Array y = trial.array(a.type(), shape);
    const Rounding rounding = any_rounding(trial);
    const Quantization qa = trial.quantization(a.type(), Scales::ordinary);
    const Quantization qb = trial.quantization(b.type(), Scales::ordinary);
    const Quantization qy{qa.scale * trial.pick({0.005F, 0.3F, 1.0F, 40.0F}), qa.zero_point};
    const Activation activation = trial.activation(qy.scale);
    for (const auto binary : {lib::qadd, lib::qsub, lib::qmul}) {
      QK_EXPECT_QUIET(
          binary(a.tensor(), b.tensor(), y.tensor(), {qa, qb, qy, activation, rounding}, {}));
    }
    PoolParams pool{square(3), qa, qy, activation, false, trial.one_in(2), rounding};
    QK_EXPECT_QUIET(lib::max_pool(a.image(), y.image(), pool));
    QK_EXPECT_QUIET(lib::global_average_pool(a.image(), {y.pointer(), 1, 1, 1, size},
                                             {qa, qy, activation, rounding}));
    if (rounding != Rounding::ort) pool.y = qa;
    QK_EXPECT_QUIET(lib::average_pool(a.image(), y.image(), pool));
    QK_EXPECT_QUIET(
        lib::lookup_table(a.type(), y.type(), {qa, qy, activation, rounding}, sigmoid).status());
    for (const int axis : {2, 3}) {
      QK_EXPECT_QUIET(
          lib::qsoftmax(a.tensor(), y.tensor(), {qa, {0x1p-8F, lowest_code(y.type())}, axis}));
    }
  });
}

TEST_P(FloatExceptions, NoneInLayers) {
  run_trials(8 * path_count, [path = std::size_t{0}](Trial& trial) mutable {
    Layer layer = each_path(trial, path++ % path_count);
    const auto features = static_cast<unsigned>(trial.size(0, (1U << feature_count) - 1));
    add_stage(trial, layer, trial.pick({u8, s8, f32}), features & ~with_saturating_bias,
              Scales::ordinary);
    const Array y = make_output(layer);
    EXPECT_TRUE(is_quiet([&] { return Prepared(layer).run(y); })) << describe(layer);
  });
  run_trials(20, [](Trial& trial) {
    const Array a = trial.array(u8, {trial.size(1, 9), 50});
    const Array b = trial.array(s8, {50, trial.size(1, 70)});
    const Array y(trial.pick({u8, f32}), {a.shape()[0], b.shape()[1]});
    const Channels columns = trial.channels(s8, Scales::ordinary, b.shape()[1]);
    QK_EXPECT_QUIET(
        lib::qmatmul(a.tensor(), b.tensor(), y.tensor(),
                     {{0.02F, 3}, columns.view(), {0.5F, 9}, {}, 1.0F, any_rounding(trial)}));
  });
}

#if defined(__GLIBC__) && defined(__x86_64__)
TEST_P(FloatExceptions, AHostsTrapsAndFlagsAreKept) {
  const Array x = array_of(f32, {300}, {-FLT_MAX, 1e9});
  const Array y(u8, {300});
  std::feclearexcept(FE_ALL_EXCEPT);
  feenableexcept(FE_INVALID | FE_OVERFLOW);
  std::feraiseexcept(FE_DIVBYZERO);
  const Status status = lib::quantize(x.tensor(), y.tensor(), {{0.01F}});
  // Of the vector unit, which glibc's functions do not read alone.
  const unsigned masks = __builtin_ia32_stmxcsr() >> 7U;
  const int raised = std::fetestexcept(trappable);
  fedisableexcept(FE_ALL_EXCEPT);
  EXPECT_TRUE(succeeded(status));
  EXPECT_EQ(masks & trappable, unsigned{FE_DIVBYZERO});
  EXPECT_EQ(raised, FE_DIVBYZERO);
}
#endif

}  // namespace
}  // namespace qk::test
