// The plain implementation of each ONNX operator. These are the fallback for whatever the rewrites
// leave, and the meaning that the rewrites must keep.
#pragma once

#include <string>
#include <vector>

#include "operators/site.hpp"

namespace runner {

enum class Role {
  compute,
  elementwise,  // Each result depends only on the operands' elements in the same place.
  move,         // Only selects and rearranges the elements of input 0 (Concat: of all inputs).
  convert,
};

struct Operator {
  const char* name;
  void (*prepare)(Site&);
  Role role = Role::compute;
  Shape shape_inputs = {};  // Their values decide the output's shape, so they must be constant.
};
using Operators = std::vector<Operator>;

const Operator* find_operator(const std::string& name);  // Or null.
Role role_of(const Node& node);

// One list for each file of this folder.
Operators activation_operators();
Operators arithmetic_operators();
Operators constant_operators();
Operators conv_operators();
Operators copy_operators();
Operators matmul_operators();
Operators normalize_operators();
Operators pool_operators();
Operators quantize_operators();
Operators reduce_operators();
Operators resize_operators();
Operators view_operators();

// Readings of attributes that the rewrites and the integer kernels share.
Shape transpose_order(const Node& node);
Shape pad_amounts(const Node& node);        // All beginnings, then all ends.
Shape reduced_axes(const Node& node);       // Sorted.
Shape softmax_shape(const Node& node);      // The input as [outer, normalized, inner].
Index quantization_axis(const Node& node);  // Of per-channel parameters.
void check_scale(float scale, bool may_be_zero);
std::int32_t code_of(float real, float scale, std::int32_t zero_point, DType type);

// For each axis, the input index that each output index takes, or -1 for `fill`.
void remap(Site& site, const std::vector<Shape>& maps, const Tensor& fill = {});

// MatMulInteger and ConvInteger where no integer kernel applies: float sums, while they are exact.
void finish_as_int32(Site& site, Index depth);

// Linear or cubic Resize of float32, or of int32 in fixed point.
Tensor interpolate(Site& site, Tensor x);

}  // namespace runner
