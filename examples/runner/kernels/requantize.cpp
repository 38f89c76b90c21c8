#include "qk/requantize.hpp"

#include "kernels/bridge.hpp"
#include "kernels/kernels.hpp"
#include "operators/resize.hpp"

namespace runner {

void prepare_requantize_kernel(Site& site) {
  const Tensor x = site.input(0);
  const Tensor y = declared_output(site, site.preferred_order(x.shape));
  site.run([=, fusion = site.node.fusion](const qk::Context& context) {
    const auto axis = static_cast<int>(fusion.a.per_tensor() ? fusion.y.axis : fusion.a.axis);
    const qk::RequantizeParams params{channels(fusion.a), channels(fusion.y),
                                      activation(fusion.clamp), axis, fusion.rounding};
    check(qk::requantize(qk_tensor(x), qk_tensor(y), params, context));
  });
}

void prepare_interpolate_kernel(Site& site) {
  site.outputs = {interpolate(site, site.input(0), site.node.output()->type)};
}

void requantize_row(const std::int32_t* values, Index size, float one, const Fusion& fusion,
                    const Tensor& y, Index offset) {
  const qk::Dims shape{unsigned_size(size)};
  const qk::Quantization from{fusion.a.scale[0] / one, 0};
  check(qk::requantize({values, shape}, {{y.data() + offset, qk_type(y.type)}, shape},
                       {from, whole(fusion.y), activation(fusion.clamp)}));
}

}  // namespace runner
