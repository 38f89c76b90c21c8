#include "support/float_rows.hpp"

#include <cstdint>
#include <cstring>
#include <map>

#include "qk/reference/reference.hpp"

namespace qk::test {
namespace {

// The library's scales and zero points are the reference's.
testing::AssertionResult same_row_outputs(const RowQuantization& actual,
                                          const RowOutputs& expected) {
  const auto same = [](const void* found, const Array& wanted) {
    return found == nullptr ||
           std::memcmp(found, wanted.buffer().data(), wanted.buffer().size()) == 0;
  };
  if (same(actual.scales, expected.scales()) && same(actual.zero_points, expected.zero_points()))
    return testing::AssertionSuccess();
  return testing::AssertionFailure() << "the scales or zero points differ";
}

// In place, the reference reads and writes its own copy of y.
template <class Library, class Reference>
testing::AssertionResult agree_on(const Array& x, const Array& y, Library library,
                                  Reference specification) {
  return agree(
      y, [&](const Array& out) { return library(x.tensor(), out.tensor()); },
      [&](const Array& out) { specification((&x == &y ? out : x).tensor(), out.tensor()); });
}

}  // namespace

Array bell_array(Trial& trial, Type type, const Shape& shape, Strides strides, float spread) {
  Array drawn = trial.array(type, shape, strides);
  if (type == f32)
    drawn.fill([&](std::size_t) { return static_cast<float>(trial.normal()) * spread; });
  return drawn;
}

std::vector<float> bell_floats(Trial& trial, std::size_t count) {
  std::vector<float> drawn(count);
  for (float& value : drawn) value = static_cast<float>(trial.normal());
  return drawn;
}

void sprinkle_specials(Trial& trial, const Array& floats) {
  const std::size_t count = floats.buffer().size() / 4;
  for (int i = 0; i < 3 && count != 0 && floats.type() == f32; ++i) {
    const auto bits = trial.pick<std::uint32_t>({0, 0x80000000, 0x7F7FFFFF, 0xFF7FFFFF, 0x7F800000,
                                                 0xFF800000, 0x7FC00000, 0xFFC00123, 0x7F800001});
    std::memcpy(floats.buffer().data() + 4 * trial.size(0, count - 1), &bits, 4);
  }
}

testing::AssertionResult check_float_step(const Array& x, const Array* operand, const Array& y,
                                          const FloatStep& step, const Context& context) {
  const Array second = (operand != nullptr ? *operand : x).clone();
  return agree_on(
      x, y,
      [&](const Tensor& in, const Tensor& out) {
        return operand != nullptr ? lib::float_step(in, operand->tensor(), out, step, context)
                                  : lib::float_step(in, out, step, context);
      },
      [&](const Tensor& in, const Tensor& out) {
        detail::reference::float_step(in, second.tensor(), out, step);
      });
}

testing::AssertionResult check_norm(const NormCall& call, const Context& context) {
  std::map<const Array*, Array> copies;
  for (const Array* array : {call.x, call.y, call.residual, call.sum, call.floats}) {
    if (array != nullptr) copies.emplace(array, array->clone());
  }
  const auto own = [](const Array* array) { return array != nullptr ? array->matrix() : Matrix{}; };
  const auto copy = [&](const Array* array) {
    return own(array != nullptr ? &copies[array] : array);
  };
  const RowQuantization asked = call.rows != nullptr ? *call.rows : RowQuantization{};
  const RowOutputs expected(call.x->shape()[0], asked.symmetric, asked.rotation);
  detail::reference::normalize_each_row(call.centres, copy(call.x), copy(call.y), call.params,
                                        {copy(call.residual), copy(call.sum), copy(call.floats),
                                         call.rows != nullptr ? &expected.request() : nullptr});
  const Status status = (call.centres ? lib::layer_norm : lib::rms_norm)(
      own(call.x), own(call.y), call.params, context,
      {own(call.residual), own(call.sum), own(call.floats), call.rows});
  if (!status.ok()) return succeeded(status);
  for (const auto& [array, wanted] : copies) {
    if (testing::AssertionResult same = same_bytes(*array, wanted); !same) return same;
  }
  return same_row_outputs(asked, expected);
}

testing::AssertionResult check_group_norm(const Array& x, const Array& y, ChannelGroups groups,
                                          const NormParams& params, const Context& context) {
  return agree_on(
      x, y,
      [&](const Tensor& in, const Tensor& out) {
        return lib::group_norm(in, out, groups, params, context);
      },
      [&](const Tensor& in, const Tensor& out) {
        detail::reference::group_norm(in, out, groups, params);
      });
}

testing::AssertionResult check_quantize_rows(const Array& x, const Array& y,
                                             const RowQuantization& rows, const Context& context) {
  const RowOutputs expected(y.shape()[0], rows.symmetric, rows.rotation);
  const testing::AssertionResult codes = agree(
      y,
      [&](const Array& out) { return lib::quantize_rows(x.matrix(), out.matrix(), rows, context); },
      [&](const Array& out) {
        detail::reference::quantize_rows(x.matrix(), out.matrix(), expected.request());
      });
  return codes ? same_row_outputs(rows, expected) : codes;
}

testing::AssertionResult check_quantize_weights(const Array& weights, const Array& y, float* scales,
                                                const QuantizeWeightsParams& params,
                                                const Context& context) {
  const RowOutputs expected(y.shape()[0]);
  const testing::AssertionResult codes = agree(
      y,
      [&](const Array& out) {
        return lib::quantize_weights(weights.matrix(), out.matrix(), scales, params, context);
      },
      [&](const Array& out) {
        detail::reference::quantize_weights(weights.matrix(), out.matrix(),
                                            expected.request().scales, params);
      });
  return codes ? same_row_outputs({scales}, expected) : codes;
}

testing::AssertionResult check_masked_softmax(const Array& x, const Array& y,
                                              const MaskedSoftmaxParams& params,
                                              const Context& context) {
  return agree_on(
      x, y,
      [&](const Tensor& in, const Tensor& out) {
        return lib::masked_softmax(in, out, params, context);
      },
      [&](const Tensor& in, const Tensor& out) {
        detail::reference::masked_softmax(in, out, params);
      });
}

testing::AssertionResult check_rotary(const Array& x, const Array& y, const RotaryParams& params,
                                      const Context& context) {
  return agree_on(
      x, y,
      [&](const Tensor& in, const Tensor& out) {
        return lib::rotary_embedding(in, out, params, context);
      },
      [&](const Tensor& in, const Tensor& out) {
        detail::reference::rotary_embedding(in, out, params);
      });
}

RowOutputs::RowOutputs(std::size_t rows, bool symmetric, std::size_t rotation)
    : scales_(f32, {rows}),
      zero_points_(s32, {rows}),
      request_{static_cast<float*>(scales_.pointer().address),
               static_cast<std::int32_t*>(zero_points_.pointer().address), symmetric, rotation} {}

void visit_float_row_calls(const std::function<void(const std::function<Status()>&)>& visit) {
  const Array vast = array_of(f32, {3, 48}, {3e38, 0, -3e38, 1e-40, 3e38});
  const Array x = array_of(f32, {3, 48}, {1e30, 0, -1, 1e-40, 0});
  const Array y(f32, {3, 48});
  const Array codes(s8, {3, 48});
  const RowOutputs rows(3, false, 16);
  const Matrix table{x.pointer(), 3, 24};
  const std::int32_t sources[] = {2, -1, 0};
  for (const FloatFunction function : float_functions)
    visit([&] {
      return lib::float_step(vast.tensor(), vast.tensor(), y.tensor(),
                             {function, FloatCombine::add});
    });
  visit([&] {
    return lib::layer_norm(vast.matrix(), codes.matrix(), {}, {}, {{}, {}, {}, &rows.request()});
  });
  visit([&] { return lib::rms_norm(vast.matrix(), y.matrix(), {}); });
  visit([&] { return lib::group_norm(vast.tensor(), y.tensor(), {6}, {}); });
  visit([&] { return lib::masked_softmax(vast.tensor(), y.tensor(), {3e38F, true}); });
  visit([&] { return lib::rotary_embedding(vast.tensor(), y.tensor(), {table, table}); });
  visit([&] { return lib::rotary_tables({y.pointer(), 1, 48}, {x.pointer(), 1, 48}); });
  visit([&] { return lib::quantize_rows(x.matrix(), codes.matrix(), rows.request()); });
  visit([&] { return lib::quantize_weights(x.matrix(), codes.matrix(), rows.request().scales); });
  visit([&] { return lib::rotate_rows(x.matrix(), y.matrix(), 16); });
  visit([&] { return lib::copy(x.tensor(), {y.pointer(), {3, 48}, {1, 3}}); });
  visit([&] { return lib::remap(x.tensor(), y.tensor(), {{sources}}); });
}

}  // namespace qk::test
