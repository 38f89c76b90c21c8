// Turns an ONNX file into a Graph. The protobuf is gone when load_model returns.
#include <climits>
#include <set>
#include <unordered_map>

#include "load/file.hpp"
#include "load/tensor_proto.hpp"
#include "rewrite/rewrite.hpp"

namespace runner {
namespace {

// Those of ONNX 1.24.
constexpr Index newest_opset = 29;
constexpr Index newest_ir_version = 14;

bool is_default(const std::string& domain) { return domain.empty() || domain == "ai.onnx"; }

std::string op_name(const onnx::NodeProto& node) {
  const std::string& op = node.op_type();
  const bool same_as_default = node.domain() == "com.microsoft" &&
                               (op == "QuantizeLinear" || op == "DequantizeLinear" || op == "Gelu");
  return is_default(node.domain()) || same_as_default ? op : node.domain() + "." + op;
}

const std::string& node_name(const onnx::NodeProto& node) {
  return node.name().empty() && node.output_size() > 0 ? node.output(0) : node.name();
}

void refuse_unsupported_operators(const onnx::GraphProto& graph) {
  std::set<std::string> seen;
  std::string list;
  for (const onnx::NodeProto& node : graph.node()) {
    const std::string op = op_name(node);
    if (!seen.insert(op).second || is_supported(op)) continue;
    const bool control_flow = op == "If" || op == "Loop" || op == "Scan";
    append(list,
           join(op, " (", control_flow ? "control flow, " : "", "node '", node_name(node), "')"));
  }
  require(list.empty(), "unsupported operators: ", list);
}

std::optional<std::vector<Dimension>> dimensions_of(const onnx::ValueInfoProto& proto) {
  if (!proto.type().tensor_type().has_shape()) return {};
  std::vector<Dimension> dimensions;
  for (const auto& dim : proto.type().tensor_type().shape().dim())
    dimensions.push_back({dim.has_dim_value() ? dim.dim_value() : -1, dim.dim_param()});
  return dimensions;
}

void note_if_newer(const LoadLog& log, const char* what, Index version, Index newest) {
  if (version <= newest || log.notes == nullptr) return;
  *log.notes << join("note: the model has ", what, " ", version, ", newer than the ", newest,
                     " that qk-run knows, so its meaning may have changed\n");
}

class Importer {
 public:
  Importer(std::string path, Index opset, LoadLog& log)
      : path_(std::move(path)), opset_(opset), log_(log) {}

  Graph import(onnx::GraphProto& proto) {
    require(proto.sparse_initializer().empty(), "sparse initializers are not supported");
    for (onnx::TensorProto& tensor : *proto.mutable_initializer()) {
      within("tensor '" + tensor.name() + "'",
             [&] { define(graph_.add_constant(tensor.name(), take_tensor(tensor, path_, log_))); });
    }
    for (const onnx::ValueInfoProto& input : proto.input()) {
      if (values_.count(input.name()) == 0) {
        within("input '" + input.name() + "'", [&] { add_input(input); });
      } else if (Value* value = find(input.name()); value->constant) {
        log_.optional_inputs.emplace_back(count(graph_.inputs),
                                          Input{value, value->type, dimensions_of(input), {}});
      }
    }
    // All outputs come first, so that the nodes may be in any order.
    for (const onnx::NodeProto& node : proto.node()) {
      for (const std::string& name : node.output()) {
        if (!name.empty()) define(graph_.add_value(name));
      }
    }
    for (onnx::NodeProto& node : *proto.mutable_node()) add_node(node);
    for (const onnx::ValueInfoProto& output : proto.output()) {
      graph_.outputs.push_back({output.name(), find(output.name())});
    }
    require(!graph_.outputs.empty(), "the graph has no outputs");
    graph_.tidy();
    return std::move(graph_);
  }

 private:
  Value* define(Value* value) {
    require(values_.emplace(value->name, value).second, "'", value->name, "' is defined twice");
    return value;
  }

  Value* find(const std::string& name) {
    const auto found = values_.find(name);
    require(found != values_.end(), "tensor '", name, "' is used, but nothing defines it");
    return found->second;
  }

  void add_input(const onnx::ValueInfoProto& proto) {
    require(proto.type().has_tensor_type() || proto.type().value_case() == 0, "it is not a tensor");
    const auto& declared = proto.type().tensor_type();
    Input input{define(graph_.add_value(proto.name())), {}, dimensions_of(proto), {}};
    if (declared.elem_type() != 0) input.type = dtype_from_onnx(declared.elem_type());
    graph_.inputs.push_back(std::move(input));
  }

  Attribute take_attribute(onnx::AttributeProto& proto) {
    using Proto = onnx::AttributeProto;
    Attribute attribute{{proto.ints().begin(), proto.ints().end()},
                        {proto.floats().begin(), proto.floats().end()},
                        proto.s(),
                        proto.has_t() ? take_tensor(*proto.mutable_t(), path_, log_) : Tensor{}};
    // Some writers leave out a value of zero.
    if (proto.has_i() || proto.type() == Proto::INT) attribute.ints = {proto.i()};
    if (proto.has_f() || proto.type() == Proto::FLOAT) attribute.floats = {proto.f()};
    // No operator takes the other types. As words, they are refused wherever they are checked.
    const auto type = proto.has_g()             ? Proto::GRAPH
                      : proto.strings().empty() ? proto.type()
                                                : Proto::STRINGS;
    const bool blank = type == Proto::STRING ? proto.s().empty() && proto.name() != "auto_pad"
                                             : type == Proto::TENSOR && !proto.has_t();
    if (blank || type == Proto::GRAPH || type >= Proto::STRINGS)
      return {
          {}, {}, (blank ? "an empty " : "a value of type ") + Proto::AttributeType_Name(type), {}};
    return attribute;
  }

  void add_node(onnx::NodeProto& proto) {
    Node node;
    node.op = op_name(proto);
    node.name = node_name(proto);
    node.opset = opset_;
    within(node.label(), [&] {
      for (const auto& name : proto.input())
        node.inputs.push_back(name.empty() ? nullptr : find(name));
      for (const auto& name : proto.output()) {
        node.outputs.push_back(name.empty() ? graph_.add_value("") : find(name));
      }
      for (auto& each : *proto.mutable_attribute())
        node.attributes[each.name()] = take_attribute(each);
      require(
          !node.has("broadcast") || !node.has("axis"),
          "broadcasting along an axis ended with opset 6: convert the model to opset 10 or later");
    });
    graph_.add_node(std::move(node));
  }

  std::string path_;
  Index opset_;
  LoadLog& log_;
  Graph graph_;
  std::unordered_map<std::string, Value*> values_;
};

}  // namespace

Graph load_model(const std::string& path, LoadLog& log) {
  return within(path, [&] {
    File file(path, log);
    require(file.size < INT_MAX, "the size limit of a model file is 2 GiB: use external data");
    require(!file.starts_with("\x93NUMPY"), "this is a .npy file: the model comes first");
    onnx::ModelProto model;
    require(model.ParseFromIstream(&file.stream.seekg(0)),
            "cannot parse it: it is not ONNX, is truncated, or nests more than 100 levels deep");
    require(model.has_graph(), "there is no graph in it: it is not an ONNX model, or is truncated");
    Index opset = model.opset_import().empty() ? 0 : 13;  // A model may import only other domains.
    for (const auto& import : model.opset_import()) {
      if (is_default(import.domain())) opset = import.version();
    }
    note_if_newer(log, "opset", opset, newest_opset);
    note_if_newer(log, "IR version", model.ir_version(), newest_ir_version);
    refuse_unsupported_operators(model.graph());
    require(opset > 0, "it imports no opset: it is malformed or truncated");
    return Importer(path, opset, log).import(*model.mutable_graph());
  });
}

}  // namespace runner
