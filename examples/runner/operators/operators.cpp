#include "operators/operators.hpp"

#include <unordered_map>

namespace runner {
namespace {
bool fits(const Attribute& given, const std::string& kind) {
  if (kind == "tensor" || given.tensor) return kind == "tensor" && given.tensor;
  if (kind == "ints") return given.floats.empty() && given.text.empty();
  if (kind == "floats") return given.ints.empty() && given.text.empty();
  if (kind == "int" || kind == "float")
    return (kind == "int" ? count(given.ints) : count(given.floats)) == 1;
  const std::string choice = given.ints.size() == 1 ? text(given.ints[0]) : given.text;
  return given.floats.empty() && given.ints.size() < 2 && choice.find('|') == std::string::npos &&
         ("|" + kind + "|").find("|" + choice + "|") != std::string::npos;
}

}  // namespace

// An attribute that is ignored changes a model's meaning in silence, so each one must be listed.
void check_attributes(const Node& node, const std::string& known) {
  const std::string list =
      " " + known + (node.opset < 7 ? " broadcast:0|1 consumed_inputs:ints is_test:1 " : " ");
  for (const auto& [name, given] : node.attributes) {
    if (name.rfind("__", 0) == 0) continue;  // ONNX leaves these to tools, and gives no meaning.
    const std::size_t found = list.find(" " + name + ":");
    require(found != std::string::npos && name.find(':') == std::string::npos, "the attribute '",
            name, "' is unknown, and so not supported");
    const std::size_t begin = found + name.size() + 2, end = list.find_first_of(" @", begin);
    const std::string kind = list.substr(begin, end - begin);
    const std::string value = given.text.empty() ? "" : ", not '" + given.text + "'";
    require(fits(given, kind), "for the attribute '", name, "', only ", kind, " is supported",
            value);
    require(list[end] != '@' || node.input(list[end + 1] - '0') == nullptr, "'", name,
            "' is given both as an attribute and as an input");
  }
}

const Operator* find_operator(const std::string& name) {
  static const auto table = [] {
    std::unordered_map<std::string, Operator> all;
    for (const Operators& list :
         {activation_operators(), arithmetic_operators(), block_operators(), constant_operators(),
          conv_operators(), copy_operators(), index_operators(), matmul_operators(),
          normalize_operators(), pool_operators(), quantize_operators(), reduce_operators(),
          resize_operators(), view_operators()}) {
      for (const Operator& each : list) all.emplace(each.name, each);
    }
    return all;
  }();
  const auto found = table.find(name);
  return found != table.end() ? &found->second : nullptr;
}

Role role_of(const Node& node) {
  if (node.kernel != Kernel::onnx) return Role::compute;
  if (node.op == "Resize" && node.get_text("mode", "nearest") == "nearest" &&
      node.get_text("coordinate_transformation_mode", "") != "tf_crop_and_resize") {
    return Role::move;
  }
  return find_operator(node.op)->role;
}

}  // namespace runner
