// Conversions. They take any strides, so they are also where the layout changes for free.
#include "qk/quantize.hpp"

#include "operators/bridge.hpp"
#include "qk/requantize.hpp"

namespace runner {
namespace {

template <decltype(qk::quantize)* call, Quant Fusion::*codes>
void convert(Site& site) {
  const Tensor x = site.input(0);
  const Tensor y = declared_output(site, site.preferred_order(x.shape));
  site.run([=, fusion = site.node.fusion](const Context& context) {
    const qk::QuantizeParams params{channels(fusion.*codes), activation(fusion.clamp),
                                    static_cast<int>((fusion.*codes).axis), fusion.rounding};
    check(call(qk_tensor(x), qk_tensor(y), params, context));
  });
}

}  // namespace

const Kernel Kernel::quantize("quantize", StepKind::convert, convert<qk::quantize, &Fusion::y>);
const Kernel Kernel::dequantize("dequantize", StepKind::convert,
                                convert<qk::dequantize, &Fusion::a>);

const Kernel Kernel::quantize_rows("quantize_rows", StepKind::convert, [](Site& site) {
  const Tensor x = site.packed(site.input(0));
  const Tensor y = declared_output(site);
  const Tensor scales = site.output(DType::f32, site.node.outputs[1]->shape);
  const Tensor zero_points = site.output(DType::s32, scales.shape);
  site.run([=](const Context& context) {
    check(qk::quantize_dynamic_rows(qk_matrix(x), qk_matrix(y), scales.data<float>(),
                                    zero_points.data<std::int32_t>(), context));
  });
});

const Kernel Kernel::requantize("requantize", StepKind::integer, [](Site& site) {
  const Tensor x = site.input(0);
  const Tensor y = declared_output(site, site.preferred_order(x.shape));
  site.run([=, fusion = site.node.fusion](const Context& context) {
    const auto axis = static_cast<int>(fusion.a.per_tensor() ? fusion.y.axis : fusion.a.axis);
    const qk::RequantizeParams params{channels(fusion.a), channels(fusion.y),
                                      activation(fusion.clamp), axis, fusion.rounding};
    check(qk::requantize(qk_tensor(x), qk_tensor(y), params, context));
  });
});

const Kernel Kernel::interpolate("interpolate", StepKind::integer, [](Site& site) {
  site.outputs = {runner::interpolate(site, site.input(0), site.node.output()->type)};
});

}  // namespace runner
