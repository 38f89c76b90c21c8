#include "support/trial.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <numeric>
#include <string>

namespace qk::test {

// A counter through a multiply-and-fold mixer. Tests draw hundreds of megabytes, so it must be
// cheap.
std::uint64_t Trial::bits() {
  std::uint64_t mixed = state_ += 0x9E3779B97F4A7C15;
  for (int round = 0; round < 2; ++round) mixed = (mixed ^ mixed >> 32) * 0xD6E8FEB86659FD93;
  return mixed ^ mixed >> 32;
}

std::size_t Trial::size(std::size_t least, std::size_t most) {
  return least + bits() % (most - least + 1);
}

int Trial::integer(int least, int most) {
  return least + static_cast<int>(size(0, static_cast<std::size_t>(most - least)));
}

float Trial::real(float least, float most) {
  return least + (most - least) * static_cast<float>(bits() >> 40) * 0x1p-24F;
}

// The sum of four uniform bytes is bell-shaped enough, and cheap.
double Trial::normal() {
  const std::uint64_t b = bits();
  return (static_cast<int>((b & 255) + (b >> 8 & 255) + (b >> 16 & 255) + (b >> 24 & 255)) - 510) /
         147.8;
}

Scales Trial::scale_kind() {
  if (one_in(8)) return Scales::extreme;
  return pick({Scales::ordinary, Scales::ties});
}

float Trial::scale(Scales kind) {
  if (kind == Scales::ties) return pick({0.25F, 0.5F, 1.0F});
  // Decimal scales give near-ties, where one rounding too many or too few shows.
  if (kind == Scales::ordinary) {
    return one_in(2) ? real(0.01F, 0.05F) : pick({0.01F, 0.02F, 0.03F, 0.04F, 0.06F});
  }
  return pick({1e-30F, 1e-12F, 1e-5F, 1.0F, 300.0F, 1e12F, 1e30F});
}

int Trial::zero_point(Type type) {
  if (!is_byte(type)) return 0;
  return lowest_code(type) + pick({0, 255, 128, integer(0, 255), integer(100, 156)});
}

Channels Trial::channels(Type type, Scales kind, std::size_t count) {
  Channels all;
  all.scales.resize(one_in(4) ? 1 : count);
  all.zero_points.resize(one_in(3) ? 1 : count);
  for (float& value : all.scales) value = scale(kind);
  for (std::int32_t& value : all.zero_points) value = zero_point(type);
  return all;
}

void Trial::mix_signs(std::vector<float>& scales) {
  if (!one_in(3)) return;
  for (float& value : scales) value = one_in(2) ? -value : value;
}

FixedPoint Trial::multiplier(double ratio) {
  constexpr std::int32_t half = 1 << 30;
  FixedPoint drawn{pick({half, half + half / 2, INT32_MAX, half + integer(0, half - 1)}),
                   std::ilogb(std::clamp(ratio, 1e-20, 1e20)) + integer(-1, 2)};
  if (one_in(30)) drawn.multiplier = 0;
  if (one_in(15)) drawn.shift = pick({INT32_MIN, -32, -31, integer(-30, 31), 31, INT32_MAX});
  return drawn;
}

Multipliers Trial::multipliers(std::size_t count, double ratio) {
  Multipliers all;
  all.multipliers.resize(one_in(4) ? 1 : count);
  all.shifts.resize(one_in(4) ? 1 : count);
  for (std::int32_t& value : all.multipliers) value = multiplier(ratio).multiplier;
  for (std::int32_t& value : all.shifts) value = multiplier(ratio).shift;
  return all;
}

Activation Trial::activation(float output_scale) {
  const auto bound = [&](int least, int most) {
    return std::clamp(static_cast<float>(integer(least, most)) * 0.5F * output_scale, -1e38F,
                      1e38F);
  };
  const Activation clip{bound(-200, 20), bound(20, 200)};
  return pick<Activation>({{}, {}, {}, relu, clip, clip, {-INFINITY, clip.max}});
}

Window Trial::window(Size2 input, std::size_t largest_kernel) {
  Window drawn;
  drawn.kernel = {size(1, largest_kernel), size(1, largest_kernel)};
  if (one_in(2)) drawn.stride = one_in(2) ? Size2{2, 2} : Size2{size(1, 4), size(1, 4)};
  if (one_in(4)) drawn.dilation = {size(1, 3), size(1, 3)};
  if (one_in(4)) {
    drawn.pad_mode = pick({PadMode::same_upper, PadMode::same_lower});
    return drawn;
  }
  const auto most = pick<std::size_t>({0, 1, 2, 2, 9});
  Padding& padding = drawn.padding;
  padding = {size(0, most), size(0, most), size(0, most), size(0, most)};
  const auto missing = [](std::size_t kernel, std::size_t dilation, std::size_t padded) {
    return std::max((kernel - 1) * dilation + 1, padded) - padded;
  };
  padding.top += missing(drawn.kernel.height, drawn.dilation.height,
                         padding.top + input.height + padding.bottom);
  padding.right +=
      missing(drawn.kernel.width, drawn.dilation.width, padding.left + input.width + padding.right);
  return drawn;
}

// One axis is long enough for whole vectors.
Shape Trial::shape(std::size_t rank) {
  Shape drawn(rank);
  for (std::size_t& length : drawn) length = size(1, rank > 4 ? 2 : 5);
  if (rank != 0) drawn[one_in(2) ? rank - 1 : size(0, rank - 1)] = size(1, 100);
  return drawn;
}

Shape Trial::strides_for(const Shape& shape, Strides kind) {
  if (kind == Strides::packed) return {};
  Shape fastest_first(shape.size());
  std::iota(fastest_first.rbegin(), fastest_first.rend(), 0);
  if (kind == Strides::any) shuffle(fastest_first);
  Shape strides(shape.size());
  std::size_t step = kind == Strides::any && one_in(4) ? size(2, 3) : 1;
  for (const std::size_t axis : fastest_first) {
    strides[axis] = step;
    step = step * std::max<std::size_t>(shape[axis], 1) + (one_in(3) ? 0 : size(1, 19));
  }
  return strides;
}

Array Trial::array(Type type, const Shape& shape, Strides strides) {
  Array drawn(type, shape, strides_for(shape, strides), edge_);
  const bool extremes = is_byte(type) && one_in(6);
  std::uint8_t* bytes = drawn.buffer().data();
  for (std::size_t i = 0; i < drawn.buffer().size(); i += 8) {
    constexpr std::uint64_t each_byte = 0x0101010101010101;
    std::uint64_t word = bits();
    if (extremes) word = (word & each_byte) * 255 ^ (type == s8 ? each_byte * 128 : 0);
    std::memcpy(bytes + i, &word, std::min<std::size_t>(8, drawn.buffer().size() - i));
  }
  return drawn;
}

void run_all_trials(std::size_t count, const std::function<void(Trial&)>& body) {
  for (std::uint32_t seed = 0; seed < count && !testing::Test::HasFailure(); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    Trial trial(seed, seed % 2 == 0 ? Edge::end : Edge::start);
    body(trial);
  }
}

void run_trials(std::size_t count, const std::function<void(Trial&)>& body) {
  constexpr std::size_t always = 24;
  const bool fewer = std::getenv("QK_TEST_FEWER_TRIALS") != nullptr && count > always;
  run_all_trials(fewer ? always + (count - always) / 3 : count, body);
}

void run_fixed_point_trials(std::size_t count, const std::function<void(Trial&, Rounding)>& body) {
  std::size_t done = 0;
  run_trials(4 * count, [&](Trial& trial) {
    const Rounding rounding = fixed_point_roundings[done++ / 2 % 4];
    SCOPED_TRACE("rounding " + std::to_string(static_cast<int>(rounding)));
    body(trial, rounding);
  });
}

void run_sizes(const Shape& sizes, const std::function<void(Trial&, std::size_t)>& body) {
  std::size_t done = 0;
  run_all_trials(2 * sizes.size(), [&](Trial& trial) { body(trial, sizes[done++ / 2]); });
}

Shape tail_sizes(std::size_t all_up_to, std::size_t largest) {
  Shape sizes(all_up_to);
  std::iota(sizes.begin(), sizes.end(), 1);
  for (std::size_t power = 4; power <= largest; power *= 2) {
    if (power > all_up_to + 1) sizes.insert(sizes.end(), {power - 1, power, power + 1});
  }
  return sizes;
}

}  // namespace qk::test
