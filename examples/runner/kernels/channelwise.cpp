// An output stage without a layer, for a lone BatchNormalization or PRelu. It has the formula and
// the bytes of a layer whose sums are the codes, and is faster than a convolution by ones.
#include <cfloat>

#include "operators/loops.hpp"

namespace runner {

const Kernel Kernel::channelwise("channelwise", StepKind::integer, [](Site& site) {
  const Fusion& fusion = site.node.fusion;
  const Tensor x = input_with_axis_last(site, slot::x, fusion.channel_axis);
  const Tensor y = output_with_axis_last(site, fusion.channel_axis);
  const float step = fusion.y.scale[0];
  const std::int32_t zero = fusion.y.zero_point[0], flip = -lowest_code(x.type);
  const auto limit = [](float value) { return std::clamp(value, -FLT_MAX, FLT_MAX); };
  std::vector<std::int32_t> offset;
  std::vector<float> gain, shift, slope;
  // Few channels are repeated, so that the loop over them is long.
  for (Index i = 0, c = 0; i < 1024 || c != 0; c = ++i % x.shape.back()) {
    const auto at = [&](const auto& list, auto other) { return list.empty() ? other : list[c]; };
    offset.push_back(at(fusion.bias, 0) - fusion.a.zero_point_at(c) - flip);
    gain.push_back(limit(limit(fusion.a.scale_at(c) * at(fusion.gain, 1.0F)) / step));
    shift.push_back(limit(at(fusion.shift, 0.0F) / step));
    slope.push_back(at(fusion.slope, 1.0F));
  }
  Clamp clamp = fusion.clamp;
  for (float* bound : {&clamp.min, &clamp.max}) {
    if (is_8bit(y.type)) *bound = static_cast<float>(code_of(*bound, step, zero, y.type) - zero);
  }
  const auto apply = [=](const std::uint8_t* from, auto* __restrict to, Index length) {
    for (Index i = 0; i < length; ++i) {
      const float value = static_cast<float>((from[i] ^ flip) + offset[i]) * gain[i] + shift[i];
      const float sloped = std::max(value, -FLT_MAX) * slope[i];
      const float result = Clamp{clamp}.apply(value < 0 ? sloped : value);
      constexpr float rounder = 0x1.8p23F;  // Adding it leaves a whole number.
      if constexpr (sizeof *to == 1)
        to[i] = static_cast<std::uint8_t>(static_cast<std::int32_t>(result + rounder) + zero);
      if constexpr (sizeof *to != 1) to[i] = result;
    }
  };
  site.run([=, size = x.size(), period = count(gain)](const Context& context) {
    run_tasks(context, (size + period - 1) / period, size, [&](Index task) {
      const auto run = [&](auto* to) {
        apply(x.data<std::uint8_t>() + task * period, to + task * period,
              std::min(period, size - task * period));
      };
      vectorized([&] { is_8bit(y.type) ? run(y.data<std::uint8_t>()) : run(y.data<float>()); });
    });
  });
});

}  // namespace runner
