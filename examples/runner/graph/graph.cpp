#include "graph/graph.hpp"

namespace runner {

const Kernel Kernel::onnx("", StepKind::floating, nullptr);

Shape Node::get_list(const char* key, Index input_index, const Shape& fallback) const {
  const Value* list = input(input_index);
  if (list == nullptr) return get_ints(key, fallback);
  require(list->constant && !is_float(list->type), key, " must be constant integers");
  require(list->size() <= std::max(count(outputs), 2 * max_rank), key, " has too many values");
  return to_vector<Index>(list->constant);
}

Value* Graph::add_value(std::string name, DType type, Shape shape) {
  Value& value = *values_.emplace_back(std::make_unique<Value>());
  value.name = std::move(name);
  value.type = type;
  value.shape = std::move(shape);
  return &value;
}

Node& Graph::add_node(const Node& origin, std::string op, std::vector<Value*> operands,
                      Value* output) {
  Node& node = add_node({});
  node.op = std::move(op);
  node.name = origin.name;
  node.file_op = origin.file_op;
  node.opset = origin.opset;
  node.inputs = std::move(operands);
  node.set_output(output);
  return node;
}

Node& Graph::add_node(Node node) {
  Node& added = *nodes_.emplace_back(std::make_unique<Node>(std::move(node)));
  if (added.file_op.empty()) added.file_op = added.op;
  for (Value* output : added.outputs) output->producer = &added;
  return added;
}

void Graph::tidy() {
  for (const auto& value : values_) value->uses = 0;
  const Index entered = ++visits_;
  const Index finished = ++visits_;
  std::vector<std::pair<Node*, Index>> path;  // Each node, and its next input to visit.
  const auto visit = [&](Value*& value) {
    if (value == nullptr) return;
    follow_replacements(value);
    ++value->uses;
    if (value->producer == nullptr || value->producer->visit == finished) return;
    require(value->producer->visit != entered, "the graph has a cycle through '", value->name, "'");
    value->producer->visit = entered;
    path.emplace_back(value->producer, 0);
  };
  order.clear();
  for (Output& output : outputs) {
    for (visit(output.value); !path.empty();) {
      auto& [node, next] = path.back();
      if (next < count(node->inputs)) {
        visit(node->inputs[next++]);
      } else {
        node->visit = finished;
        order.push_back(node);
        path.pop_back();
      }
    }
  }
  for (const auto& value : values_) {
    if (value->uses == 0) value->constant = {};
  }
}

}  // namespace runner
