#include "model.hpp"

#include <gtest/gtest.h>
#include <onnx/onnx-ml.pb.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <random>

#include "load/load.hpp"
#include "plan/plan.hpp"
#include "rewrite/rewrite.hpp"

namespace runner::test {
namespace {

void fill(onnx::TensorProto& proto, const Model::Stored& stored) {
  proto.set_name(stored.name);
  proto.set_data_type(stored.onnx_type != 0 ? stored.onnx_type
                                            : static_cast<int>(stored.data.type));
  for (const Index length : stored.declared) proto.add_dims(length);
  if (stored.external.empty()) return proto.set_raw_data(to_bytes(stored.data));
  proto.set_data_location(onnx::TensorProto::EXTERNAL);
  for (const auto& [key, value] : stored.external) {
    auto& entry = *proto.add_external_data();
    entry.set_key(key);
    entry.set_value(value);
  }
}

void fill(onnx::NodeProto& proto, const Model::Operation& node) {
  const std::size_t dot = node.op.rfind('.');
  if (dot != std::string::npos) proto.set_domain(node.op.substr(0, dot));
  proto.set_op_type(node.op.substr(dot + 1));
  for (const Name& name : node.inputs) proto.add_input(name);
  for (const Name& name : node.outputs) proto.add_output(name);
  for (const auto& [key, value] : node.attributes) {
    auto& attribute = *proto.add_attribute();
    attribute.set_name(key);
    if (const auto* number = std::get_if<int>(&value)) attribute.set_i(*number);
    if (const auto* number = std::get_if<float>(&value)) attribute.set_f(*number);
    if (const auto* words = std::get_if<std::string>(&value)) attribute.set_s(*words);
    if (const auto* list = std::get_if<Shape>(&value))
      attribute.mutable_ints()->Add(list->begin(), list->end());
  }
}

// tests/fuzz/run takes its seeds from here. The random graphs are too many to keep them all.
void keep_if_asked(const std::string& name, const std::string& bytes) {
  static const char* const folder = std::getenv("QK_KEEP_TEST_FILES");
  if (folder == nullptr) return;
  const std::size_t hash = std::hash<std::string>{}(bytes);
  const std::string suite = testing::UnitTest::GetInstance()->current_test_suite()->name();
  if (suite == "Differential" && hash % 32 != 0) return;
  std::ofstream(join(folder, "/", hash, "-", name), std::ios::binary) << bytes;
}

}  // namespace

Tensor tensor(const Numbers& values, const Shape& shape, DType type) {
  return converted(from_vector(values, shape), type);
}

Tensor random_integers(const Shape& shape, int low, int high, DType type, unsigned seed) {
  std::mt19937 generator(seed);
  Numbers values(product(shape));
  for (double& value : values) value = low + static_cast<int>(generator() % (high - low + 1));
  return tensor(values, shape, type);
}

Name Model::input(const Tensor& data) {
  return inputs.emplace_back(Stored{join("input", inputs.size()), data, data.shape}).name;
}

Name Model::constant(const Tensor& data) {
  return constants.emplace_back(Stored{join("constant", constants.size()), data, data.shape}).name;
}

Name Model::op(const std::string& name, const Names& operands, const Attributes& attributes) {
  return nodes.emplace_back(Operation{name, operands, {join("value", nodes.size())}, attributes})
      .outputs[0];
}

Names Model::with(const Name& x, const Params& params) {
  const Shape shape = params.scale.size() > 1 ? Shape{count(params.scale)} : Shape{};
  return {x, constant(tensor(params.scale, shape)),
          constant(tensor(Numbers(params.scale.size(), params.zero_point), shape, params.type))};
}

Name Model::q(const Name& x, const Params& params) {
  return op("QuantizeLinear", with(x, params), {{"axis", params.axis}});
}

Name Model::dq(const Name& x, const Params& params) {
  return op("DequantizeLinear", with(x, params), {{"axis", params.axis}});
}

Name Model::activation(const Numbers& codes, const Shape& shape, const Params& params) {
  return dq(input(tensor(codes, shape, params.type)), params);
}

Name Model::weights(const Numbers& codes, const Shape& shape, const Params& params) {
  return dq(constant(tensor(codes, shape, params.type)), params);
}

Name Model::random_activation(const Shape& shape, const Params& params) {
  const int low = lowest_code(params.type);
  return dq(input(random_integers(shape, low, low + 255, params.type, nodes.size())), params);
}

Name Model::random_weights(const Shape& shape, const Params& params) {
  const int zero = params.zero_point;
  return dq(constant(random_integers(shape, zero - 7, zero + 7, params.type, nodes.size())),
            params);
}

std::string Model::bytes() const {
  onnx::ModelProto model;
  model.add_opset_import()->set_version(opset);
  model.add_opset_import()->set_domain("never.used");
  onnx::GraphProto& graph = *model.mutable_graph();
  for (const Operation& node : nodes) fill(*graph.add_node(), node);
  for (const Stored& stored : constants) fill(*graph.add_initializer(), stored);
  for (const Stored& stored : inputs) {
    graph.add_input()->set_name(stored.name);
    auto& type = *graph.mutable_input()->rbegin()->mutable_type()->mutable_tensor_type();
    type.set_elem_type(static_cast<int>(stored.data.type));
    for (const Index length : stored.declared) {
      auto& dim = *type.mutable_shape()->add_dim();
      length == -2 ? dim.set_dim_param("n") : dim.set_dim_value(length);
    }
  }
  for (const Name& name : outputs) graph.add_output()->set_name(name);  // All are untyped.
  return model.SerializeAsString();
}

std::string tensor_proto_bytes(const Tensor& data) {
  onnx::TensorProto proto;
  fill(proto, {"", data, data.shape});
  return proto.SerializeAsString();
}

Outcome run_file(const std::string& path, const std::vector<Tensor>& inputs, Meaning meaning,
                 qk::Rounding rounding, bool dynamic_rows) {
  LoadLog log;
  Graph graph = load_model(path, log);
  for (Index i = 0; i < count(graph.inputs); ++i) graph.inputs[i].data = inputs.at(i);
  resolve(graph);
  graph.rounding = rounding;
  graph.dynamic_rows = dynamic_rows;
  if (meaning == Meaning::rewritten) rewrite(graph);
  const Plan plan = make_plan(std::move(graph), {{}, true});
  // Twice, so that a step that spoils an input or counts on fresh memory shows.
  execute(plan);
  execute(plan);
  Outcome outcome;
  for (const Tensor& output : plan.outputs)
    outcome.outputs.push_back(converted(output, output.type));
  for (const Step& step : plan.steps) {
    outcome.steps += (outcome.steps.empty() ? "" : " ") + step.op;
    if (step.kind == StepKind::floating) ++outcome.float_steps;
  }
  for (const std::string& line : plan.explanation) outcome.explanation += line + "\n";
  outcome.arena_size = plan.arena_size;
  return outcome;
}

Outcome run(Model& model, const Names& outputs, Meaning meaning) {
  model.outputs = outputs;
  std::vector<Tensor> inputs(model.inputs.size());
  for (Index i = 0; i < count(inputs); ++i) inputs[i] = model.inputs[i].data;
  const Folder folder;
  return run_file(folder.write("model.onnx", model.bytes()), inputs, meaning, model.rounding,
                  model.dynamic_rows);
}

Outcome run_exact(Model& model, const Names& outputs) {
  const Outcome plain = run(model, outputs, Meaning::plain);
  Outcome rewritten = run(model, outputs);
  for (Index i = 0; i < count(outputs); ++i) {
    EXPECT_EQ(rewritten.outputs[i].type, plain.outputs[i].type);
    EXPECT_EQ(rewritten.outputs[i].shape, plain.outputs[i].shape);
    EXPECT_EQ(rewritten.values(i), plain.values(i)) << "output " << i << " of\n"
                                                    << rewritten.explanation;
  }
  return rewritten;
}

testing::AssertionResult refuses(Model& model, const Name& output, const std::string& words) {
  try {
    run(model, {output});
  } catch (const Error& error) {
    return testing::AssertionResult(error.message.find(words) != std::string::npos)
           << error.message;
  }
  return testing::AssertionFailure() << "it ran";
}

Folder::Folder() : path_(join(testing::TempDir(), "qk caf\xC3\xA9 ", std::random_device{}())) {
  std::filesystem::create_directories(path_);
}

Folder::~Folder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::string Folder::write(const std::string& name, const std::string& bytes) const {
  std::ofstream(*this / name, std::ios::binary) << bytes;
  keep_if_asked(name, bytes);
  return *this / name;
}

}  // namespace runner::test
