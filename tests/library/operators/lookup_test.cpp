#include <cmath>
#include <cstdint>

#include "qk/reference/lookup.hpp"
#include "support/each_isa.hpp"
#include "support/stateless.hpp"
#include "support/trial.hpp"

namespace qk::test {
namespace {

QK_SUITE_ON_EACH_ISA(Lookup);

LookupTable random_table(Trial& trial, Type x_type, Type y_type) {
  LookupTable table{x_type, y_type, {}, {}};
  for (std::uint8_t& byte : table.bytes) byte = static_cast<std::uint8_t>(trial.size(0, 255));
  return table;
}

std::vector<int> bytes_of(const LookupTable& table) { return {table.bytes, table.bytes + 256}; }

// Of -3, -1, 0, 1 and 3, in steps of 1/40.
Values applied(lib::RealFunction function) {
  const Result<LookupTable> table = lib::lookup_table(u8, s8, {{0.5F, 100}, {0.025F, 0}}, function);
  EXPECT_TRUE(succeeded(table.status()));
  const Array y(s8, {5});
  EXPECT_TRUE(check_lookup(array_of(u8, {5}, {94, 98, 100, 102, 106}), *table, y));
  return y.values();
}

TEST_P(Lookup, WorkedActivations) {
  EXPECT_EQ(applied([](double x) { return qk::sigmoid(x); }), (Values{2, 11, 20, 29, 38}));
  EXPECT_EQ(applied([](double x) { return qk::tanh(x); }), (Values{-40, -30, 0, 30, 40}));
  EXPECT_EQ(applied([](double x) { return qk::hard_swish(x); }), (Values{0, -13, 0, 27, 120}));
  EXPECT_EQ(applied([](double x) { return qk::gelu(x); }), (Values{0, -6, 0, 34, 120}));
}

TEST_P(Lookup, WorkedValuesThatAreNotFinite) {
  EXPECT_EQ(applied([](double x) { return std::log(x); }), (Values{-128, -128, -128, 0, 44}));
  EXPECT_EQ(applied([](double x) { return x * 1e300; }), (Values{-128, -128, 0, 127, 127}));
}

TEST(LookupFunctions, MatchTheirDefinitions) {
  for (int step = -400; step <= 400; ++step) {
    const double x = step / 16.0;
    const double cubic = std::sqrt(2.0 / std::acos(-1.0)) * (x + 0.044715 * x * x * x);
    ASSERT_NEAR(qk::sigmoid(x), 1.0 / (1.0 + std::exp(-x)), 1e-12) << x;
    ASSERT_NEAR(qk::tanh(x), std::tanh(x), 1e-12) << x;
    ASSERT_NEAR(qk::hard_swish(x), x * std::fmin(std::fmax(x + 3.0, 0.0), 6.0) / 6.0, 1e-12) << x;
    ASSERT_NEAR(qk::gelu(x), 0.5 * x * (1.0 + std::erf(x / std::sqrt(2.0))), 1e-12) << x;
    ASSERT_NEAR(qk::gelu_tanh(x), 0.5 * x * (1.0 + std::tanh(cubic)), 1e-12) << x;
  }
}

TEST_P(Lookup, TablesMatchTheReference) {
  run_trials(400, [](Trial& trial) {
    const Type x_type = trial.byte_type();
    const Type y_type = trial.byte_type();
    const Scales scales = trial.scale_kind();
    UnaryParams params{trial.quantization(x_type, scales), trial.quantization(y_type, scales)};
    params.activation = trial.activation(params.y.scale);
    const auto function = trial.pick<lib::RealFunction>(
        {[](double x) { return x; }, [](double x) { return std::sin(x); },
         [](double x) { return qk::sigmoid(x); }, [](double x) { return qk::hard_swish(x); }});
    const Result<LookupTable> table = lib::lookup_table(x_type, y_type, params, function);
    ASSERT_TRUE(succeeded(table.status()));
    EXPECT_EQ(table->x_type, x_type);
    EXPECT_EQ(table->y_type, y_type);
    EXPECT_EQ(table->y.scale, params.y.scale);
    EXPECT_EQ(table->y.zero_point, params.y.zero_point);
    EXPECT_EQ(bytes_of(*table),
              bytes_of(detail::reference::lookup_table(x_type, y_type, params, function)));
  });
}

TEST_P(Lookup, EveryTailAndInPlace) {
  run_sizes(tail_sizes(70, 4096), [](Trial& trial, std::size_t size) {
    const Array x = trial.array(trial.byte_type(), {size});
    const Array y = trial.array(trial.byte_type(), {size});
    ASSERT_TRUE(check_lookup(x, random_table(trial, x.type(), y.type()), y));
    ASSERT_TRUE(check_lookup(x, random_table(trial, x.type(), x.type()), x));
  });
}

TEST_P(Lookup, RandomStrides) {
  run_trials(200, [](Trial& trial) {
    const Shape shape = trial.shape(trial.size(0, max_rank));
    const Strides strides = trial.pick({Strides::gaps, Strides::any});
    const Array x = trial.array(trial.byte_type(), shape, strides);
    const Array y = trial.array(trial.byte_type(), shape, strides);
    ASSERT_TRUE(check_lookup(x, random_table(trial, x.type(), y.type()), y));
    ASSERT_TRUE(check_lookup(x, random_table(trial, x.type(), x.type()), x));
  });
}

}  // namespace
}  // namespace qk::test
