// One call whose arguments are drawn valid, but now and then changed with no regard to validity.
// Its tensors lie in one buffer, so they may also overlap in any way.
#pragma once

#include <gtest/gtest.h>

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <vector>

#include "qk/core/context.hpp"
#include "qk/core/params.hpp"
#include "support/trial.hpp"

namespace qk::test {

enum class Form { tensor, matrix, image };

enum class Use {
  input,
  input_or_output,  // An input that may be the output itself.
  output,
  packed_output,  // A bare pointer, whose type and shape the callee takes on trust.
};

struct Operand {
  Use use;
  Type type;
  Shape shape;
  Shape strides;  // As they are passed.
  Shape steps;    // What they mean.
  std::size_t offset = 0;
  bool null = false;
  std::uint8_t* buffer = nullptr;  // Set for each run.

  [[nodiscard]] bool is_output() const { return use == Use::output || use == Use::packed_output; }
  [[nodiscard]] Pointer pointer() const { return {null ? nullptr : buffer + offset, type}; }
  [[nodiscard]] Tensor tensor() const { return {pointer(), shape, strides}; }
  [[nodiscard]] Matrix matrix() const { return {pointer(), shape[0], shape[1], strides[0]}; }
  [[nodiscard]] Image image() const {
    return {pointer(), shape[0], shape[1], shape[2], shape[3], strides[2], strides[1], strides[0]};
  }
};

enum class Outcome { computed, refused, empty, too_large_to_try };

class WildCall {
 public:
  explicit WildCall(Trial& trial);

  // Whether to change the next argument. A call with no change must succeed.
  bool changes(std::size_t weight = 1);

  std::size_t size(std::size_t valid);
  Shape shape(Shape valid);
  Type type(Type valid);
  int axis(std::size_t valid, std::size_t rank);
  float factor(float valid);
  PerChannel<float> factors(std::size_t count, float least, float most);
  Quantization quantization(Type of);
  ChannelQuantization channels(Type of, std::size_t count);
  Activation activation(float scale);
  Rounding rounding();
  // Ready-made multipliers for the last rounding, or null.
  const FixedPoint* multiplier();
  const BinaryFixedPoint* binary_multipliers();
  const ChannelFixedPoint* multipliers(std::size_t count);
  Window window(Size2 input);
  // An enumerator that may not exist.
  template <class Enum>
  Enum choice(std::initializer_list<Enum> valid) {
    return changes() ? static_cast<Enum>(trial_.pick({-1, 99})) : trial_.pick(valid);
  }

  const Operand& operand(Use use, Form form, Type of, const Shape& lengths, Strides kind);
  ParallelFor parallel();
  // None, or `needed` bytes, or too few, or some that belong to `tensor`. Call it within `check`.
  Memory workspace(std::size_t needed, const Operand& tensor);

  // Either the library refuses, names an argument and changes no byte, or it changes just the bytes
  // that the reference does. The reference reads its inputs from a copy that nothing overwrites.
  Outcome check(const std::function<Status()>& library, const std::function<void()>& reference);

 private:
  bool gives_multipliers();
  FixedPoint fixed_point();
  void draw_strides(Operand& operand, Form form, Strides kind);
  void place(Operand& operand);
  void fill(const Buffer& buffer);
  void point_at(const Buffer& inputs, const Buffer& outputs);
  [[nodiscard]] bool overlaps() const;

  Trial& trial_;
  std::size_t rarity_;
  Scales scales_;
  bool changed_ = false;
  bool too_large_ = false;
  const char* fault_ = nullptr;  // Set if the call is known to be invalid.
  std::size_t bytes_ = 0;
  std::deque<Operand> operands_;
  std::deque<Channels> arrays_;
  Rounding rounding_ = Rounding::ort;
  BinaryFixedPoint binary_multipliers_;
  ChannelFixedPoint multipliers_;
  Buffer workspace_;
};

}  // namespace qk::test
