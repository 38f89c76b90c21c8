#include <cmath>

#include "qk/reference/quantize_rows.hpp"
#include "support/each_isa.hpp"
#include "support/float_rows.hpp"
#include "support/lib.hpp"
#include "support/refusal.hpp"

namespace qk::test {
namespace {

QK_SUITE_ON_EACH_ISA(QuantizeRows);

TEST_P(QuantizeRows, WorkedValues) {
  const Array x = array_of(f32, {2, 3}, {-254, 3, 100, 0, 0, 0});
  const Array y(s8, {2, 3});
  const RowOutputs rows(2, true);
  ASSERT_TRUE(check_quantize_rows(x, y, rows.request()));
  EXPECT_EQ(y.values(), (Values{-127, 2, 50, 0, 0, 0}));
  EXPECT_EQ(rows.scales().values(), (Values{2, 1}));

  // The second row of a Hadamard matrix alternates.
  Array spike(f32, {1, 16});
  spike.fill([](std::size_t i) { return i == 1 ? 508 : 0; });
  const Array spread(u8, {1, 16});
  const RowOutputs rotated(1, true, 16);
  ASSERT_TRUE(check_quantize_rows(spike, spread, rotated.request()));
  EXPECT_EQ(spread.values(), array_of(u8, {16}, {255, 1}).values());
  EXPECT_EQ(rotated.scales().values(), Values{1});
}

TEST_P(QuantizeRows, EveryTailIsAlsoQuantizeDynamicRows) {
  run_sizes(tail_sizes(40, 2048), [](Trial& trial, std::size_t columns) {
    const Array x = bell_array(trial, f32, {trial.size(1, 9), columns}, Strides::gaps);
    const Array y = trial.array(trial.byte_type(), x.shape(), Strides::gaps);
    const RowOutputs rows(x.shape()[0]);
    ASSERT_TRUE(check_quantize_rows(x, y, {rows.request().scales, nullptr, true}));
    ASSERT_TRUE(check_quantize_rows(x, y, rows.request()));
    const Array codes = y.clone();
    const RowOutputs plain(x.shape()[0]);
    ASSERT_TRUE(succeeded(lib::quantize_dynamic_rows(
        x.matrix(), codes.matrix(), plain.request().scales, plain.request().zero_points)));
    ASSERT_TRUE(same_bytes(y, codes));
    ASSERT_TRUE(same_bytes(rows.scales(), plain.scales()));
  });
}

TEST_P(QuantizeRows, EveryRotationOfActivationsAndWeights) {
  run_sizes({16, 32, 64, 128, 256, 512, 1024}, [](Trial& trial, std::size_t block) {
    const Shape shape{trial.size(1, 10), block * trial.size(1, 5)};
    const Array x = bell_array(trial, f32, shape, Strides::gaps);
    const Array turned = bell_array(trial, f32, {shape[1], shape[0]}, Strides::gaps);
    const Array y = trial.array(trial.byte_type(), shape, Strides::gaps);
    const RowOutputs rows(shape[0], trial.one_in(2), block);
    ASSERT_TRUE(check_quantize_rows(x, y, rows.request()));
    ASSERT_TRUE(check_quantize_weights(x, y, rows.request().scales, {0, block}));
    ASSERT_TRUE(check_quantize_weights(turned, y, rows.request().scales, {1, block}));
    ASSERT_TRUE(agree(
        x, [&](const Array& out) { return lib::rotate_rows(out.matrix(), out.matrix(), block); },
        [&](const Array& out) {
          detail::reference::rotate_rows(out.matrix(), out.matrix(), block);
        }));
  });
}

// The root mean square error of a dense layer, against float64, on inputs with one large column.
double error_with_an_outlier(std::size_t rotation) {
  constexpr std::size_t n = 32;
  constexpr std::size_t k = 128;
  Trial trial(1);
  Array x(f32, {n, k});
  x.fill(
      [&](std::size_t i) { return static_cast<float>(trial.normal() + (i % k == 5 ? 100 : 0)); });
  Array w(f32, {n, k});
  w.fill(
      [&](std::size_t i) { return static_cast<float>(trial.normal() * (i % k == 5 ? 0.01 : 1)); });
  const Array x_codes(s8, x.shape());
  const Array w_codes(s8, w.shape());
  const RowOutputs rows(n, true, rotation);
  std::vector<float> scales(n);
  EXPECT_TRUE(check_quantize_rows(x, x_codes, rows.request()));
  EXPECT_TRUE(check_quantize_weights(w, w_codes, scales.data(), {0, rotation}));
  const Result<PackedWeights> packed = lib::pack_dense(w_codes.pointer(), {n, k, {scales}});
  const ChannelQuantization input{{rows.request().scales, n}};
  const Array y(f32, {n, n});
  EXPECT_TRUE(
      succeeded(lib::qdense(x_codes.matrix(), *packed, *lib::output_stage(f32, *packed, {}, {}),
                            y.matrix(), {}, {&input})));
  const Values inputs = x.values();
  const Values weights = w.values();
  const Values results = y.values();
  double squares = 0.0;
  for (std::size_t i = 0; i < n * n; ++i) {
    double error = results[i];
    for (std::size_t j = 0; j < k; ++j) error -= inputs[i / n * k + j] * weights[i % n * k + j];
    squares += error * error;
  }
  return std::sqrt(squares) / n;
}

TEST_P(QuantizeRows, TheRotationKeepsAProductAndTamesAnOutlier) {
  EXPECT_LT(error_with_an_outlier(64), error_with_an_outlier(0) / 3);
}

TEST_P(QuantizeRows, TheRotationIsItsOwnInverse) {
  const Array x = array_of(f32, {2, 32}, {3, -1, 8});
  const Array y(f32, x.shape());
  ASSERT_TRUE(succeeded(lib::rotate_rows(x.matrix(), y.matrix(), 16)));
  EXPECT_EQ(y.values()[0], (5 * 10 + 3) / 4.0);
  ASSERT_TRUE(succeeded(lib::rotate_rows(y.matrix(), y.matrix(), 16)));
  EXPECT_EQ(y.values(), x.values());
  for (const std::size_t bad : {0, 24, 64})
    EXPECT_TRUE(invalid(lib::rotate_rows(x.matrix(), y.matrix(), bad), "rotation"));
  EXPECT_TRUE(invalid(lib::rotate_rows(array_of(f32, x.shape(), {NAN}).matrix(), y.matrix(), 16),
                      "x", "NaN"));
}

TEST(QuantizeRowsErrors, WriteNothing) {
  Array x(f32, {3, 16});
  const Array y(s8, x.shape());
  const Array before = y.clone();
  const RowOutputs rows(3);
  float* const scales = rows.request().scales;
  for (const double bad : {double{NAN}, -double{INFINITY}, 0x1p120}) {
    x.fill([&](std::size_t i) { return i == 40 ? bad : 1.0; });
    EXPECT_TRUE(invalid(lib::quantize_rows(x.matrix(), y.matrix(), rows.request()), "x", "row 2"));
    EXPECT_TRUE(invalid(lib::quantize_weights(x.matrix(), y.matrix(), scales), "weights", "row 2"));
  }
  EXPECT_TRUE(invalid(lib::quantize_weights(x.matrix(), y.matrix(), scales, {1}), "y", "16 by 3"));
  EXPECT_TRUE(invalid(lib::quantize_weights(x.matrix(), y.matrix(), scales, {2}), "axis"));
  EXPECT_TRUE(
      invalid(lib::quantize_weights(x.matrix(), y.matrix(), scales, {0, 48}), "rotation", "48"));
  EXPECT_TRUE(invalid(lib::quantize_rows(y.matrix(), y.matrix(), rows.request()), "x", "float32"));
  EXPECT_TRUE(same_bytes(y, before));
}

}  // namespace
}  // namespace qk::test
