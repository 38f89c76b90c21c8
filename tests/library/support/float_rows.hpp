// The operators on rows of floats, against the reference. Passing one array twice runs in place.
#pragma once

#include <cstddef>
#include <functional>

#include "support/array.hpp"
#include "support/lib_float_rows.hpp"
#include "support/trial.hpp"

namespace qk::test {

inline constexpr FloatFunction float_functions[] = {
    FloatFunction::identity, FloatFunction::gelu, FloatFunction::gelu_tanh, FloatFunction::silu,
    FloatFunction::sigmoid,  FloatFunction::tanh, FloatFunction::exp,       FloatFunction::erf};

// Floats around zero, or any codes.
Array bell_array(Trial& trial, Type type, const Shape& shape, Strides strides = Strides::packed,
                 float spread = 3.0F);
std::vector<float> bell_floats(Trial& trial, std::size_t count);
// Replaces a few floats with zeros, huge values, infinities and NaNs of several kinds.
void sprinkle_specials(Trial& trial, const Array& floats);

// `operand` is null for a step that takes none.
testing::AssertionResult check_float_step(const Array& x, const Array* operand, const Array& y,
                                          const FloatStep& step, const Context& context = {});

// What is null is left out of the call.
struct NormCall {
  bool centres;
  const Array* x;
  const Array* y;
  NormParams params{};
  const Array* residual = nullptr;
  const Array* sum = nullptr;
  const Array* floats = nullptr;
  const RowQuantization* rows = nullptr;  // Both of its arrays are given.
};
testing::AssertionResult check_norm(const NormCall& call, const Context& context = {});

testing::AssertionResult check_group_norm(const Array& x, const Array& y, ChannelGroups groups,
                                          const NormParams& params, const Context& context = {});
testing::AssertionResult check_quantize_rows(const Array& x, const Array& y,
                                             const RowQuantization& rows,
                                             const Context& context = {});
testing::AssertionResult check_quantize_weights(const Array& weights, const Array& y, float* scales,
                                                const QuantizeWeightsParams& params,
                                                const Context& context = {});
testing::AssertionResult check_masked_softmax(const Array& x, const Array& y,
                                              const MaskedSoftmaxParams& params,
                                              const Context& context = {});
testing::AssertionResult check_rotary(const Array& x, const Array& y, const RotaryParams& params,
                                      const Context& context = {});

// Each of these operators, and those that move data, on values that overflow where they may.
void visit_float_row_calls(const std::function<void(const std::function<Status()>&)>& visit);

// A RowQuantization with its arrays.
class RowOutputs {
 public:
  explicit RowOutputs(std::size_t rows, bool symmetric = false, std::size_t rotation = 0);

  [[nodiscard]] const Array& scales() const { return scales_; }
  [[nodiscard]] const Array& zero_points() const { return zero_points_; }
  [[nodiscard]] const RowQuantization& request() const { return request_; }

 private:
  Array scales_;
  Array zero_points_;
  RowQuantization request_;
};

}  // namespace qk::test
