// Resize of codes, against the same Resize of floats.
#include <gtest/gtest.h>

#include <cmath>

#include "model.hpp"

namespace runner::test {
namespace {

const Attributes cubic_mode{{"mode", std::string("cubic")}};
const Attributes linear_mode{{"mode", std::string("linear")}};

Name resized(Model& m, const Name& x, const Shape& sizes, const Attributes& attributes) {
  return m.op("Resize", {x, "", "", m.ints(sizes)}, attributes);
}

TEST(ResizeOfCodes, RoundsAndSaturates) {
  Model m;
  const Outcome outcome =
      run(m, {resized(m, m.input(tensor({0, 0, 255, 255}, {4}, u8)), {8}, cubic_mode),
              resized(m, m.input(tensor({-6, 0}, {2}, s8)), {4}, linear_mode)});
  EXPECT_EQ(outcome.values(0), (Numbers{0, 0, 0, 58, 197, 255, 255, 255}));
  EXPECT_EQ(outcome.values(1), (Numbers{-6, -4, -2, 0}));
  EXPECT_EQ(outcome.float_steps, 0);
}

TEST(ResizeOfCodes, KeepsAFlatImageFlat) {
  for (const DType type : {u8, s8, s32}) {
    for (Attributes attributes : {linear_mode, cubic_mode}) {
      attributes["antialias"] = 1;
      Model m;
      const Name x = m.input(random_integers({23, 7}, 127, 127, type, 0));
      EXPECT_EQ(run(m, {resized(m, x, {5, 20}, attributes)}).values(), Numbers(100, 127));
    }
  }
}

TEST(ResizeOfCodes, SaturatesTheExtrapolationValue) {
  for (const char* mode : {"nearest", "linear"}) {
    Model m;
    const Name y =
        m.op("Resize",
             {m.input(tensor({1, 2}, {2}, u8)), m.constant(tensor({0, 2}, {2})), "", m.ints({3})},
             {{"mode", std::string(mode)},
              {"coordinate_transformation_mode", std::string("tf_crop_and_resize")},
              {"extrapolation_value", 300.0F}});
    EXPECT_EQ(run(m, {y}).values(), (Numbers{1, 2, 255})) << mode;
  }
}

TEST(ResizeOfCodes, IsTheNearestCodeToTheFloatResult) {
  const std::pair<Shape, Shape> shapes[] = {{{2, 3, 9, 11}, {2, 3, 31, 50}},
                                            {{1, 40, 37, 3}, {1, 7, 80, 3}},
                                            {{3, 4500}, {5, 4500}},
                                            {{6, 5}, {6, 5}}};
  for (const auto& [from, to] : shapes) {
    for (Attributes attributes : {linear_mode, cubic_mode, Attributes{}}) {
      attributes["antialias"] = from[0] == 1 ? 1 : 0;
      Model m;
      const Name x = m.input(random_integers(from, 0, 255, u8, 1));
      const Outcome outcome = run(m, {resized(m, x, to, attributes),
                                      resized(m, m.op("Cast", {x}, {{"to", 1}}), to, attributes)});
      const Numbers codes = outcome.values(0), reals = outcome.values(1);
      for (Index i = 0; i < count(codes); ++i)
        ASSERT_NEAR(codes[i], std::clamp(reals[i], 0.0, 255.0), 0.501) << text(from) << i;
    }
  }
}

}  // namespace
}  // namespace runner::test
