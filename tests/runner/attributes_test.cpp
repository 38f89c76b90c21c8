// What a node says is obeyed or refused, and a refusal names the node as the file does.
#include <gtest/gtest.h>

#include "model.hpp"

namespace runner::test {
namespace {

Name qlinear(Model& m, const std::string& op, const Attributes& attributes, double scale = 1) {
  Names inputs = m.with(m.input(zeros(s8, {1, 1, 2})), {});
  for (const Name& each : m.with(m.constant(zeros(s8, {1, 1, 2})), {})) inputs.push_back(each);
  inputs.insert(inputs.end(), {m.number(scale), m.number(0, s8)});
  return m.op(op, inputs, attributes);
}

TEST(Attributes, AnUnknownOneIsRefusedEvenIfItsNodeWouldVanish) {
  const Attributes odd{{"activation", std::string("Relu")}};
  Model m;
  const Name x = m.random_activation({1, 1, 2});
  for (const Name& y :
       {m.op("Conv", {x, m.random_weights({1, 1, 1})}, odd), m.op("Identity", {x}, odd),
        m.op("Sqrt", {m.number(4)}, odd), m.op("Shape", {x}, odd), qlinear(m, "QLinearConv", odd),
        qlinear(m, "com.microsoft.QLinearAdd", odd)}) {
    EXPECT_TRUE(refuses(m, y, "'activation' is unknown"));
  }
  EXPECT_TRUE(refuses(m, m.op("MatMul", {x, x}, {{"transB", 1}}), "'transB' is unknown"));
  EXPECT_TRUE(refuses(m, qlinear(m, "QLinearConv", {{"channels_last", 1}}), "'channels_last'"));
  EXPECT_EQ(run(m, {m.op("Neg", {m.number(4)}, {{"__note", 1}})}).values(), Numbers{-4});
}

TEST(Attributes, SoIsAWrongTypeOrValue) {
  Model m;
  const Name x = m.random_activation({1, 4, 2, 2});
  const auto expect_refusal = [&](const char* op, const Names& more, const Attributes& given,
                                  const char* words) {
    Names inputs{x};
    inputs.insert(inputs.end(), more.begin(), more.end());
    EXPECT_TRUE(refuses(m, m.op(op, inputs, given), words)) << op;
  };
  expect_refusal("LeakyRelu", {}, {{"alpha", 1}}, "'alpha'");
  expect_refusal("Transpose", {}, {{"perm", std::string("0123")}}, "'perm'");
  expect_refusal("ReduceMean", {}, {{"axes", 1.0F}}, "'axes'");
  expect_refusal("ReduceMean", {}, {{"keepdims", 2}}, "'keepdims'");
  expect_refusal("Gelu", {}, {{"approximate", std::string("fast")}}, "'fast'");
  expect_refusal("Gelu", {}, {{"approximate", 1}}, "'approximate'");
  expect_refusal("DepthToSpace", {}, {{"blocksize", 2}, {"mode", std::string("dcr")}}, "'dcr'");
  expect_refusal("Pad", {m.ints(Shape(8))}, {{"mode", std::string("mirror")}}, "'mirror'");
  expect_refusal("ReduceSum", {m.ints({1})}, {{"axes", Shape{2}}}, "both");
  expect_refusal("Split", {}, {{"num_outputs", 2}}, "num_outputs");
  expect_refusal("Concat", {x}, {}, "'axis' is missing");
  expect_refusal("QuantizeLinear", {m.number(1), m.number(0, s8)}, {{"output_dtype", 2}},
                 "output_dtype");
  expect_refusal("MaxPool", {},
                 {{"kernel_shape", Shape{1, 1}},
                  {"auto_pad", std::string("VALID")},
                  {"pads", Shape{1, 1, 1, 1}}},
                 "contradict");
}

TEST(Errors, NameAFirstInputThatIsLeftOut) {
  for (const std::string op : {"QuantizeLinear", "DequantizeLinear", "Add", "Resize"}) {
    Model m;
    const Name y = m.op(op, {"", m.number(1)});
    EXPECT_TRUE(refuses(m, y, "(" + op + "): input 0 is missing"));
  }
}

TEST(Errors, ComeFromTheShapeOfScalesBeforeTheirValues) {
  Model m;
  const Name scales = m.op("Expand", {m.number(-1), m.ints({7})});
  const Name y = m.op("QuantizeLinear", {m.random_activation({1, 4, 2, 2}), scales});
  EXPECT_TRUE(refuses(m, y, "the scale has the shape [7]"));
}

TEST(Errors, NameTheOperatorInTheFile) {
  Model m;
  EXPECT_TRUE(refuses(m, qlinear(m, "QLinearConv", {{"group", 2}}), "(QLinearConv): the weights"));
  EXPECT_TRUE(refuses(m, qlinear(m, "QLinearMatMul", {}), "(QLinearMatMul): the shapes"));
  EXPECT_TRUE(refuses(m, qlinear(m, "com.microsoft.QLinearMul", {}, -1),
                      "(com.microsoft.QLinearMul): the scale is -1"));
  const Name y = qlinear(m, "QLinearConv", {});
  m.nodes.back().inputs[4] = "";
  EXPECT_TRUE(refuses(m, y, "(QLinearConv): input 4 is missing"));
}

}  // namespace
}  // namespace runner::test
