// What real exporters write must reach the integer kernels, and keep its plain meaning.
#include <gtest/gtest.h>

#include "model.hpp"

namespace runner::test {
namespace {

const Params shifted{{0.125}, 100, u8};
const Params channels{{0.0625, 0.125, 0.03125, 0.25}};
const Attributes pool{{"kernel_shape", Shape{2, 2}}, {"strides", Shape{2, 2}}};

// These graphs have NHWC ends, so any Copy step is one too many.
Name image(Model& m, const Params& params = fine) {
  Params last = params;
  last.axis = 3;
  return m.op("Transpose", {m.random_activation({2, 6, 6, 4}, last)},
              {{"perm", Shape{0, 3, 1, 2}}});
}
std::string steps_to(Model& m, const Name& y) {
  return run_exact(m, {m.op("Transpose", {y}, {{"perm", Shape{0, 2, 3, 1}}})}).steps;
}
Name conv(Model& m, const Name& x) {
  return m.op("Conv", {x, m.random_weights({4, 4, 3, 3})}, {{"pads", Shape{1, 1, 1, 1}}});
}
Name per_channel(Model& m, const Numbers& values, const Shape& shape = {4}) {
  return m.constant(tensor(values, shape));
}
Name batch_norm(Model& m, const Name& x) {
  return m.op("BatchNormalization",
              {x, per_channel(m, {1, -2, 0, -0.5}), per_channel(m, {1, 0, 2, -1}),
               per_channel(m, {0.5, 1, 0, -2}), per_channel(m, {1, 4, 1, 0.25})},
              {{"epsilon", 0.0F}});
}

TEST(Exporter, NhwcEndsCancelAgainstTheLayout) {
  Model m;
  const Name pixels = m.input(random_integers({2, 6, 6, 4}, -8, 8, DType::f32, 1));
  const Name x = m.qdq(m.op("Transpose", {pixels}, {{"perm", Shape{0, 3, 1, 2}}}), fine);
  EXPECT_EQ(steps_to(m, m.qdq(conv(m, x), fine)), "quantize qconv dequantize");
}

TEST(Exporter, NchwEndsChangeLayoutInTheirConversions) {
  Model m;
  const Name x = m.qdq(m.input(random_integers({2, 4, 6, 6}, -8, 8, DType::f32, 1)), fine);
  EXPECT_EQ(run_exact(m, {m.qdq(conv(m, m.qdq(conv(m, x), fine)), fine)}).steps,
            "quantize qconv qconv dequantize");
}

TEST(Exporter, CastAndIdentityBetweenQAndDq) {
  Model m;
  const Name codes =
      m.op("Cast", {m.q(m.op("Identity", {conv(m, image(m))}), shifted)}, {{"to", 2}});
  EXPECT_EQ(steps_to(m, m.q(conv(m, m.dq(m.op("Identity", {codes}), shifted)), fine)),
            "qconv qconv");
}

TEST(Exporter, DqStraightIntoQ) {
  Model m;
  EXPECT_EQ(steps_to(m, m.q(conv(m, m.qdq(image(m), fine)), fine)), "qconv");
  EXPECT_EQ(steps_to(m, m.q(image(m), shifted)), "qlookup");
  EXPECT_EQ(steps_to(m, m.q(image(m, channels), shifted)), "requantize");
}

TEST(Exporter, MicrosoftQAndDq) {
  Model m;
  const Name y = m.q(conv(m, image(m)), shifted);
  for (auto& node : m.nodes) {
    if (node.op.find("uantizeLinear") != std::string::npos) node.op = "com.microsoft." + node.op;
  }
  EXPECT_EQ(steps_to(m, y), "qconv");
}

TEST(Exporter, EachReaderHasItsOwnQ) {
  Model m;
  const Name shared = m.op("Relu", {conv(m, image(m))});
  const Name sum = m.op("Add", {m.qdq(conv(m, m.qdq(shared, fine)), fine), m.qdq(shared, fine)});
  EXPECT_EQ(steps_to(m, m.q(sum, fine)), "qconv qconv");
}

TEST(Exporter, NoQBetweenDqAndConv) {
  Model m;
  const Name x = image(m, shifted);
  const auto steps_after = [&](const Name& moved) {
    return steps_to(m, m.q(conv(m, moved), fine));
  };
  const Name pads = m.ints({0, 0, 1, 0, 0, 0, 0, 2});
  EXPECT_EQ(steps_after(m.op("Pad", {x, pads})), "Pad qconv");
  EXPECT_EQ(steps_after(m.op("Pad", {x, pads}, {{"mode", std::string("reflect")}})), "Pad qconv");
  EXPECT_EQ(steps_after(m.op("Relu", {x})), "qlookup qconv");
  EXPECT_EQ(steps_after(m.op("MaxPool", {x}, pool)), "MaxPool qconv");
  EXPECT_EQ(steps_after(m.op("Reshape", {x, m.ints({2, 4, 3, 12})})), "qconv");
  EXPECT_EQ(steps_after(m.op("Transpose", {x}, {{"perm", Shape{0, 1, 3, 2}}})), "Copy qconv");
}

TEST(Exporter, ValuesOffTheGridAreNotRoundedOntoIt) {
  Model m;
  const Name x = image(m);
  const Name padded = m.op("Pad", {x, m.ints({0, 0, 1, 1, 0, 0, 1, 1}), m.number(1.0 / 32)});
  for (const Name& off_grid : {padded, m.op("Clip", {x, m.number(-1.0 / 32)})}) {
    EXPECT_GT(run_exact(m, {conv(m, off_grid)}).float_steps, 0);
    EXPECT_EQ(run_exact(m, {m.q(off_grid, {{1.0 / 64}})}).float_steps, 0);
  }
}

TEST(Exporter, MaxPoolAndReluBeforeTheQ) {
  Model m;
  EXPECT_EQ(steps_to(m, m.q(m.op("Relu", {m.op("MaxPool", {conv(m, image(m))}, pool)}), fine)),
            "qconv MaxPool");
}

TEST(Exporter, AMaxPoolWindowThatMissesTheInputHasNoCode) {
  Model m;
  const Attributes window{
      {"kernel_shape", Shape{2}}, {"dilations", Shape{2}}, {"pads", Shape{1, 1}}};
  EXPECT_EQ(
      run_exact(m, {m.q(m.op("MaxPool", {m.activation({5}, {1, 1, 1}, fine)}, window))}).values(),
      Numbers{-128});
}

TEST(Exporter, BatchNormalizationWithNegativeGains) {
  Model m;
  EXPECT_EQ(steps_to(m, m.q(m.op("Relu", {batch_norm(m, conv(m, image(m)))}), fine)), "qconv");
  EXPECT_EQ(steps_to(m, m.q(m.op("Relu", {batch_norm(m, image(m))}), fine)), "channelwise");
}

TEST(Exporter, FourBitValuesBehindAClip) {
  Model m;
  const auto four_bit = [&](const Name& x) {
    return m.dq(m.op("Clip", {m.q(x, {{0.5}}), m.number(-8, s8), m.number(7, s8)}), {{0.5}});
  };
  const Name w = four_bit(m.constant(random_integers({4, 4, 1, 1}, -6, 6, DType::f32, 1)));
  EXPECT_EQ(steps_to(m, four_bit(m.op("Conv", {image(m), w}))), "qconv dequantize");
}

TEST(Exporter, PerChannelPRelu) {
  Model m;
  for (const Name& slopes :
       {per_channel(m, {0.25, -1, 0, 2}, {4, 1, 1}), m.random_weights({1, 4, 1, 1})}) {
    EXPECT_EQ(steps_to(m, m.q(m.op("PRelu", {conv(m, image(m)), slopes}), fine)), "qconv");
    EXPECT_EQ(steps_to(m, m.q(m.op("PRelu", {image(m), slopes}), fine)), "channelwise");
  }
}

TEST(Exporter, PerChannelActivationScalesIntoADepthwiseConv) {
  Model m;
  const Name x = m.qdq(m.op("Relu", {conv(m, image(m))}), channels);
  const Name padded = m.op("Pad", {x, m.ints({0, 0, 1, 1, 0, 0, 1, 1})});
  const Name y = m.op("Conv", {padded, m.random_weights({8, 1, 3, 3})}, {{"group", 4}});
  EXPECT_EQ(steps_to(m, m.q(y, fine)), "qconv quantize Pad qconv");
  EXPECT_EQ(run_exact(m, {conv(m, x)}).float_steps, 1);  // A full convolution sums over them.
}

TEST(Exporter, AComputedShapeDoesNotBlockAFusion) {
  Model m;
  const Name product = m.op("MatMul", {m.random_activation({3, 2, 8}), m.random_weights({8, 4})});
  m.inputs[0].declared = {-1, -2, 8};
  const Name batch = m.op("Gather", {m.op("Shape", {product}), m.number(-3, DType::s64)});
  const Name shape =
      m.op("Concat", {m.op("Unsqueeze", {batch, m.ints({-1})}), m.ints({-1})}, {{"axis", -1}});
  const Outcome outcome =
      run_exact(m, {m.q(m.op("Relu", {m.op("Reshape", {product, shape})}), fine)});
  EXPECT_EQ(outcome.steps, "qdense");
  EXPECT_EQ(outcome.outputs[0].shape, (Shape{3, 8}));
}

TEST(Exporter, SwishAndAResidualJoinTheLayer) {
  Model m;
  const Name x = image(m, shifted);
  const Name before = m.qdq(conv(m, x), fine);
  const Name swish =
      m.qdq(m.op("Mul", {before, m.qdq(m.op("Sigmoid", {before}), {{1.0 / 256}, 0, u8})}),
            {{0.03125}, -100});
  EXPECT_EQ(steps_to(m, m.q(m.op("Relu", {m.op("Add", {x, swish})}), {{0.25}})), "qconv");
}

TEST(Exporter, AnEmbeddingTableStaysQuantized) {
  Model m;
  const Name tokens = m.input(tensor({3, 0, -1}, {1, 3}, DType::s64));
  EXPECT_EQ(run_exact(m, {m.op("Gather", {m.random_weights({5, 4}), tokens})}).steps,
            "Gather dequantize");
}

TEST(Exporter, DynamicQuantizationIsOneLayerWithAFloatResult) {
  for (const bool is_conv : {false, true}) {
    Model m;
    Tensor data = random_integers({1, 4, 4}, -55, 200, DType::f32, 1);
    data.data<float>()[0] = -55;  // So the scale is 1.
    data.data<float>()[1] = 200;
    const Name codes = m.op("DynamicQuantizeLinear", {m.input(data)});
    m.nodes.back().outputs = {codes, "scale", "zero"};
    const Name w =
        m.constant(random_integers(is_conv ? Shape{4, 4, 1} : Shape{4, 4}, -128, 127, s8, 2));
    const Name sums =
        m.op(is_conv ? "ConvInteger" : "MatMulInteger", {codes, w, "zero", m.number(3, s8)});
    const Name scales =
        m.op("Mul", {"scale", per_channel(m, channels.scale, is_conv ? Shape{4, 1} : Shape{4})});
    const Name y =
        m.op("Add", {m.op("Mul", {m.op("Cast", {sums}, {{"to", 1}}), scales}), m.number(2)});
    EXPECT_EQ(run_exact(m, {y}).steps,
              is_conv ? "DynamicQuantizeLinear qconv Copy" : "DynamicQuantizeLinear qdense");
    EXPECT_EQ(run_exact(m, {sums}).float_steps, 0);
  }
}

TEST(Exporter, SumsBeyondFloatPrecisionAreExact) {
  Model m;
  const Name a = m.input(tensor(Numbers(40001, 255), {1, 40001}, u8));
  const Name b = m.constant(tensor(Numbers(40001, 127), {40001, 1}, s8));
  EXPECT_EQ(run(m, {m.op("MatMulInteger", {a, b})}).values(), Numbers{40001.0 * 255 * 127});
}

TEST(Exporter, OtherOperatorsBetweenDqAndQStayInIntegers) {
  Model m;
  const Name x = image(m);
  const Name doubled =
      m.op("Resize", {x, "", per_channel(m, {1, 1, 2, 2})}, {{"mode", std::string("linear")}});
  EXPECT_EQ(steps_to(m, m.q(doubled, shifted)), "interpolate");
  EXPECT_EQ(steps_to(m, m.q(m.op("Div", {x, image(m, shifted)}), fine)), "pair_lookup");
  const Params columns{{0.125, 0.25}, 0, s8, 1};
  const Attributes up{{"group", 2},
                      {"strides", Shape{2, 3}},
                      {"output_padding", Shape{1, 0}},
                      {"pads", Shape{1, 0, 0, 1}}};
  EXPECT_EQ(steps_to(m, m.q(m.op("ConvTranspose", {x, m.random_weights({4, 2, 3, 2}, columns)}, up),
                            fine)),
            "qconv_transpose");
}

// Each QOperator against its definition: DQ, the float operator, Q.
void expect_as_qdq(const std::string& name, const std::string& plain, int operands,
                   const Attributes& attributes = {}) {
  SCOPED_TRACE(name);
  Model m;
  const Params out{{plain == "Softmax" ? 1.0 / 256 : 0.5}, 4, u8};
  Names inputs;
  Names reals;
  for (int i = 0; i < operands; ++i) {
    const Params params{{i == 0 ? 0.125 : 0.25}, 120 + i, u8};
    const Name codes = m.input(
        random_integers(plain == "Gemm" ? Shape{4, 4} : Shape{2, 2, 4, 4}, 110, 140, u8, i));
    for (const Name& each : m.with(codes, params)) inputs.push_back(each);
    reals.push_back(m.dq(codes, params));
  }
  const Names result = m.with("", out);
  inputs.insert(plain == "Concat" ? inputs.begin() : inputs.end(),
                result.begin() + (plain == "Gemm" ? 0 : 1), result.end());
  const Outcome outcome = run(m, {m.op(name, inputs, attributes)});
  Attributes shared = attributes;
  shared.erase("opset");
  EXPECT_EQ(outcome.values(),
            run(m, {m.q(m.op(plain, reals, shared), out)}, Meaning::plain).values());
  EXPECT_EQ(outcome.float_steps, 0);
}

TEST(QOperator, EachMeansWhatItsQdqFormMeans) {
  expect_as_qdq("QLinearConv", "Conv", 2);
  expect_as_qdq("QLinearMatMul", "MatMul", 2);
  expect_as_qdq("com.microsoft.QGemm", "Gemm", 2, {{"alpha", 2.0F}, {"transB", 1}});
  expect_as_qdq("com.microsoft.QLinearAdd", "Add", 2);
  expect_as_qdq("com.microsoft.QLinearMul", "Mul", 2);
  expect_as_qdq("com.microsoft.QLinearConcat", "Concat", 3, {{"axis", 1}});
  expect_as_qdq("com.microsoft.QLinearSigmoid", "Sigmoid", 1);
  expect_as_qdq("com.microsoft.QLinearLeakyRelu", "LeakyRelu", 1, {{"alpha", 0.3F}});
  expect_as_qdq("com.microsoft.QLinearSoftmax", "Softmax", 1, {{"axis", 2}, {"opset", 13}});
  expect_as_qdq("com.microsoft.QLinearAveragePool", "AveragePool", 1, pool);
  expect_as_qdq("com.microsoft.QLinearGlobalAveragePool", "GlobalAveragePool", 1);
}

TEST(QOperator, ChannelsLastAndAMissingZeroPoint) {
  Model m;
  const Name x = m.input(tensor({-1, 10, -3, 30}, {1, 1, 2, 2}, s8));
  const Name y = m.op("com.microsoft.QLinearGlobalAveragePool", {x, m.number(1), "", m.number(1)},
                      {{"channels_last", 1}});
  const Outcome outcome = run(m, {y});
  EXPECT_EQ(outcome.values(), (Numbers{-2, 20}));
  EXPECT_EQ(outcome.outputs[0].shape, (Shape{1, 1, 1, 2}));
}

}  // namespace
}  // namespace runner::test
