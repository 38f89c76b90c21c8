#include <algorithm>

#include "support/each_isa.hpp"
#include "support/refusal.hpp"
#include "support/stateless.hpp"
#include "support/trial.hpp"

namespace qk::test {
namespace {

QK_SUITE_ON_EACH_ISA(AddAndMultiply);

constexpr Binary binary_operations[] = {Binary::add, Binary::subtract, Binary::multiply};

void check_operations(Trial& trial, const Array& a, const Array& b, const Array& y,
                      Rounding rounding = Rounding::ort) {
  for (const Binary operation : binary_operations) {
    const Scales scales = trial.scale_kind();
    BinaryParams params{trial.quantization(a.type(), scales), trial.quantization(b.type(), scales),
                        trial.quantization(y.type(), scales)};
    if (operation == Binary::multiply && scales == Scales::ties) params.y.scale *= 32.0F;
    params.activation = trial.activation(params.y.scale);
    params.rounding = rounding;
    const bool tvm_add = operation != Binary::multiply &&
                         (rounding == Rounding::tvm_upward || rounding == Rounding::tvm_nearest);
    BinaryFixedPoint given;
    if (rounding != Rounding::ort && trial.one_in(4)) {
      given = {trial.multiplier(0.4), trial.multiplier(0.4),
               trial.multiplier(operation == Binary::multiply ? 0.01 : 0x1p-19)};
      for (FixedPoint* own : {&given.a, &given.b})
        own->shift = std::min(own->shift, tvm_add ? 21 : 0);
      params.multipliers = &given;
    } else if (tvm_add && std::max(params.a.scale, params.b.scale) >= 0x1p21 * params.y.scale) {
      ASSERT_TRUE(unsupported(lib::qadd(a.tensor(), b.tensor(), y.tensor(), params), "y", "2^21"));
      continue;
    }
    ASSERT_TRUE(check_binary(operation, a, b, y, params))
        << "operation " << static_cast<int>(operation) << " of "
        << testing::PrintToString(a.shape()) << " and " << testing::PrintToString(b.shape())
        << " at scales " << params.a.scale << ' ' << params.b.scale << ' ' << params.y.scale;
  }
}

Array random_operand(Trial& trial, const Shape& shape) {
  const Type type = trial.byte_type();
  return trial.array(type, shape,
                     trial.pick({Strides::packed, Strides::packed, Strides::gaps, Strides::any}));
}

Values computed(Binary operation, const Array& a, const Array& b, const Shape& shape,
                const BinaryParams& params) {
  const Array y(s8, shape);
  EXPECT_TRUE(check_binary(operation, a, b, y, params));
  return y.values();
}

TEST_P(AddAndMultiply, WorkedValues) {
  const Array a = array_of(u8, {4}, {130, 131, 133, 255});  // 1, 1.5, 2.5, 63.5
  const Array b = array_of(s8, {4}, {1, 2, -3, 127});       // 2, 3, -2, 128
  BinaryParams params{{0.5F, 128}, {1.0F, -1}, {1.0F, 0}};
  EXPECT_EQ(computed(Binary::add, a, b, {4}, params), (Values{3, 4, 0, 127}));
  EXPECT_EQ(computed(Binary::subtract, a, b, {4}, params), (Values{-1, -2, 4, -64}));
  EXPECT_EQ(computed(Binary::multiply, a, b, {4}, params), (Values{2, 4, -5, 127}));
  // The zero point goes in before the rounding, so it decides ties.
  params.y.zero_point = 1;
  params.activation = relu;
  EXPECT_EQ(computed(Binary::add, a, b, {4}, params), (Values{4, 6, 2, 127}));
  EXPECT_EQ(computed(Binary::multiply, a, b, {4}, params), (Values{3, 6, 1, 127}));
}

TEST_P(AddAndMultiply, WorkedBroadcast) {
  const Array matrix = array_of(s8, {2, 2}, {1, 2, 3, 4});
  EXPECT_EQ(computed(Binary::multiply, matrix, array_of(s8, {2, 1}, {2, 3}), {2, 2}, {}),
            (Values{2, 4, 9, 12}));
  EXPECT_EQ(computed(Binary::add, array_of(s8, {2}, {10, 20}), matrix, {2, 2}, {}),
            (Values{11, 22, 13, 24}));
  EXPECT_EQ(computed(Binary::subtract, array_of(s8, {}, {10}), matrix, {2, 2}, {}),
            (Values{9, 8, 7, 6}));
}

TEST_P(AddAndMultiply, HugeRatiosSaturateToTheNearerEnd) {
  const Array a = array_of(s8, {3}, {-100, 0, 100});
  const Array b = array_of(s8, {3}, {50, 0, 50});
  const BinaryParams params{{1e30F, 0}, {1e30F, 0}, {1e-30F, 0}};
  for (const Binary operation : binary_operations) {
    EXPECT_EQ(computed(operation, a, b, {3}, params), (Values{-128, 0, 127}));
  }
}

TEST_P(AddAndMultiply, EveryPairOfCodesInEveryTypeMix) {
  Trial trial(1);
  for (const Type a_type : byte_types) {
    for (const Type b_type : byte_types) {
      Array a(a_type, {65536});
      Array b(b_type, {65536});
      a.fill([&](std::size_t i) { return lowest_code(a_type) + static_cast<int>(i / 256); });
      b.fill([&](std::size_t i) { return lowest_code(b_type) + static_cast<int>(i % 256); });
      for (const Type y_type : byte_types) {
        for (int round = 0; round < 5; ++round)
          check_operations(trial, a, b, Array(y_type, {65536}));
      }
    }
  }
}

TEST_P(AddAndMultiply, FixedPointRoundingsOnEveryPairOfCodes) {
  run_fixed_point_trials(6, [](Trial& trial, Rounding rounding) {
    Array a(trial.byte_type(), {65536});
    Array b(trial.byte_type(), {65536});
    a.fill([&](std::size_t i) { return lowest_code(a.type()) + static_cast<int>(i / 256); });
    b.fill([&](std::size_t i) { return lowest_code(b.type()) + static_cast<int>(i % 256); });
    check_operations(trial, a, b, Array(trial.byte_type(), {65536}), rounding);
  });
}

// An estimate may stand in for the integer steps only away from ties. Scales a few bits off simple
// fractions put many pairs just inside and outside its margin.
TEST_P(AddAndMultiply, FixedPointSumsNextToTiesInPlace) {
  run_fixed_point_trials(8, [](Trial& trial, Rounding rounding) {
    const Array a = trial.array(trial.pick({u8, u8, s8}), {9001});
    const Array b = trial.array(trial.byte_type(), a.shape());
    const auto near_a_fraction = [&](Type type) {
      const float off = 1.0F + static_cast<float>(trial.integer(-20, 20)) * 0x1p-22F;
      return Quantization{static_cast<float>(trial.integer(1, 30)) * 0.01F * off,
                          trial.zero_point(type)};
    };
    const Quantization y{trial.pick({0.06F, 0.2F, 0.52F}), trial.zero_point(a.type())};
    const BinaryParams params{
        near_a_fraction(a.type()), near_a_fraction(b.type()), y, {}, rounding};
    ASSERT_TRUE(check_binary(trial.pick({Binary::add, Binary::subtract}), a, b, a, params));
  });
}

TEST_P(AddAndMultiply, FixedPointRoundingsOnRandomShapes) {
  run_fixed_point_trials(200, [](Trial& trial, Rounding rounding) {
    const Shape shape{trial.size(1, 3), trial.size(1, 150)};
    const Array a = random_operand(trial, shape);
    const Array b = random_operand(trial, trial.pick<Shape>({shape, shape, {shape[1]}, {}}));
    check_operations(trial, b, a, random_operand(trial, shape), rounding);
    check_operations(trial, a, b, a, rounding);
  });
}

TEST_P(AddAndMultiply, EveryTail) {
  run_sizes(tail_sizes(70, 512), [](Trial& trial, std::size_t size) {
    const auto packed = [&](const Shape& shape) { return trial.array(trial.byte_type(), shape); };
    const Array a = packed({size});
    const Array b = packed({size});
    const Array y = packed({size});
    const Array scalar = packed({});
    check_operations(trial, a, b, y);
    check_operations(trial, a, scalar, y);
    check_operations(trial, scalar, b, y);
    const Array rows = packed({5, size});
    check_operations(trial, rows, b, packed({5, size}));
  });
}

// The operands swap roles, which shows only in the last bit of a few results.
TEST_P(AddAndMultiply, OneElementAgainstEveryCode) {
  run_trials(400, [](Trial& trial) {
    Array all(trial.byte_type(), {256});
    all.fill([&](std::size_t i) { return lowest_code(all.type()) + static_cast<int>(i); });
    const Array one = trial.array(trial.byte_type(), trial.pick<Shape>({{}, {1}}));
    const Array y(trial.byte_type(), {256});
    check_operations(trial, one, all, y);
    check_operations(trial, all, one, y);
  });
}

TEST_P(AddAndMultiply, RandomBroadcastsAndStrides) {
  run_trials(800, [](Trial& trial) {
    const Shape shape = trial.shape(trial.pick<std::size_t>({0, 1, 2, 3, 4, 4, 5, max_rank}));
    Shape shapes[] = {shape, shape};
    const std::size_t dropped = trial.one_in(2) ? 0 : trial.size(0, shape.size());
    for (std::size_t axis = dropped; axis < shape.size(); ++axis) {
      if (trial.one_in(2)) shapes[trial.size(0, 1)][axis] = 1;
    }
    Shape& shorter = shapes[trial.size(0, 1)];
    shorter.erase(shorter.begin(), shorter.begin() + static_cast<std::ptrdiff_t>(dropped));
    const Array a = random_operand(trial, shapes[0]);
    const Array b = random_operand(trial, shapes[1]);
    check_operations(trial, a, b, random_operand(trial, shape));
  });
}

TEST_P(AddAndMultiply, InputsWithStrideZero) {
  Trial trial(1);
  const Array full = trial.array(u8, {3, 41});
  for (const Shape& strides : {Shape{0, 1}, Shape{1, 0}, Shape{0, 0}}) {
    Array repeated(s8, {3, 41}, strides);
    repeated.fill([&](std::size_t) { return trial.integer(-128, 127); });
    check_operations(trial, repeated, full, Array(u8, {3, 41}));
    check_operations(trial, full, repeated, Array(u8, {3, 41}));
    check_operations(trial, repeated, repeated, Array(u8, {3, 41}));
  }
}

TEST_P(AddAndMultiply, InPlace) {
  run_sizes(tail_sizes(40, 256), [](Trial& trial, std::size_t size) {
    const Shape shape{trial.size(1, 3), size};
    const Array other = random_operand(trial, trial.pick<Shape>({shape, {size}, {}}));
    const Array first = random_operand(trial, shape);
    check_operations(trial, first, other, first);
    const Array second = random_operand(trial, shape);
    check_operations(trial, other, second, second);
    const Array both = random_operand(trial, shape);
    check_operations(trial, both, both, both);
  });
}

}  // namespace
}  // namespace qk::test
