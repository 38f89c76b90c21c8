#include "operators/operators.hpp"

#include <unordered_map>

namespace runner {

const Operator* find_operator(const std::string& name) {
  static const auto table = [] {
    std::unordered_map<std::string, Operator> all;
    for (const Operators& list :
         {activation_operators(), arithmetic_operators(), constant_operators(), conv_operators(),
          copy_operators(), index_operators(), matmul_operators(), normalize_operators(),
          pool_operators(), quantize_operators(), reduce_operators(), resize_operators(),
          view_operators()}) {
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
