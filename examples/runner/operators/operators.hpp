// The plain implementation of each ONNX operator. These are the fallback for whatever the rewrites
// leave, and the meaning that the rewrites must keep.
#pragma once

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
  // Each is "name:type" or "name:choice|choice". With "@2", input 2 replaces it in later opsets.
  std::string attributes{};
  Role role = Role::compute;
  Shape shape_inputs = {};  // Their values decide the output's shape, so they must be constant.
};
using Operators = std::vector<Operator>;

const Operator* find_operator(const std::string& name);  // Or null.
Role role_of(const Node& node);
void check_attributes(const Node& node, const std::string& known);  // As an Operator lists them.

// One list for each file of this folder.
using OperatorList = Operators();
OperatorList activation_operators, arithmetic_operators, block_operators, constant_operators,
    conv_operators, copy_operators, index_operators, matmul_operators, normalize_operators,
    pool_operators, quantize_operators, reduce_operators, resize_operators, view_operators;

// Readings of attributes that the rewrites and the integer kernels share.
Shape transpose_order(const Node& node);
Shape pad_amounts(const Node& node);        // All beginnings, then all ends.
Shape reduced_axes(const Node& node);       // Sorted.
Shape softmax_shape(const Node& node);      // The input as [outer, normalized, inner].
Index quantization_axis(const Node& node);  // Of per-channel parameters.
// Any finite scale decodes. To encode, weights need one that is not 0, and the rest a positive one.
enum class ScaleUse { decode, encode_weights, encode };
void check_scale(float scale, ScaleUse use);
std::int32_t code_of(float real, float scale, std::int32_t zero_point, DType type);

// Along one axis, the input index that each output index takes, or -1 for `fill`.
struct AxisMap {
  Index length;
  std::function<Index(Index)> source{};  // Null keeps the axis as it is.
};
void remap(Site& site, const std::vector<AxisMap>& maps, const Tensor& fill = {});

// As `copy`, with threads, and with loops for changes of layout.
void fast_copy(const Tensor& to, const Tensor& from, const Context& context);

// Steps that other operators are made of. `op` is "Add", "Mul" or another with two operands.
Tensor arithmetic(Site& site, const std::string& op, const Tensor& a, const Tensor& b);
Tensor float_function(Site& site, qk::FloatFunction function, const Tensor& x);
Tensor row_means(Site& site, const Tensor& x, Index axis);  // Over this axis and all after it.
// y = a b, whose leading axes broadcast. The rows of y, and of integer b, are contiguous.
void multiply_matrices(const Tensor& a, const Tensor& b, const Tensor& y, const Context& context);

bool blends_in_fixed_point(const Node& resize);  // Given 8-bit codes.
// Resizes floats to the same type, or codes to codes as the node's fusion describes them.
Tensor interpolate(Site& site, Tensor x, DType type);

// Operand i of a convolution or a matrix product, in the type that it is multiplied in.
Tensor factor(Site& site, Index i);

// Floats of any size to another type: the nearest value that it has, after `round`. NaN gives 0.
Tensor saturating_cast(Site& site, const Tensor& x, DType type, double (*round)(double));
Tensor nearest_scalar(double value, DType type);

// Unsigned arithmetic wraps where signed would be undefined.
template <class T>
auto wrapping(T value) {
  return static_cast<std::conditional_t<std::is_integral_v<T>, std::uint64_t, T>>(value);
}

}  // namespace runner
