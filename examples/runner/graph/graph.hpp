// The graph is whatever its outputs reach through `Value::producer`. So a rewrite only re-points
// inputs and producers, and `tidy` then finds the live nodes, their order and the use counts.
#pragma once

#include <map>

#include "base/error.hpp"
#include "base/tensor.hpp"
#include "graph/fusion.hpp"

namespace runner {

struct Node;

inline constexpr const char* matmul_nbits = "com.microsoft.MatMulNBits";
inline constexpr const char* gather_blocks = "com.microsoft.GatherBlockQuantized";

enum class Layout { any, packed, channels_last };

struct Value {
  std::string name;
  DType type = DType::f32;
  Shape shape;
  Tensor constant;               // Null unless the value is known before the run.
  Node* producer = nullptr;      // Null for constants and the graph's inputs.
  Value* replacement = nullptr;  // Set by a rewrite: all readers are to use that value.
  Index uses = 1;                // By nodes and as a graph output, as of the last `tidy`.
  Layout wanted = Layout::any;   // By its readers, as a hint to its producer.

  [[nodiscard]] Index rank() const { return count(shape); }
  [[nodiscard]] Index size() const { return product(shape); }
};

struct Attribute {
  Shape ints;
  Floats floats;
  std::string text;
  Tensor tensor;
};

struct Node {
  std::string op;  // Outside the default domain: "domain.Name".
  std::string name;
  std::string file_op;  // What the file calls the node that this one was made from.
  Index opset = 0;
  std::vector<Value*> inputs;  // Null where an optional input is left out.
  std::vector<Value*> outputs;
  std::map<std::string, Attribute> attributes;

  Kernel kernel = Kernel::onnx;
  Fusion fusion;
  std::string absorbed;   // The operators that were fused into this one.
  Index visit = 0;        // For `tidy`.
  std::string why_float;  // Set by a rewrite that looked at the node and had to leave it.
  std::string rounding_note;
  std::map<std::string, Value*> parts;  // Of the spelled-out form that this node has replaced.

  template <class... Names>
  [[nodiscard]] bool is(Names... ops) const {  // One of these, and not rewritten.
    return kernel == Kernel::onnx && ((op == ops) || ...);
  }
  template <class... Kernels>
  [[nodiscard]] bool runs(const Kernels&... kernels) const {
    return ((kernel == kernels) || ...);
  }
  [[nodiscard]] bool has_weights() const {
    return runs(Kernel::dense, Kernel::conv, Kernel::conv_transpose);
  }
  // Whether it ends in the library's output stage.
  [[nodiscard]] bool is_layer() const { return has_weights() || runs(Kernel::channelwise); }
  [[nodiscard]] bool is_norm() const { return runs(Kernel::layer_norm, Kernel::rms_norm); }
  [[nodiscard]] bool sums_integers() const { return op == "MatMulInteger" || op == "ConvInteger"; }
  [[nodiscard]] bool reads_blocks() const { return op == matmul_nbits || op == gather_blocks; }
  [[nodiscard]] bool is_from_qlinear() const { return file_op.rfind("QLinear", 0) == 0; }
  [[nodiscard]] Value* input(Index i) const { return i < count(inputs) ? inputs[i] : nullptr; }
  [[nodiscard]] Value* output() const { return outputs[0]; }
  [[nodiscard]] Node* part(const char* key) const {
    return parts.count(key) ? parts.at(key)->producer : nullptr;
  }
  [[nodiscard]] std::string label() const {
    return "node '" + name + "' (" + (file_op.empty() ? op : file_op) + ")";
  }

  [[nodiscard]] bool has(const char* key) const { return attributes.count(key) != 0; }
  [[nodiscard]] Index get_int(const char* key, Index fallback = 0) const {
    return has(key) ? attributes.at(key).ints.at(0) : fallback;
  }
  [[nodiscard]] bool is_set(const char* flag) const { return get_int(flag) != 0; }
  [[nodiscard]] float get_float(const char* key, float fallback) const {
    return has(key) ? attributes.at(key).floats.at(0) : fallback;
  }
  [[nodiscard]] std::string get_text(const char* key, const char* fallback) const {
    return has(key) ? attributes.at(key).text : fallback;
  }
  [[nodiscard]] Shape get_ints(const char* key, const Shape& fallback = {}) const {
    return has(key) ? attributes.at(key).ints : fallback;
  }
  // A list that older opsets give as an attribute, and newer ones as a constant input.
  [[nodiscard]] Shape get_list(const char* key, Index input_index,
                               const Shape& fallback = {}) const;

  void set_input(Index i, Value* value) {
    if (i >= count(inputs)) inputs.resize(i + 1);
    inputs[i] = value;
  }
  void set_output(Value* value) {
    outputs = {value};
    value->producer = this;
  }
};

struct Dimension {
  Index length;  // Negative if any will do.
  std::string symbol;
};

struct Input {
  Value* value;
  std::optional<DType> type;
  std::optional<std::vector<Dimension>> dimensions;
  Tensor data;  // Must be set before the graph is resolved.
};

struct Output {
  std::string name;
  Value* value;
};

class Graph {
 public:
  std::vector<Input> inputs;
  std::vector<Output> outputs;
  std::vector<Node*> order;  // Live nodes, each after its producers, as of the last `tidy`.
  qk::Rounding rounding = qk::Rounding::ort;
  bool dynamic_rows = false, int8_activations = false;
  Index folded_bytes = 0;  // Of the constants that were computed, not read from the file.
  static constexpr Index memory_limit = Index{16} << 30;

  Value* add_value(std::string name, DType type = DType::f32, Shape shape = {});
  Value* add_constant(std::string name, Tensor tensor) {
    Value* value = add_value(std::move(name), tensor.type, tensor.shape);
    value->constant = std::move(tensor);
    return value;
  }
  Value* add_number(double value, DType type = DType::f32) {
    return add_constant(text(value), scalar(value, type));
  }
  // `origin` lends its label and opset. The node becomes the producer of `output`.
  Node& add_node(const Node& origin, std::string op, std::vector<Value*> operands, Value* output);
  Node& add_node(Node node);

  // Also frees unused constants, and refuses cycles. Takes linear time, and does not recurse.
  void tidy();

  // One pass: calls rule(node) on each node in order, and tidies.
  template <class Rule>
  void sweep(const Rule& rule) {
    for (Node* node : order) {
      for (Value*& input : node->inputs) follow_replacements(input);
      within(node->label(), [&] { rule(*node); });
    }
    tidy();
  }

 private:
  static void follow_replacements(Value*& value) {
    while (value != nullptr && value->replacement != nullptr) value = value->replacement;
  }

  // Held by pointer, so that addresses survive a move of the graph.
  std::vector<std::unique_ptr<Value>> values_;
  std::vector<std::unique_ptr<Node>> nodes_;
  Index visits_ = 0;
};

}  // namespace runner
