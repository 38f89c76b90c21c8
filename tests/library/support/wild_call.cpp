#include "support/wild_call.hpp"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <cstring>
#include <string>

#include "qk/reference/elements.hpp"

namespace qk::test {
namespace {

constexpr double largest_tried = 1 << 18;
constexpr double overflowing = sizeof(std::size_t) == 8 ? 0x1p60 : 0x1p32;
constexpr std::size_t most_channels = 1000;

std::size_t width_of(const Operand& operand) { return is_byte(operand.type) ? 1 : 4; }

bool is_empty(const Operand& operand) {
  return std::count(operand.shape.begin(), operand.shape.end(), 0) > 0;
}

// The bytes that it spans, or its elements if those are more. Doubles do not wrap around.
double bulk_of(const Operand& operand) {
  if (is_empty(operand)) return 0;
  double elements = 1;
  double span = 1;
  for (std::size_t axis = 0; axis < operand.shape.size(); ++axis) {
    elements *= static_cast<double>(operand.shape[axis]);
    span += static_cast<double>(operand.shape[axis] - 1) * static_cast<double>(operand.steps[axis]);
  }
  return std::max(elements, span * static_cast<double>(width_of(operand)));
}

// Where each byte of each element lies in the buffer.
Shape bytes_of(const Operand& operand) {
  if (is_empty(operand) || bulk_of(operand) > largest_tried) return {};
  Shape all(width_of(operand), operand.offset);
  for (std::size_t i = 0; i < all.size(); ++i) all[i] += i;
  for (std::size_t axis = operand.shape.size(); axis-- > 0;) {
    const std::size_t inner = all.size();
    all.resize(inner * operand.shape[axis]);
    for (std::size_t i = inner; i < all.size(); ++i)
      all[i] = all[i - inner] + operand.steps[axis] * width_of(operand);
  }
  return all;
}

Buffer copy_of(const Buffer& buffer) {
  Buffer copy(buffer.size(), buffer.edge());
  std::copy_n(buffer.data(), buffer.size(), copy.data());
  return copy;
}

bool holds(const Buffer& actual, const Buffer& expected) {
  return actual.margins_intact() &&
         std::equal(actual.data(), actual.data() + actual.size(), expected.data());
}

}  // namespace

WildCall::WildCall(Trial& trial)
    : trial_(trial),
      rarity_(trial.pick<std::size_t>({15, 40, 40, 1000})),
      scales_(trial.scale_kind()) {}

bool WildCall::changes(std::size_t weight) {
  const bool change = trial_.size(1, rarity_) <= weight;
  changed_ = changed_ || change;
  return change;
}

std::size_t WildCall::size(std::size_t valid) {
  if (!changes()) return valid;
  if (trial_.one_in(3)) return trial_.pick({SIZE_MAX, SIZE_MAX / 2 + 1, SIZE_MAX / 4 + 1 + valid});
  return trial_.pick<std::size_t>({0, 0, 1, valid - 1, valid + 1, 2 * valid});
}

Shape WildCall::shape(Shape valid) {
  if (valid.empty()) return valid;
  std::size_t& length = valid[trial_.size(0, valid.size() - 1)];
  length = size(length);
  // Their product wraps around to 0.
  if (trial_.one_in(4) && changes())
    valid.front() = valid.back() = std::size_t{1} << 4 * sizeof length;
  return valid;
}

Type WildCall::type(Type valid) {
  return changes() ? trial_.pick({u8, s8, s32, f32, static_cast<Type>(7)}) : valid;
}

int WildCall::axis(std::size_t valid, std::size_t rank) {
  if (changes()) return trial_.pick({trial_.integer(-6, 6), INT32_MIN, INT32_MAX});
  return static_cast<int>(valid) - (trial_.one_in(2) ? static_cast<int>(rank) : 0);
}

float WildCall::factor(float valid) {
  return changes() ? trial_.pick({0.0F, -0.0F, -valid, NAN, INFINITY, -INFINITY, 1e30F}) : valid;
}

PerChannel<float> WildCall::factors(std::size_t count, float least, float most) {
  std::vector<float>& values = arrays_.emplace_back().scales;
  values.resize(std::min(size(count), most_channels));
  for (float& value : values) value = trial_.real(least, most);
  if (!values.empty()) values.back() = factor(values.back());
  return values;
}

Quantization WildCall::quantization(Type of) {
  Quantization drawn = trial_.quantization(of, scales_);
  drawn.scale = factor(drawn.scale);
  if (changes()) drawn.zero_point = trial_.pick({-129, -128, -1, 127, 128, 256, INT32_MIN});
  return drawn;
}

ChannelQuantization WildCall::channels(Type of, std::size_t count) {
  Channels& drawn =
      arrays_.emplace_back(trial_.channels(of, scales_, std::min(size(count), most_channels)));
  const Quantization last = quantization(of);
  if (!drawn.scales.empty()) drawn.scales.back() = last.scale;
  if (!drawn.zero_points.empty()) drawn.zero_points.back() = last.zero_point;
  return drawn.view();
}

Activation WildCall::activation(float scale) {
  if (!changes()) return trial_.activation(std::isfinite(scale) ? std::abs(scale) : 1.0F);
  const auto bound = [&] { return trial_.pick({-1.0F, 1.0F, NAN, INFINITY, -INFINITY, FLT_MAX}); };
  return {bound(), bound()};
}

// A fixed-point rounding counts as a change, since it rules out some scales and features.
Rounding WildCall::rounding() {
  if (!trial_.one_in(4)) return rounding_ = choice({Rounding::ort});
  changed_ = true;
  return rounding_ = trial_.pick({Rounding::tflite, Rounding::tflite_single, Rounding::tvm_upward,
                                  Rounding::tvm_nearest});
}

bool WildCall::gives_multipliers() {
  return rounding_ != Rounding::ort ? trial_.one_in(3) : changes();
}

FixedPoint WildCall::fixed_point() {
  FixedPoint drawn{trial_.integer(1 << 30, INT32_MAX), trial_.integer(-9, 0)};
  if (changes(2)) drawn.multiplier = trial_.pick({0, 1, -1, 1 << 30, INT32_MAX, INT32_MIN});
  if (changes(2)) drawn.shift = trial_.pick({trial_.integer(-70, 70), INT32_MAX, INT32_MIN});
  return drawn;
}

const FixedPoint* WildCall::multiplier() {
  const BinaryFixedPoint* three = binary_multipliers();
  return three != nullptr ? &three->y : nullptr;
}

const BinaryFixedPoint* WildCall::binary_multipliers() {
  if (!gives_multipliers()) return nullptr;
  binary_multipliers_ = {fixed_point(), fixed_point(), fixed_point()};
  return &binary_multipliers_;
}

const ChannelFixedPoint* WildCall::multipliers(std::size_t count) {
  if (!gives_multipliers()) return nullptr;
  const auto list = [&](std::int32_t value) -> PerChannel<std::int32_t> {
    std::vector<std::int32_t>& values = arrays_.emplace_back().zero_points;
    values.assign(trial_.one_in(2) ? 1 : std::min(size(count), most_channels), value);
    return values;
  };
  const FixedPoint drawn = fixed_point();
  multipliers_ = {list(drawn.multiplier), list(drawn.shift)};
  return &multipliers_;
}

Window WildCall::window(Size2 input) {
  Window drawn = trial_.window(
      {std::min<std::size_t>(input.height, 99), std::min<std::size_t>(input.width, 99)}, 3);
  if (trial_.one_in(3)) drawn = {{3, 3}, {1, 1}, {1, 1}, {1, 1, 1, 1}};
  std::size_t& taps = *trial_.pick({&drawn.kernel.height, &drawn.kernel.width});
  taps = size(taps);
  for (std::size_t* each :
       {trial_.pick({&drawn.stride.height, &drawn.stride.width}),
        trial_.pick({&drawn.dilation.height, &drawn.dilation.width}),
        trial_.pick({&drawn.padding.top, &drawn.padding.left, &drawn.padding.right})}) {
    *each = changes() ? trial_.pick<std::size_t>({200, 1U << 24, (1U << 24) + 1}) : size(*each);
  }
  drawn.pad_mode = choice({drawn.pad_mode});
  return drawn;
}

void WildCall::draw_strides(Operand& operand, Form form, Strides kind) {
  const std::size_t rank = operand.shape.size();
  Shape& strides = operand.strides;
  strides = trial_.strides_for(operand.shape, kind);
  if (form != Form::tensor) strides.resize(rank);
  if (!strides.empty() && operand.use != Use::packed_output) {
    std::size_t& stride = strides[trial_.size(0, rank - 1)];
    stride = size(size(stride));
  }
  if (form != Form::tensor) strides.back() = 1;
  operand.steps = strides;
  operand.steps.resize(rank);
  std::size_t packed = 1;
  for (std::size_t axis = rank; axis-- > 0;) {
    std::size_t& step = operand.steps[axis];
    if (form == Form::tensor ? strides.empty() : step == 0) step = packed;
    const double next = static_cast<double>(step) * static_cast<double>(operand.shape[axis]);
    packed = next < overflowing ? step * operand.shape[axis] : SIZE_MAX;
  }
}

// After the others, or else on one of them, beside it in the same rows, or anywhere near.
void WildCall::place(Operand& operand) {
  operand.offset = bytes_;
  if (operand.is_output() && changes(3)) {
    const Operand& other = operands_[trial_.size(0, operands_.size() - 2)];
    const bool can_share_strides = operand.use == Use::output &&
                                   other.shape.size() == operand.shape.size() &&
                                   std::count(other.steps.begin(), other.steps.end(), 0) == 0;
    if (can_share_strides && !trial_.one_in(4)) operand.strides = operand.steps = other.steps;
    const std::size_t row = other.shape.empty() ? 1 : other.shape.back() % 100;
    operand.offset =
        other.offset + trial_.pick<std::size_t>({0, 0, row, trial_.size(1, 40)}) * width_of(other);
    operand.offset -= operand.offset % width_of(operand);
  }
  const double bulk = bulk_of(operand);
  if (bulk >= overflowing) fault_ = "a size overflows";
  too_large_ = too_large_ || (bulk > largest_tried && bulk < overflowing);
  if (bulk <= largest_tried)
    bytes_ = std::max(bytes_, (operand.offset + static_cast<std::size_t>(bulk) + 3) / 4 * 4);
}

const Operand& WildCall::operand(Use use, Form form, Type of, const Shape& lengths, Strides kind) {
  const bool bare = use == Use::packed_output;
  Operand& drawn = operands_.emplace_back(
      Operand{use, bare ? of : type(of), bare ? lengths : shape(lengths), {}, {}});
  if (form == Form::tensor && !bare && trial_.one_in(2) && changes()) {
    drawn.shape.insert(drawn.shape.begin(), trial_.pick<std::size_t>({1, max_rank}), 1);
  }
  draw_strides(drawn, form, trial_.one_in(2) ? Strides::packed : kind);
  place(drawn);
  drawn.null = trial_.one_in(3) && changes();
  if (drawn.null && !is_empty(drawn)) fault_ = "a pointer is null";
  return drawn;
}

ParallelFor WildCall::parallel() {
  const auto backwards = [](void* /*host*/, std::size_t count, Task task) {
    while (count-- > 0) task(count, 0);
  };
  return trial_.one_in(2) ? ParallelFor{} : ParallelFor{size(3), backwards};
}

Memory WildCall::workspace(std::size_t needed, const Operand& tensor) {
  const bool is_used = !is_empty(operands_.back());
  if (!is_empty(tensor) && !tensor.null && changes()) {
    if (is_used) fault_ = "the workspace overlaps a tensor";
    return {tensor.pointer().address, std::max<std::size_t>(needed, 1)};
  }
  if (needed == 0 || trial_.one_in(3)) return {};
  const bool is_short = changes();
  if (is_short && is_used) fault_ = "the workspace is short";
  workspace_ = Buffer(is_short ? trial_.pick({needed - 1, needed / 2}) : needed, trial_.edge());
  return workspace_.memory();
}

void WildCall::fill(const Buffer& buffer) {
  std::generate_n(buffer.data(), buffer.size(),
                  [&] { return static_cast<std::uint8_t>(trial_.size(0, 255)); });
  for (const Operand& operand : operands_) {
    if (operand.type != f32 || operand.is_output()) continue;
    const Shape bytes = bytes_of(operand);
    for (std::size_t i = 0; i < bytes.size(); i += 4) {
      const float value = trial_.real(-4.0F, 4.0F);
      detail::reference::write_as(buffer.data() + bytes[i], 0,
                                  i + 4 == bytes.size() ? factor(value) : value);
    }
  }
}

void WildCall::point_at(const Buffer& inputs, const Buffer& outputs) {
  for (Operand& operand : operands_)
    operand.buffer = (operand.is_output() ? outputs : inputs).data();
}

// Found byte by byte, which the library cannot afford.
bool WildCall::overlaps() const {
  std::vector<std::uint8_t> written(bytes_);
  Shape last_output;
  for (const Operand& operand : operands_) {
    if (!operand.is_output()) continue;
    last_output = bytes_of(operand);
    for (const std::size_t byte : last_output) {
      if (written[byte]++ != 0) return true;
    }
  }
  return std::any_of(operands_.begin(), operands_.end(), [&](const Operand& operand) {
    if (operand.is_output()) return false;
    const Shape read = bytes_of(operand);
    if (operand.use == Use::input_or_output && read == last_output) return false;
    return std::any_of(read.begin(), read.end(), [&](std::size_t byte) { return written[byte]; });
  });
}

Outcome WildCall::check(const std::function<Status()>& library,
                        const std::function<void()>& reference) {
  if (too_large_) return Outcome::too_large_to_try;
  const Buffer before(bytes_ + 256, trial_.edge());
  fill(before);
  const Buffer actual = copy_of(before);
  point_at(actual, actual);
  const Status status = library();
  EXPECT_TRUE(workspace_.margins_intact());
  if (!status.ok()) {
    EXPECT_TRUE(changed_) << "a valid call was refused: " << status.message();
    EXPECT_NE(status.code(), StatusCode::out_of_memory) << status.message();
    EXPECT_NE(std::strstr(status.message(), ": "), nullptr) << status.message();
    EXPECT_TRUE(holds(actual, before)) << "a refused call wrote: " << status.message();
    return Outcome::refused;
  }
  if (fault_ == nullptr && overlaps()) fault_ = "an output overlaps itself or another tensor";
  if (fault_ != nullptr) {
    ADD_FAILURE() << "the call was accepted, but " << fault_;
    return Outcome::computed;
  }
  const bool empty = std::all_of(operands_.begin(), operands_.end(), [](const Operand& operand) {
    return !operand.is_output() || is_empty(operand);
  });
  const Buffer expected = copy_of(before);
  point_at(before, expected);
  if (!empty) reference();
  EXPECT_TRUE(holds(actual, expected)) << "the bytes differ from the reference's";
  return empty ? Outcome::empty : Outcome::computed;
}

}  // namespace qk::test
