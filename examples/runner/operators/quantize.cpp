// QuantizeLinear and DequantizeLinear in their general form: parameters may be computed at run time
// or given per block. Those with constant parameters become calls of the library instead.
#include <cmath>

#include "operators/loops.hpp"
#include "qk/quantize.hpp"

namespace runner {
namespace {

// Input i, a scale or a zero point, as a tensor that broadcasts to the data.
Tensor spread(Site& site, Index i, DType type) {
  if (!site.has(i)) return scalar(0, type);
  const char* what = i == 1 ? "scale" : "zero point";
  const Shape& shape = site.input(0).shape;
  const Tensor values = site.cast(site.input(i), type);
  if (values.size() == 1) return site.reshaped(values, {});
  const Index axis = quantization_axis(site.node);
  const Index block = site.node.get_int("block_size");
  if (block <= 0 && values.rank() > 1) return broadcast(values, shape);
  Shape expected = block > 0 ? shape : Shape{shape[axis]};
  if (block > 0) expected[axis] = shape[axis] == 0 ? 0 : (shape[axis] - 1) / block + 1;
  require(values.shape == expected, "the ", what, " has the shape ", values.shape, ", but axis ",
          axis, " of ", shape, " needs ", expected);
  if (block <= 0) {
    expected.resize(count(shape) - axis, 1);
    return site.reshaped(values, expected);
  }
  Tensor full = site.temporary(type, shape);
  site.run([=](const Context&) {
    for (Index at = 0; at < full.shape[axis]; ++at)
      copy(sliced(full, axis, at, 1), sliced(values, axis, at / block, 1));
  });
  return full;
}

// y = function(x, scale, zero point), with the codes held as int32.
template <class Y, class X>
Tensor convert(Site& site, Y (*function)(X, float, std::int32_t)) {
  require(site.input(1).type == DType::f32, "the scale has the type ", site.input(1).type,
          ", not float32");
  require(site.node.get_int("block_size") >= 0, "block_size is negative");
  // Also if there is no element to use them on.
  const ScaleUse use = std::is_integral_v<X>          ? ScaleUse::decode
                       : site.node.input(0)->constant ? ScaleUse::encode_weights
                                                      : ScaleUse::encode;
  const auto check = [=, scales = site.input(1)] {
    for (Rows rows{&scales}; rows.next();) {
      for (Index i = 0; i < rows.length(); ++i) check_scale(rows.at<float>(0, i), use);
    }
  };
  const Tensor x = site.cast(site.input(0), dtype_of<X>);
  const Tensor scale = spread(site, 1, DType::f32);
  const Tensor zero = spread(site, 2, DType::s32);
  if (site.input(1).has_data()) check();  // After its shape, which may be huge.
  site.run([=](const Context&) { check(); });
  return map_elements<Y, X, float, std::int32_t>(site, function, x, scale, zero);
}

template <DType type>
std::int32_t quantize(float real, float scale, std::int32_t zero) {
  return code_of(real, scale, zero, type);
}

float dequantize(std::int32_t code, float scale, std::int32_t zero) {
  return static_cast<float>(Index{code} - zero) * scale;
}

void prepare_quantize(Site& site) {
  const Index code = site.node.get_int("output_dtype");
  const DType type = site.has(2) ? site.input(2).type
                     : code != 0 ? dtype_from_onnx(code)
                                 : DType::u8;
  require(is_8bit(type), "quantizing to the type ", type, " is not supported");
  require(code == 0 || dtype_from_onnx(code) == type, "output_dtype is not the zero point's type");
  const auto function = type == DType::s8 ? quantize<DType::s8> : quantize<DType::u8>;
  site.outputs = {site.cast(convert(site, function), type)};
}

void prepare_dequantize(Site& site) {
  const DType type = site.input(0).type;
  require(is_8bit(type) || type == DType::s32, "the input has the type ", type);
  require(!site.has(2) || site.input(2).type == type, "the zero point's type is not the input's, ",
          type);
  site.outputs = {convert(site, dequantize)};
}

void prepare_dynamic_quantize(Site& site) {
  const Tensor x = site.input(0, DType::f32);
  const Tensor y = site.output(DType::u8, x.shape, site.preferred_order(x.shape));
  const Tensor scale = site.output(DType::f32, {});
  const Tensor zero_point = site.output(DType::u8, {});
  site.run([=](const Context& context) {
    const qk::Quantization found =
        checked(qk::quantize_dynamic(qk_tensor(x), qk_tensor(y), context));
    *scale.data<float>() = found.scale;
    *zero_point.data<std::uint8_t>() = static_cast<std::uint8_t>(found.zero_point);
  });
}

}  // namespace

void check_scale(float scale, ScaleUse use) {
  if (!std::isfinite(scale)) fail("the scale is ", scale, ", but must be finite");
  if (use == ScaleUse::encode ? scale <= 0 : use == ScaleUse::encode_weights && scale == 0)
    fail("the scale is ", scale, ", but must be positive");
}

std::int32_t code_of(float real, float scale, std::int32_t zero_point, DType type) {
  const float code = std::nearbyint(real / scale) + static_cast<float>(zero_point);
  const auto lowest = static_cast<float>(lowest_code(type));
  return static_cast<std::int32_t>(code > lowest ? std::min(code, lowest + 255) : lowest);
}

Index quantization_axis(const Node& node) {
  const Index rank = node.input(0)->rank();
  // Exporters leave the default axis, 1, on a bias that has only axis 0.
  return rank == 1 ? 0 : normal_axis(node.get_int("axis", 1), rank);
}

Operators quantize_operators() {
  return {{"DequantizeLinear", prepare_dequantize, "axis:int block_size:int output_dtype:0|1",
           Role::convert},
          {"DynamicQuantizeLinear", prepare_dynamic_quantize, "", Role::convert},
          {"QuantizeLinear", prepare_quantize,
           "axis:int block_size:int output_dtype:int precision:0|1 saturate:0|1", Role::convert}};
}

}  // namespace runner
