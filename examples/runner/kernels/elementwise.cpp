// Element-wise operators on codes.
#include <cfloat>

#include "operators/loops.hpp"
#include "qk/qadd.hpp"
#include "qk/qlookup.hpp"
#include "qk/qmul.hpp"

namespace runner {
namespace {

template <decltype(qk::qadd)* call>
void prepare_binary(Site& site) {
  const Fusion& fusion = site.node.fusion;
  const qk::BinaryParams params{whole(fusion.a), whole(fusion.b), whole(fusion.y),
                                activation(fusion.clamp), fusion.rounding};
  // The library is fastest along the last axis, so the axes are passed in memory order.
  const Shape order = site.preferred_order(site.node.output()->shape);
  const auto operand = [&](Index i) {
    return permuted(site.packed(with_rank(site.input(i), count(order)), order), order);
  };
  const Tensor a = operand(0);
  const Tensor b = operand(1);
  const Tensor y = permuted(declared_output(site, order), order);
  site.run([=](const Context& context) {
    check(call(qk_tensor(a), qk_tensor(b), qk_tensor(y), params, context));
  });
}

}  // namespace

const Kernel Kernel::add("qadd", StepKind::integer, prepare_binary<qk::qadd>);
const Kernel Kernel::sub("qsub", StepKind::integer, prepare_binary<qk::qsub>);
const Kernel Kernel::mul("qmul", StepKind::integer, prepare_binary<qk::qmul>);

const Kernel Kernel::lookup("qlookup", StepKind::integer, [](Site& site) {
  const Shape order = site.preferred_order(site.input(0).shape);
  const Tensor x = permuted(site.input(0), order);
  const Tensor y = permuted(declared_output(site, order), order);
  qk::LookupTable table{qk_type(x.type), qk_type(y.type), {}, {}};
  std::copy(site.node.fusion.table.begin(), site.node.fusion.table.end(), table.bytes);
  site.run([=](const Context& context) {
    check(qk::qlookup(qk_tensor(x), table, qk_tensor(y), context));
  });
});

const Kernel Kernel::pair_lookup("pair_lookup", StepKind::integer, [](Site& site) {
  using Byte = std::uint8_t;
  const auto table = std::make_shared<std::vector<Byte>>(site.node.fusion.table);
  const auto look_up = [table](Byte a, Byte b) { return (*table)[a * 256 + b]; };
  site.outputs = {map_elements<Byte, Byte, Byte>(site, look_up, site.input(0), site.input(1))};
  site.outputs[0].type = site.node.output()->type;
});

// An output stage without a layer, for a lone BatchNormalization or PRelu. It has the formula and
// the bytes of a layer whose sums are the codes, and is faster than a convolution by ones.
const Kernel Kernel::channelwise("channelwise", StepKind::integer, [](Site& site) {
  const Fusion& fusion = site.node.fusion;
  // Large planes of one channel stay as they are. Otherwise the channels go last.
  const Shape& shape = site.input(0).shape;
  const Index plane = product(Shape(shape.begin() + fusion.channel_axis + 1, shape.end()));
  const bool planar = plane >= 256 && is_packed(site.input(0));
  const Index last = planar ? count(shape) - 1 : fusion.channel_axis;
  const Tensor x = input_with_axis_last(site, slot::x, last), y = output_with_axis_last(site, last);
  const Index channels = shape[fusion.channel_axis];
  const float step = fusion.y.scale[0];
  const std::int32_t zero = fusion.y.zero_point[0], flip = -lowest_code(x.type);
  const auto limit = [](float value) { return std::clamp(value, -FLT_MAX, FLT_MAX); };
  std::vector<std::int32_t> offset;
  Floats gain, shift, slope;
  // Few channels are repeated, so that the loop over them is long.
  for (Index i = 0, c = 0; i < 1024 || c != 0; c = ++i % channels) {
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
  const auto apply = [=](const std::uint8_t* from, auto* __restrict to, Index length,
                         auto channel) {
    for (Index i = 0; i < length; ++i) {
      const Index c = channel(i);
      const float value = static_cast<float>((from[i] ^ flip) + offset[c]) * gain[c] + shift[c];
      const float sloped = std::max(value, -FLT_MAX) * slope[c];
      const float result = Clamp{clamp}.apply(value < 0 ? sloped : value);
      constexpr float rounder = 0x1.8p23F;  // Adding it leaves a whole number.
      if constexpr (sizeof *to == 1)
        to[i] = static_cast<std::uint8_t>(static_cast<std::int32_t>(result + rounder) + zero);
      if constexpr (sizeof *to != 1) to[i] = result;
    }
  };
  site.run([=, size = x.size(), period = planar ? plane : count(gain)](const Context& context) {
    run_tasks(context, (size + period - 1) / period, size, [&](Index task) {
      const Index first = task * period, length = std::min(period, size - first);
      const auto run = [&](auto* to) {
        const std::uint8_t* from = x.data<std::uint8_t>() + first;
        if (!planar) return apply(from, to + first, length, [](Index i) { return i; });
        apply(from, to + first, length, [c = task % channels](Index) { return c; });
      };
      vectorized([&] { is_8bit(y.type) ? run(y.data<std::uint8_t>()) : run(y.data<float>()); });
    });
  });
});

}  // namespace runner
