#include "qk/requantize.hpp"

#include "kernels/bridge.hpp"
#include "kernels/kernels.hpp"
#include "operators/operators.hpp"

namespace runner {
namespace {

void run_requantize(Site& site, const Tensor& x, const Tensor& y, const Quant& from,
                    const Quant& to, const Clamp& clamp = {}) {
  const auto axis = static_cast<int>(from.per_tensor() ? to.axis : from.axis);
  site.run([=, rounding = site.node.fusion.rounding](const qk::Context& context) {
    check(qk::requantize(qk_tensor(x), qk_tensor(y),
                         {channels(from), channels(to), activation(clamp), axis, rounding},
                         context));
  });
}

}  // namespace

void prepare_requantize_kernel(Site& site) {
  const Fusion& fusion = site.node.fusion;
  const Tensor y = declared_output(site, site.preferred_order(site.input(0).shape));
  run_requantize(site, site.input(0), y, fusion.a, fusion.y, fusion.clamp);
}

// Interpolates in fixed point, and rounds to 8 bits once, at the end.
void prepare_interpolate_kernel(Site& site) {
  constexpr std::int32_t one = 1 << 18;  // Leaves room for a cubic's overshoot.
  const Fusion& fusion = site.node.fusion;
  const Tensor wide = site.cast(site.input(0), DType::s32);
  site.run([wide, zero = fusion.a.zero_point[0]](const qk::Context&) {
    auto* values = wide.data<std::int32_t>();
    for (Index i = 0, size = wide.size(); i < size; ++i) values[i] = (values[i] - zero) * one;
  });
  const Tensor blended = interpolate(site, wide);
  const Tensor y = declared_output(site, memory_order(blended));
  run_requantize(site, blended, y, {{fusion.a.scale[0] / one}}, fusion.y, fusion.clamp);
}

}  // namespace runner
