// Changes a model as a graph. Nearly every change of its bytes would only fail to parse.
#include <onnx/onnx-ml.pb.h>

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <random>
#include <string>
#include <vector>

extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t most);

namespace {

using Proto = onnx::TensorProto;

class Mutator {
 public:
  Mutator(onnx::ModelProto& model, unsigned seed)
      : model_(model), graph_(*model.mutable_graph()), generator_(seed) {
    if (graph_.node().empty()) graph_.add_node()->set_op_type("Identity");
  }

  bool one_in(int n) { return below(n) == 0; }

  void mutate() {
    using Change = void (Mutator::*)();
    const Change change = pick<Change>(
        {&Mutator::change_operands, &Mutator::change_outputs, &Mutator::change_attribute,
         &Mutator::change_attribute, &Mutator::change_constant, &Mutator::change_constant,
         &Mutator::change_input, &Mutator::replace_length, &Mutator::swap_input_and_constant,
         &Mutator::insert_quantizers, &Mutator::bypass_node});
    (this->*change)();
    if (one_in(30)) model_.mutable_opset_import()->Add()->set_version(7 + below(17));
  }

  // Takes an operator, an attribute, or a node with its constants.
  void borrow_from(const onnx::GraphProto& other) {
    if (other.node().empty()) return;
    onnx::NodeProto guest = other.node(below(other.node_size()));
    onnx::NodeProto& host = any_node();
    if (one_in(4)) {
      host.set_op_type(guest.op_type());
      host.set_domain(guest.domain());
    } else if (one_in(3) && !guest.attribute().empty()) {
      *host.add_attribute() = guest.attribute(below(guest.attribute_size()));
    } else if (!host.output().empty() && !guest.output().empty()) {
      const std::string source = fresh_name();
      for (std::string& name : *guest.mutable_input()) {
        const auto found = std::find_if(other.initializer().begin(), other.initializer().end(),
                                        [&](const Proto& each) { return each.name() == name; });
        if (found != other.initializer().end()) {
          name = add_constant(*found);
        } else if (!name.empty()) {
          name = one_in(5) ? any_name() : source;
        }
      }
      for (std::string& name : *guest.mutable_output()) name = fresh_name();
      guest.set_output(0, host.output(0));
      host.set_output(0, source);
      *graph_.add_node() = guest;
    }
  }

 private:
  int below(int bound) { return static_cast<int>(generator_() % static_cast<unsigned>(bound)); }

  template <class T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[below(static_cast<int>(choices.size()))];
  }

  std::int64_t length() { return pick({0, 1, 1, 2, 3, 4, below(10), below(70)}); }

  std::int64_t integer() {
    if (!one_in(4)) return below(9) - 3;
    const std::int64_t power = std::int64_t{1} << pick({7, 8, 16, 24, 29, 30, 31, 32, 62});
    return pick<std::int64_t>({power - 1, power, power + 1, -power, INT64_MAX, INT64_MIN});
  }

  float real() {
    if (one_in(2)) return static_cast<float>(below(33) - 8) / 8;
    return pick({-0.0F, NAN, INFINITY, -INFINITY, FLT_MAX, -FLT_MAX, FLT_MIN, 1e-42F, 1e-20F, 1e20F,
                 1e-7F, 3e9F});
  }

  int element_type() {
    return pick({Proto::FLOAT, Proto::UINT8, Proto::INT8, Proto::INT32, Proto::INT64, Proto::BOOL,
                 Proto::DOUBLE});
  }

  template <class T>
  static std::string bytes_of(T value) {
    return {reinterpret_cast<const char*>(&value), sizeof value};
  }

  std::string element(int type) {
    if (type == Proto::FLOAT) return bytes_of(real());
    if (type == Proto::DOUBLE) return bytes_of<double>(real());
    if (type == Proto::INT64) return bytes_of(integer());
    if (type == Proto::INT32) return bytes_of(static_cast<std::int32_t>(integer()));
    return bytes_of(static_cast<char>(integer()));
  }

  std::string fresh_name() { return std::to_string(below(1000000)); }
  onnx::NodeProto& any_node() { return *graph_.mutable_node(below(graph_.node_size())); }

  std::string any_name() {
    std::vector<std::string> names{""};
    for (const auto& input : graph_.input()) names.push_back(input.name());
    for (const auto& tensor : graph_.initializer()) names.push_back(tensor.name());
    for (const auto& node : graph_.node())
      names.insert(names.end(), node.output().begin(), node.output().end());
    return names[below(static_cast<int>(names.size()))];
  }

  std::string add_constant(Proto tensor) {
    tensor.set_name(fresh_name());
    return (*graph_.add_initializer() = tensor).name();
  }

  // Gives the tensor as much data as its shape needs, if that is little, by repeating what it has.
  void refill(Proto& tensor) {
    constexpr double most_elements = 2048;
    double elements = 1;
    for (const std::int64_t each : tensor.dims()) elements *= static_cast<double>(each);
    if (!(elements >= 0 && elements <= most_elements)) return;
    const std::size_t size =
        static_cast<std::size_t>(elements) * element(tensor.data_type()).size();
    std::string& bytes = *tensor.mutable_raw_data();
    while (bytes.size() < size) bytes += bytes.size() < 3 ? element(tensor.data_type()) : bytes;
    bytes.resize(size);
  }

  Proto new_tensor(int type, int rank) {
    Proto tensor;
    tensor.set_data_type(type);
    for (int axis = 0; axis < rank; ++axis) tensor.add_dims(length());
    refill(tensor);
    return tensor;
  }

  // Adds, removes or replaces one item.
  template <class List, class Item>
  void change_list(List& list, Item item) {
    if (list.empty() || one_in(4)) {
      *list.Add() = std::move(item);
      if (one_in(2)) list.SwapElements(below(list.size()), list.size() - 1);
    } else if (one_in(4)) {
      list.erase(list.begin() + below(list.size()));
    } else {
      *list.Mutable(below(list.size())) = std::move(item);
    }
  }

  void change_operands() {
    auto& operands = *any_node().mutable_input();
    if (operands.size() > 1 && one_in(4)) return operands.SwapElements(0, 1);
    change_list(operands,
                one_in(3) ? add_constant(new_tensor(element_type(), below(3))) : any_name());
  }

  void change_outputs() {
    if (one_in(3)) return change_list(*any_node().mutable_output(), one_in(4) ? "" : fresh_name());
    onnx::ValueInfoProto output;
    output.set_name(any_name());
    change_list(*graph_.mutable_output(), output);
  }

  void change_attribute() {
    onnx::NodeProto* node = &any_node();
    for (int tries = 0; tries < 4 && node->attribute().empty(); ++tries) node = &any_node();
    if (node->attribute().empty()) return;
    auto& attributes = *node->mutable_attribute();
    const int index = below(attributes.size());
    onnx::AttributeProto& attribute = attributes[index];
    if (one_in(8)) return attributes.DeleteSubrange(index, 1);
    if (attribute.has_t()) return change_tensor(*attribute.mutable_t());
    if (attribute.has_i()) return attribute.set_i(integer());
    if (attribute.has_f()) return attribute.set_f(real());
    if (!attribute.has_s()) return change_list(*attribute.mutable_ints(), integer());
    attribute.set_s(pick({"SAME_UPPER", "SAME_LOWER", "VALID", "edge", "wrap", "reflect", "nearest",
                          "linear", "cubic", "tf_crop_and_resize", "align_corners", "asymmetric",
                          "half_pixel_symmetric", "not_larger", "not_smaller", "ceil"}));
  }

  void change_tensor(Proto& tensor) {
    if (one_in(3)) {
      change_list(*tensor.mutable_dims(), one_in(8) ? integer() : length());
    } else if (one_in(5)) {
      tensor.set_data_type(element_type());
    } else if (const std::string value = element(tensor.data_type());
               tensor.raw_data().size() >= value.size()) {
      const std::size_t at = below(static_cast<int>(tensor.raw_data().size() / value.size()));
      tensor.mutable_raw_data()->replace(at * value.size(), value.size(), value);
    }
    refill(tensor);
  }

  void change_constant() {
    if (graph_.initializer().empty()) return;
    change_tensor(*graph_.mutable_initializer(below(graph_.initializer_size())));
  }

  void change_input() {
    if (graph_.input().empty()) return;
    auto& type =
        *graph_.mutable_input(below(graph_.input_size()))->mutable_type()->mutable_tensor_type();
    if (one_in(4)) return type.set_elem_type(element_type());
    onnx::TensorShapeProto::Dimension dimension;
    dimension.set_dim_value(one_in(8) ? integer() : length());
    change_list(*type.mutable_shape()->mutable_dim(), dimension);
  }

  // Everywhere at once, so that shapes which matched still do.
  void replace_length() {
    const std::int64_t from = 1 + below(8);
    const std::int64_t to = length();
    for (Proto& tensor : *graph_.mutable_initializer()) {
      if (std::count(tensor.dims().begin(), tensor.dims().end(), from) == 0) continue;
      std::replace(tensor.mutable_dims()->begin(), tensor.mutable_dims()->end(), from, to);
      refill(tensor);
    }
    for (auto& input : *graph_.mutable_input()) {
      for (auto& each :
           *input.mutable_type()->mutable_tensor_type()->mutable_shape()->mutable_dim()) {
        if (each.dim_value() == from) each.set_dim_value(to);
      }
    }
  }

  // An initializer hides the input of the same name.
  void swap_input_and_constant() {
    if (one_in(2) && !graph_.input().empty()) {
      const auto& input = graph_.input(below(graph_.input_size()));
      Proto& tensor = *graph_.add_initializer();
      tensor.set_name(input.name());
      tensor.set_data_type(input.type().tensor_type().elem_type());
      for (const auto& each : input.type().tensor_type().shape().dim())
        tensor.add_dims(each.dim_value());
      refill(tensor);
    } else if (!graph_.initializer().empty()) {
      const int index = below(graph_.initializer_size());
      const Proto& tensor = graph_.initializer(index);
      auto& input = *graph_.add_input();
      input.set_name(tensor.name());
      auto& type = *input.mutable_type()->mutable_tensor_type();
      type.set_elem_type(tensor.data_type());
      for (const std::int64_t each : tensor.dims())
        type.mutable_shape()->add_dim()->set_dim_value(each);
      graph_.mutable_initializer()->DeleteSubrange(index, 1);
    }
  }

  // Q -> DQ on all sides of a node, or on some, which is what sets the rewrites going.
  void insert_quantizers() {
    onnx::NodeProto& node = any_node();
    for (int i = 0; i < std::min(node.input_size(), 2); ++i) {
      if (i > 0 ? one_in(2) : one_in(6)) continue;
      const std::string real = fresh_name();
      add_quantizers(node.input(i), real);
      node.set_input(i, real);
    }
    if (node.output().empty() || one_in(6)) return;
    const std::string real = fresh_name();
    add_quantizers(real, node.output(0));
    node.set_output(0, real);
  }

  void add_quantizers(const std::string& from, const std::string& to) {
    Proto scale = new_tensor(Proto::FLOAT, 0);
    scale.set_raw_data(bytes_of(pick({0.03F, 0.25F, 1.0F})));
    const std::string parameters[] = {
        add_constant(scale), add_constant(new_tensor(pick({Proto::UINT8, Proto::INT8}), 0))};
    const auto add = [&](const char* op, const std::string& x, const std::string& y) {
      onnx::NodeProto& node = *graph_.add_node();
      node.set_op_type(op);
      for (const std::string& name : {x, parameters[0], parameters[1]}) node.add_input(name);
      node.add_output(y);
    };
    const std::string codes = fresh_name();
    add("QuantizeLinear", from, codes);
    add("DequantizeLinear", codes, to);
  }

  void bypass_node() {
    const int index = below(graph_.node_size());
    const onnx::NodeProto gone = graph_.node(index);
    if (graph_.node_size() == 1 || gone.input().empty() || gone.output().empty()) return;
    graph_.mutable_node()->DeleteSubrange(index, 1);
    for (onnx::NodeProto& node : *graph_.mutable_node()) {
      std::replace(node.mutable_input()->begin(), node.mutable_input()->end(), gone.output(0),
                   gone.input(0));
    }
    for (auto& output : *graph_.mutable_output()) {
      if (output.name() == gone.output(0)) output.set_name(gone.input(0));
    }
  }

  onnx::ModelProto& model_;
  onnx::GraphProto& graph_;
  std::minstd_rand generator_;
};

bool parse(onnx::ModelProto& model, const std::uint8_t* data, std::size_t size) {
  return model.ParseFromArray(data, static_cast<int>(size));
}

// Returns the size, or 0 if the model does not fit.
std::size_t save(const onnx::ModelProto& model, std::uint8_t* data, std::size_t most) {
  return model.SerializeToArray(data, static_cast<int>(most)) ? model.ByteSizeLong() : 0;
}

}  // namespace

extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size,
                                               std::size_t most, unsigned seed) {
  onnx::ModelProto model;
  if (seed % 10 == 0 || !parse(model, data, size)) return LLVMFuzzerMutate(data, size, most);
  Mutator mutator(model, seed);
  do {
    mutator.mutate();
  } while (mutator.one_in(4));
  return save(model, data, most);
}

extern "C" std::size_t LLVMFuzzerCustomCrossOver(const std::uint8_t* data, std::size_t size,
                                                 const std::uint8_t* other_data,
                                                 std::size_t other_size, std::uint8_t* result,
                                                 std::size_t most, unsigned seed) {
  onnx::ModelProto model;
  onnx::ModelProto other;
  if (!parse(model, data, size) || !parse(other, other_data, other_size)) return 0;
  Mutator(model, seed).borrow_from(other.graph());
  return save(model, result, most);
}
