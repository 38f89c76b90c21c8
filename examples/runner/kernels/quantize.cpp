// Conversions. They take any strides, so they are also where the layout changes for free.
#include "qk/quantize.hpp"

#include "kernels/bridge.hpp"
#include "kernels/kernels.hpp"

namespace runner {
namespace {

void convert(Site& site, const Quant& quant, decltype(qk::quantize)* call) {
  const Tensor x = site.input(0);
  const Tensor y = declared_output(site, site.preferred_order(x.shape));
  site.run([=, clamp = site.node.fusion.clamp,
            rounding = site.node.fusion.rounding](const qk::Context& context) {
    const qk::QuantizeParams params{channels(quant), activation(clamp),
                                    static_cast<int>(quant.axis), rounding};
    check(call(qk_tensor(x), qk_tensor(y), params, context));
  });
}

}  // namespace

void prepare_quantize_kernel(Site& site) { convert(site, site.node.fusion.y, qk::quantize); }

void prepare_dequantize_kernel(Site& site) { convert(site, site.node.fusion.a, qk::dequantize); }

void prepare_dynamic_quantize_kernel(Site& site) {
  const Tensor x = site.input(0, DType::f32);
  const Tensor y = site.output(DType::u8, x.shape, site.preferred_order(x.shape));
  const Tensor scale = site.output(DType::f32, {});
  const Tensor zero_point = site.output(DType::u8, {});
  site.run([=](const qk::Context& context) {
    const qk::Quantization found =
        checked(qk::quantize_dynamic(qk_tensor(x), qk_tensor(y), context));
    *scale.data<float>() = found.scale;
    *zero_point.data<std::uint8_t>() = static_cast<std::uint8_t>(found.zero_point);
  });
}

}  // namespace runner
