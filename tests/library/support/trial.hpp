// Seeded random test data, the same with every standard library.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <vector>

#include "qk/core/quantization.hpp"
#include "qk/core/window.hpp"
#include "support/array.hpp"

namespace qk::test {

enum class Strides {
  packed,
  gaps,  // The last axis is contiguous, and the others may have gaps.
  any,   // The axes lie in any order, and each may have gaps.
};

enum class Scales {
  ordinary,
  ties,     // Powers of two, so that many results fall halfway between two codes.
  extreme,  // So large or small that their products and ratios leave float32.
};

inline constexpr Rounding fixed_point_roundings[] = {Rounding::tflite, Rounding::tflite_single,
                                                     Rounding::tvm_upward, Rounding::tvm_nearest};

// Owns the arrays that a ChannelQuantization views.
struct Channels {
  std::vector<float> scales{1.0F};
  std::vector<std::int32_t> zero_points{0};

  [[nodiscard]] ChannelQuantization view() const { return {scales, zero_points}; }
};

// Likewise for a ChannelFixedPoint.
struct Multipliers {
  std::vector<std::int32_t> multipliers;
  std::vector<std::int32_t> shifts;

  [[nodiscard]] ChannelFixedPoint view() const { return {multipliers, shifts}; }
};

class Trial {
 public:
  explicit Trial(std::uint32_t seed, Edge edge = Edge::end) : state_(seed), edge_(edge) {}

  [[nodiscard]] Edge edge() const { return edge_; }

  // Ranges include both ends.
  std::size_t size(std::size_t least, std::size_t most);
  int integer(int least, int most);
  float real(float least, float most);
  double normal();
  bool one_in(std::size_t n) { return size(1, n) == 1; }
  template <class T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[size(0, choices.size() - 1)];
  }
  template <class T>
  void shuffle(std::vector<T>& items) {
    for (std::size_t i = items.size(); i > 1; --i) std::swap(items[i - 1], items[size(0, i - 1)]);
  }

  Type byte_type() { return pick({u8, s8}); }
  Scales scale_kind();
  float scale(Scales kind);
  int zero_point(Type type);
  Quantization quantization(Type type, Scales kind) { return {scale(kind), zero_point(type)}; }
  // Each of the two arrays has either `count` values or one.
  Channels channels(Type type, Scales kind, std::size_t count);
  // At times, makes some of the scales negative, as only those of weights may be.
  void mix_signs(std::vector<float>& scales);
  // Mostly within a factor of four of `ratio`, and at times zero, tiny or huge.
  FixedPoint multiplier(double ratio);
  Multipliers multipliers(std::size_t count, double ratio);
  // None, or bounds that cut off some of the codes at this scale.
  Activation activation(float output_scale);
  // Fits the input, with at least one output.
  Window window(Size2 input, std::size_t largest_kernel);
  Shape shape(std::size_t rank);
  Shape strides_for(const Shape& shape, Strides kind);

  // Random bytes, in the gaps too. At times 8-bit elements take only their two extreme values.
  Array array(Type type, const Shape& shape, Strides strides = Strides::packed);

 private:
  std::uint64_t bits();

  std::uint64_t state_;
  Edge edge_;
};

// Runs `count` trials at alternating edges, and stops at the first that fails, naming its seed.
void run_all_trials(std::size_t count, const std::function<void(Trial&)>& body);
// The same, but with QK_TEST_FEWER_TRIALS set a large count shrinks to about a third.
void run_trials(std::size_t count, const std::function<void(Trial&)>& body);

// Runs `count` trials in each rounding but ort.
void run_fixed_point_trials(std::size_t count, const std::function<void(Trial&, Rounding)>& body);

// Runs a trial at each edge for each size.
void run_sizes(const Shape& sizes, const std::function<void(Trial&, std::size_t)>& body);

// Every length up to `all_up_to`, then those around each power of two up to `largest`.
Shape tail_sizes(std::size_t all_up_to, std::size_t largest);

}  // namespace qk::test
