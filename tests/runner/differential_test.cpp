// Seeded random QDQ graphs, rewritten, against their plain float meaning.
#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "model.hpp"

namespace runner::test {
namespace {

// With `exact`, all scales are powers of two and all zero points even. Float arithmetic then makes
// no error and ties go the same way, so even a deep graph must give the very same values.
class RandomGraph {
 public:
  RandomGraph(unsigned seed, bool exact) : generator_(seed), exact_(exact) {
    const Params in = params(0.0625);
    add(model.random_activation({1 + pick(2), 2 + 2 * pick(3), 4 + pick(4), 4 + pick(4)}, in));
  }

  Model model;
  Names names;
  double last_step = 0;

  // One operator, perhaps with a tail of others, and perhaps quantized.
  void grow(bool must_quantize) {
    const Index from = pick(3) == 0 ? pick(count(names)) : count(names) - 1;
    Name y = head(names[from], Shape(shapes_[from]));
    for (Index i = pick(3); i > 0; --i) y = tail(y, evaluate(y).shape);
    if (must_quantize || pick(6) != 0) {
      double largest = 0.25;
      for (const double value : to_vector<double>(evaluate(y)))
        largest = std::max(largest, std::abs(value));
      const Params out = params(std::exp2(std::floor(std::log2(largest))) / 64);
      last_step = out.scale[0];
      Name codes = model.q(y, out);
      if (pick(6) == 0)
        codes = model.op("Clip", {codes, model.number(lowest_code(out.type) + 90, out.type),
                                  model.number(120, out.type)});
      y = model.dq(codes, out);
    }
    add(y);
  }

  int pick(Index bound) { return static_cast<int>(generator_() % bound); }

 private:
  Tensor evaluate(const Name& y) { return run(model, {y}, Meaning::plain).outputs[0]; }

  void add(const Name& y) {
    names.push_back(y);
    shapes_.push_back(evaluate(y).shape);
  }

  double near(double scale) { return exact_ ? scale : scale * (1 + pick(1000) / 1001.0); }

  Params params(double scale) {
    const DType type = pick(2) == 0 ? u8 : s8;
    return {{near(scale)}, lowest_code(type) + 128 + (exact_ ? 2 : 1) * (pick(31) - 15), type};
  }

  Name weights(const Shape& shape, int axis) {
    Params each = params(1.0 / 32);
    each.axis = axis;
    if (pick(2) == 0) {
      each.scale.resize(shape[axis]);
      for (double& scale : each.scale) scale = near(pick(2) == 0 ? 1.0 / 32 : 1.0 / 16);
    }
    return model.random_weights(shape, each);
  }

  Name drawn(const Shape& shape, const Numbers& choices) {
    Numbers values(product(shape));
    for (double& value : values) value = near(choices[pick(count(choices))]);
    return model.constant(tensor(values, shape));
  }

  Name bias(Index size) {
    if (pick(2) == 0) return drawn({size}, {-1, -0.25, 0, 0.5});
    return model.dq(model.constant(random_integers({size}, -300, 300, s32, pick(99))),
                    {{near(1.0 / 512)}, 0, s32});
  }

  Name partner(const Shape& shape) {
    const Index other = pick(count(names));
    if (shapes_[other] == shape) return names[other];
    const Params in = params(1.0 / 64);
    return model.random_activation(pick(2) == 0 ? shape : Shape{shape[1], 1, 1}, in);
  }

  Name convolution(const Name& x, const Shape& shape) {
    const int groups = pick(3) == 0 ? static_cast<int>(shape[1]) : 1;
    const Index outputs = groups > 1 ? groups : 2 + pick(7);
    const Index size = 1 + pick(3);
    const Name w = weights({outputs, shape[1] / groups, size, size}, 0);
    return model.op("Conv", {x, w, bias(outputs)},
                    {{"group", groups},
                     {"strides", Shape{1, 1 + pick(4) / 3}},
                     {"pads", Shape{size / 2, size / 2, (size - 1) / 2, size / 2}}});
  }

  Name head(const Name& x, const Shape& shape) {
    Attributes window{{"kernel_shape", Shape{2, 2}}, {"pads", Shape{0, 1, 1, 0}}};
    switch (pick(exact_ ? 14 : 17)) {
      case 0:
        return model.op("Add", {x, partner(shape)});
      case 1:
        return model.op(pick(2) == 0 ? "Sub" : "Mul", {partner(shape), x});
      case 2:
        return model.op("Add", {model.op("MatMul", {x, weights({shape[3], 5}, 1)}), bias(5)});
      case 3:
        return model.op("MatMul", {x, model.op("Transpose", {x}, {{"perm", Shape{0, 1, 3, 2}}})});
      case 4:
        if (pick(2) == 0) return model.op("MaxPool", {x}, window);
        window["count_include_pad"] = 1;
        return model.op("AveragePool", {x}, window);
      case 5:
        return model.op("Concat", {x, model.qdq(x, params(0.125))}, {{"axis", 1 + pick(3)}});
      case 6:
        return model.op("Mul", {x, model.qdq(model.op("Sigmoid", {x}), params(1.0 / 128))});
      case 7:
        return model.op("ConvTranspose", {x, weights({shape[1], 3, 2, 1}, 1), bias(3)},
                        {{"strides", Shape{1 + pick(2), 1}}});
      case 8:
        return tail(x, shape);
      case 9:
        return model.op(
            "Add",
            {model.qdq(model.op("Conv", {x, weights({shape[1], shape[1], 1, 1}, 0)}), grid()), x});
      case 14:
        return model.op("Softmax", {x}, {{"axis", pick(4)}});
      case 15:
        return model.op("ReduceMean", {x}, {{"axes", Shape{pick(2), 2 + pick(2)}}});
      case 16:
        return model.op("Resize", {x, "", "", model.ints({shape[0], shape[1], 3, 9})},
                        {{"mode", std::string(pick(2) == 0 ? "linear" : "cubic")}});
      default:
        return convolution(x, shape);
    }
  }

  // For a rounding inside a block. Without `exact`, its ties must not add a whole step.
  Params grid() { return params(exact_ ? 0.0625 : 1.0 / 1024); }

  Name tail(const Name& x, const Shape& shape) {
    const Shape column{shape[1], 1, 1};
    const Shape list{shape[1]};
    switch (pick(10)) {
      case 0:
        return model.op("Clip", {x, model.number(-1.03125), model.number(6)});
      case 1:
        return model.op("PRelu", {x, drawn(column, {0.25, -0.5, 0})});
      case 2:
        return model.op(pick(2) == 0 ? "Mul" : "Sub",
                        {drawn(pick(2) == 0 ? column : Shape{}, {1, -0.5, 2}), x});
      case 3:
        return model.op("BatchNormalization",
                        {x, drawn(list, {1, -1, 0.5}), drawn(list, {0, 1}), drawn(list, {0.5, -1}),
                         drawn(list, {1, 4})},
                        {{"epsilon", 0.0F}});
      case 4:
        return model.op("Pad",
                        {x, model.ints({0, 0, 1, 0, 0, 0, 0, 1}), model.number(pick(2) * 0.75)});
      case 5:
        return model.op("Transpose", {x}, {{"perm", Shape{0, 2, 1, 3}}});
      case 6:
        return model.op("Slice", {x, model.ints({-1}), model.ints({-99}), model.ints({1 + pick(3)}),
                                  model.ints({-1 - pick(2)})});
      default:
        return model.op("Relu", {x});
    }
  }

  std::mt19937 generator_;
  bool exact_;
  std::vector<Shape> shapes_;
};

TEST(Differential, DeepGraphsWithExactArithmeticGiveTheSameValues) {
  Index steps = 0;
  Index float_steps = 0;
  for (unsigned seed = 0; seed < 300 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    RandomGraph graph(seed, true);
    for (int i = 0; i < 7; ++i) graph.grow(false);
    const Outcome outcome =
        run_exact(graph.model, {graph.names.back(), graph.names[graph.pick(8)]});
    steps += std::count(outcome.explanation.begin(), outcome.explanation.end(), '\n');
    float_steps += outcome.float_steps;
  }
  EXPECT_LT(float_steps, steps / 4) << "the test must be about the integer kernels";
}

TEST(Differential, OneBlockWithAnyScalesIsOffByAStepAtMostAndRarely) {
  Index total = 0;
  Index moved = 0;
  for (unsigned seed = 0; seed < 1000; ++seed) {
    RandomGraph graph(seed, false);
    graph.grow(true);
    const Numbers plain = run(graph.model, {graph.names.back()}, Meaning::plain).values();
    const Outcome outcome = run(graph.model, {graph.names.back()});
    const Numbers rewritten = outcome.values();
    ASSERT_EQ(rewritten.size(), plain.size());
    for (Index i = 0; i < count(plain); ++i, ++total) {
      const double steps = std::round(std::abs(rewritten[i] - plain[i]) / graph.last_step);
      ASSERT_LE(steps, 1) << "seed " << seed << "\n" << outcome.explanation;
      if (steps > 0) ++moved;
    }
  }
  EXPECT_LT(moved, total / 1000);
}

// TVM rounds both operands of an add, and truncates an average of rounded codes.
TEST(Differential, OneBlockInAFixedPointRoundingIsOffByTwoStepsAtMost) {
  for (unsigned seed = 0; seed < 400; ++seed) {
    RandomGraph graph(seed, false);
    graph.grow(true);
    const Numbers plain = run(graph.model, {graph.names.back()}, Meaning::plain).values();
    graph.model.rounding = static_cast<qk::Rounding>(1 + seed % 4);
    const Outcome outcome = run(graph.model, {graph.names.back()});
    const Numbers rewritten = outcome.values();
    for (Index i = 0; i < count(plain); ++i) {
      ASSERT_LE(std::round(std::abs(rewritten[i] - plain[i]) / graph.last_step), 2)
          << "seed " << seed << "\n"
          << outcome.explanation;
    }
  }
}

}  // namespace
}  // namespace runner::test
