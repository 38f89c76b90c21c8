// Bad arguments to the other operators: the status names the argument, and the output is left
// alone.
#include <cfloat>
#include <cstdint>
#include <string>

#include "support/lib.hpp"
#include "support/refusal.hpp"
#include "support/trial.hpp"

namespace qk::test {
namespace {

template <Type x_type, Type y_type>
struct TensorCall {
  Array input = array_of(x_type, {64}, {1});
  Array output{y_type, {64}};
  ConstTensor x{input.pointer(), {3, 4}};
  Tensor y{output.pointer(), {3, 4}};
};

template <auto operation, class Params, Type x_type = u8, Type y_type = u8>
struct UnaryCall : TensorCall<x_type, y_type> {
  Params params{};
  [[nodiscard]] Status run() const { return operation(this->x, this->y, params, {}); }
};
using RequantizeCall = UnaryCall<lib::requantize, RequantizeParams>;
using QuantizeCall = UnaryCall<lib::quantize, QuantizeParams, f32>;
using DequantizeCall = UnaryCall<lib::dequantize, QuantizeParams, u8, f32>;
using SoftmaxCall = UnaryCall<lib::qsoftmax, SoftmaxParams>;

struct LookupCall : TensorCall<u8, u8> {
  LookupTable table{};
  [[nodiscard]] Status run() const { return lib::qlookup(x, table, y); }
};

struct DynamicCall : TensorCall<f32, u8> {
  [[nodiscard]] Status run() const { return lib::quantize_dynamic(x, y).status(); }
};

struct DynamicRowsCall {
  Array input = array_of(f32, {3, 4}, {1});
  Array output{f32, {16}};  // The scales, the zero points, then the codes.
  float* scales = static_cast<float*>(output.pointer().address);
  std::int32_t* zero_points = static_cast<std::int32_t*>(output.pointer().address) + 4;
  Matrix y{output.buffer().data() + 32, 3, 4};
  [[nodiscard]] Status run() const {
    return lib::quantize_dynamic_rows(input.matrix(), y, scales, zero_points);
  }
};

template <auto operation, class Params>
struct PairCall {
  Array input{u8, {64}};
  Array output{u8, {64}};
  ConstTensor a{input.pointer(), {2, 4, 4}};
  ConstTensor b{input.pointer(), {4, 4}};
  Tensor y{output.pointer(), {2, 4, 4}};
  Params params{};
  [[nodiscard]] Status run() const { return operation(a, b, y, params, {}); }
};
using MatmulCall = PairCall<lib::qmatmul, MatmulParams>;

template <auto operation, class Params, std::size_t side>
struct PoolCall {
  Array input{u8, {64}};
  Array output{u8, {64}};
  ConstImage x{input.pointer(), 2, 3, 3, 2};
  Image y{output.pointer(), 2, side, side, 2};
  Params params{};
  [[nodiscard]] Status run() const { return operation(x, y, params, {}); }
};
using MaxPoolCall = PoolCall<lib::max_pool, PoolParams, 3>;
using AveragePoolCall = PoolCall<lib::average_pool, PoolParams, 3>;
using GlobalPoolCall = PoolCall<lib::global_average_pool, UnaryParams, 1>;

template <class Call>
void expect_view_errors() {
  QK_EXPECT_INVALID(Call, "x", c.x.data.address = nullptr);
  QK_EXPECT_INVALID(Call, "x", c.x.data.type = c.x.data.type == f32 ? u8 : f32);
  QK_EXPECT_INVALID(Call, "x", c.x.strides = {1});
  QK_EXPECT_INVALID(Call, "x", c.x.strides = {huge, 1});
  QK_EXPECT_INVALID(Call, "x", c.x.shape = c.y.shape = {huge, 4});
  QK_EXPECT_UNSUPPORTED(Call, "x", c.x.shape = c.y.shape = Shape(max_rank + 1, 1));
  QK_EXPECT_INVALID(Call, "y", c.y.data.address = nullptr);
  QK_EXPECT_INVALID(Call, "y", c.y.data.type = s32);
  QK_EXPECT_INVALID(Call, "y", c.y.shape = {4, 3});
  QK_EXPECT_INVALID(Call, "y", c.y.strides = {0, 1});
  QK_EXPECT_INVALID(Call, "y", c.y.strides = {3, 1});
  QK_EXPECT_INVALID(Call, "y", c.x.data.address = c.output.buffer().data() + 4);
}

template <class Call>
void expect_output_parameter_errors() {
  for (const float scale : bad_scales) QK_EXPECT_INVALID(Call, "y", c.params.y.scale = scale);
  QK_EXPECT_INVALID(Call, "y", c.params.y.zero_point = 256);
}

template <class Call>
void expect_unary_parameter_errors() {
  expect_output_parameter_errors<Call>();
  for (const float scale : bad_scales) QK_EXPECT_INVALID(Call, "x", c.params.x.scale = scale);
  QK_EXPECT_INVALID(Call, "x", c.params.x.zero_point = -1);
}

template <class Call>
void expect_activation_errors() {
  for (const Activation activation : bad_activations) {
    QK_EXPECT_INVALID(Call, "activation", c.params.activation = activation);
  }
}

template <class Call>
void expect_pair_errors() {
  expect_output_parameter_errors<Call>();
  expect_activation_errors<Call>();
  QK_EXPECT_INVALID(Call, "a", c.a.data.address = nullptr);
  QK_EXPECT_INVALID(Call, "a", c.a.data.type = s32);
  QK_EXPECT_INVALID(Call, "b", c.b.data.address = nullptr);
  QK_EXPECT_INVALID(Call, "b", c.b.data.type = f32);
  QK_EXPECT_INVALID(Call, "b", c.b.shape = {3, 4});
  QK_EXPECT_INVALID(Call, "b", c.b.shape = {3, 4, 4});
  QK_EXPECT_INVALID(Call, "y", c.y.data.address = nullptr);
  QK_EXPECT_INVALID(Call, "y", c.y.shape = {4, 4});
  QK_EXPECT_INVALID(Call, "y", c.y.shape = {2, 4, 3});
  QK_EXPECT_INVALID(Call, "y", c.y.strides = {0, 4, 1});
  QK_EXPECT_INVALID(Call, "y", c.a.data.address = c.output.buffer().data() + 1);
  QK_EXPECT_INVALID(Call, "y", c.b.data = c.output.pointer());
  QK_EXPECT_INVALID(Call, "a", c.params.a.scale = 0.0F);
  QK_EXPECT_INVALID(Call, "b", c.params.b.scale = NAN);
  QK_EXPECT_INVALID(Call, "a", c.params.a.zero_point = -1);
  QK_EXPECT_INVALID(Call, "b", c.params.b.zero_point = 256);
}

template <class Call>
void expect_pool_errors() {
  expect_unary_parameter_errors<Call>();
  expect_activation_errors<Call>();
  QK_EXPECT_INVALID(Call, "x", c.x.data.address = nullptr);
  QK_EXPECT_INVALID(Call, "x", c.x.data.type = s32);
  QK_EXPECT_INVALID(Call, "y", c.y.data.type = f32);
  QK_EXPECT_INVALID(Call, "y", c.y.batch = 1);
  QK_EXPECT_INVALID(Call, "y", c.y.height = 2);
  QK_EXPECT_INVALID(Call, "y", c.y.channels = 1);
  QK_EXPECT_INVALID(Call, "y", c.y.batch_stride = 1);
  QK_EXPECT_INVALID(Call, "y", c.x.data = c.output.pointer());
}

template <class Call>
void expect_window_errors() {
  expect_pool_errors<Call>();
  QK_EXPECT_INVALID(Call, "window", c.params.window.kernel.width = 0);
  QK_EXPECT_INVALID(Call, "window", c.params.window.stride.height = 0);
  QK_EXPECT_INVALID(Call, "window", c.params.window.dilation.height = 0);
  QK_EXPECT_INVALID(Call, "x", c.params.window.kernel.height = 9);
}

TEST(Errors, OfAddAndMultiply) {
  expect_pair_errors<PairCall<lib::qadd, BinaryParams>>();
  expect_pair_errors<PairCall<lib::qsub, BinaryParams>>();
  expect_pair_errors<PairCall<lib::qmul, BinaryParams>>();
}

TEST(Errors, OfMatmul) {
  expect_pair_errors<MatmulCall>();
  QK_EXPECT_INVALID(MatmulCall, "a", c.a.shape = {4});
  QK_EXPECT_UNSUPPORTED(MatmulCall, "y", c.y.strides = {16, 1, 4});
  QK_EXPECT_INVALID(MatmulCall, "y", c.a.data = c.output.pointer());
  QK_EXPECT_INVALID(MatmulCall, "a", c.params.a.scale = two_scales);
  QK_EXPECT_INVALID(MatmulCall, "b", c.params.b.scale = two_scales);
  QK_EXPECT_INVALID(MatmulCall, "gain", c.params.gain = INFINITY);
  QK_EXPECT_UNSUPPORTED(MatmulCall, "a", c.a = {c.a.data, {2, 4, 33026}, {0, 0, 0}};
                        c.b = {c.b.data, {33026, 4}, {0, 0}});
}

TEST(Errors, OfRequantize) {
  expect_view_errors<RequantizeCall>();
  expect_unary_parameter_errors<RequantizeCall>();
  expect_activation_errors<RequantizeCall>();
  QK_EXPECT_INVALID(RequantizeCall, "x", c.params.x.scale = two_scales);
  QK_EXPECT_INVALID(RequantizeCall, "axis", c.params.y.scale = two_scales; c.params.axis = 2);
  QK_EXPECT_INVALID(RequantizeCall, "x", c.x.data.type = s32; c.params.x.zero_point = 1);
}

TEST(Errors, OfQuantizeAndDequantize) {
  expect_view_errors<QuantizeCall>();
  expect_view_errors<DequantizeCall>();
  expect_activation_errors<QuantizeCall>();
  expect_activation_errors<DequantizeCall>();
  for (const float scale : bad_scales) {
    QK_EXPECT_INVALID(QuantizeCall, "y", c.params.quantization.scale = scale);
  }
  QK_EXPECT_INVALID(QuantizeCall, "y", c.params.quantization.scale = two_scales);
  QK_EXPECT_INVALID(QuantizeCall, "y", c.params.quantization.zero_point = -1);
  QK_EXPECT_INVALID(DequantizeCall, "x", c.params.quantization.scale = -INFINITY);
  QK_EXPECT_INVALID(DequantizeCall, "x", c.params.quantization.zero_point = 256);
}

TEST(Errors, OfDynamicQuantization) {
  expect_view_errors<DynamicCall>();
  for (const Values& last : {Values{1, NAN}, Values{-NAN, 1}, Values{1, HUGE_VAL},
                             Values{-HUGE_VAL, 1}, Values{-FLT_MAX, FLT_MAX}}) {
    const auto value_of = [&](std::size_t i) { return i < 10 ? 1.0 : last[i % 2]; };
    QK_EXPECT_INVALID(DynamicCall, "x", c.input.fill(value_of));
    QK_EXPECT_INVALID(DynamicRowsCall, "x", c.input.fill(value_of));
  }
  QK_EXPECT_INVALID(DynamicRowsCall, "y", c.y.rows = 2);
  QK_EXPECT_INVALID(DynamicRowsCall, "scales", c.scales = nullptr);
  QK_EXPECT_INVALID(DynamicRowsCall, "zero_points", c.zero_points = nullptr);
  QK_EXPECT_INVALID(DynamicRowsCall, "scales", c.scales += 6);
  QK_EXPECT_INVALID(DynamicRowsCall, "scales",
                    c.scales = static_cast<float*>(c.input.pointer().address));
  QK_EXPECT_INVALID(DynamicRowsCall, "zero_points", c.zero_points -= 2);
}

TEST(Errors, OfPools) {
  expect_window_errors<MaxPoolCall>();
  expect_window_errors<AveragePoolCall>();
  expect_pool_errors<GlobalPoolCall>();
  const Array large(u8, {2, 1, (1U << 23) + 1, 2});
  QK_EXPECT_UNSUPPORTED(GlobalPoolCall, "x", c.x = large.image());
}

TEST(Errors, OfLookup) {
  expect_view_errors<LookupCall>();
  QK_EXPECT_INVALID(LookupCall, "x", c.table.x_type = s8);
  QK_EXPECT_INVALID(LookupCall, "y", c.table.y_type = s8);
  const auto same = [](double x) { return x; };
  EXPECT_TRUE(invalid(lib::lookup_table(s32, u8, {}, same).status(), "x"));
  EXPECT_TRUE(invalid(lib::lookup_table(u8, f32, {}, same).status(), "y"));
  EXPECT_TRUE(invalid(lib::lookup_table(u8, u8, {{}, {0.0F, 0}}, same).status(), "y"));
}

TEST(Errors, OfSoftmax) {
  expect_view_errors<SoftmaxCall>();
  expect_unary_parameter_errors<SoftmaxCall>();
  QK_EXPECT_INVALID(SoftmaxCall, "axis", c.params.axis = 2);
  QK_EXPECT_INVALID(SoftmaxCall, "axis", c.params.axis = -3);
}

template <class Call, class Change>
std::string message_after(Change change) {
  Call call;
  change(call);
  return call.run().message();
}
#define QK_EXPECT_MESSAGE(Call, message, ...) \
  EXPECT_EQ(message_after<Call>([&](auto& c) { __VA_ARGS__; }), message)

TEST(StatelessErrors, GiveWhatCameAndWhatWasExpected) {
  using AddCall = PairCall<lib::qadd, BinaryParams>;
  const float scales[] = {1.0F, 1.0F, -1.0F, 1.0F};
  const std::int32_t zeros[] = {0, 256, 0, 0};
  QK_EXPECT_MESSAGE(SoftmaxCall, "y: axis 1 has length 5, and x's has 4", c.y.shape = {3, 5});
  QK_EXPECT_MESSAGE(SoftmaxCall, "y: has rank 1, and x has 2", c.y.shape = {12});
  QK_EXPECT_MESSAGE(SoftmaxCall, "x: has 1 strides for rank 2", c.x.strides = {1});
  QK_EXPECT_MESSAGE(SoftmaxCall, "axis: -3 is outside a tensor of rank 2", c.params.axis = -3);
  QK_EXPECT_MESSAGE(SoftmaxCall, "x: zero point -1 does not fit uint8", c.params.x.zero_point = -1);
  QK_EXPECT_MESSAGE(DequantizeCall,
                    "y: its strides make elements overlap: axis 0 has stride 3, and needs 4",
                    c.y.strides = {3, 1});
  QK_EXPECT_MESSAGE(RequantizeCall, "x: has 2 scales, and needs 1, or 4 for their axis",
                    c.params.x.scale = two_scales);
  QK_EXPECT_MESSAGE(RequantizeCall, "x: scale of channel 2 is negative", c.params.x.scale = scales);
  QK_EXPECT_MESSAGE(RequantizeCall,
                    "y: zero point of channel 1 is 256, and its type allows 0 to 255",
                    c.params.y.zero_point = zeros);
  QK_EXPECT_MESSAGE(
      AddCall, "b: does not broadcast with a: on axis 1 of the result, it has length 3 and a has 4",
      c.b.shape = {3, 4});
  QK_EXPECT_MESSAGE(AddCall, "y: axis 0 has length 1, where a has 2 and b has 1",
                    c.y.shape = {1, 4, 4});
  QK_EXPECT_MESSAGE(MaxPoolCall, "y: is 2 by 3 pixels, and the pool gives 3 by 3", c.y.height = 2);
  QK_EXPECT_MESSAGE(
      MaxPoolCall,
      "x: is smaller than the window: a side of 3, or 3 with padding, and a reach of 9",
      c.params.window.kernel.height = 9);
  QK_EXPECT_MESSAGE(DynamicRowsCall, "y: is 2 by 4, and x is 3 by 4", c.y.rows = 2);
}

TEST(StatelessErrors, WhatAFixedPointRoundingCannotExpress) {
  using AddCall = PairCall<lib::qadd, BinaryParams>;
  using MulCall = PairCall<lib::qmul, BinaryParams>;
  using AverageCall = PoolCall<lib::average_pool, PoolParams, 3>;
  using MeanCall = PoolCall<lib::global_average_pool, UnaryParams, 1>;
  const float four_scales[] = {1.0F, 1.0F, 1.0F, 1.0F};
  for (const Rounding rounding : fixed_point_roundings) {
    QK_EXPECT_UNSUPPORTED(MatmulCall, "gain", c.params.rounding = rounding; c.params.gain = 2.0F);
    QK_EXPECT_UNSUPPORTED(MatmulCall, "a", c.params.rounding = rounding;
                          c.params.a.scale = four_scales);
    QK_EXPECT_UNSUPPORTED(SoftmaxCall, "rounding", c.params.rounding = rounding);
  }
  QK_EXPECT_UNSUPPORTED(AverageCall, "y", c.params.rounding = Rounding::tflite;
                        c.params.y.scale = 2.0F);
  QK_EXPECT_UNSUPPORTED(AverageCall, "y", c.params.rounding = Rounding::tflite;
                        c.params.x.zero_point = 1);
  QK_EXPECT_UNSUPPORTED(AverageCall, "y", c.params.rounding = Rounding::tflite; c.y.data.type = s8;
                        c.params.y.zero_point = -128);
  QK_EXPECT_UNSUPPORTED(AverageCall, "x", c.params.rounding = Rounding::tvm_upward;
                        c.params.x.scale = 0x1p21F);
  QK_EXPECT_UNSUPPORTED(MeanCall, "x", c.params.rounding = Rounding::tvm_upward;
                        c.params.x.scale = 0x1p20F);
  QK_EXPECT_INVALID(AddCall, "rounding", c.params.rounding = static_cast<Rounding>(5));

  const FixedPoint one;
  const ChannelFixedPoint ones;
  const BinaryFixedPoint three_ones;
  QK_EXPECT_INVALID(MeanCall, "multiplier", c.params.multiplier = &one);
  QK_EXPECT_INVALID(RequantizeCall, "multipliers", c.params.multipliers = &ones);
  QK_EXPECT_INVALID(MatmulCall, "multipliers", c.params.multipliers = &ones);
  QK_EXPECT_INVALID(AddCall, "multipliers", c.params.multipliers = &three_ones);
  QK_EXPECT_INVALID(MulCall, "multipliers", c.params.multipliers = &three_ones);
  QK_EXPECT_UNSUPPORTED(AddCall, "multipliers", c.params.rounding = Rounding::tflite;
                        c.params.multipliers = &three_ones);
  const std::int32_t two_shifts[] = {0, 0};
  for (const ChannelFixedPoint& bad :
       {ChannelFixedPoint{-(1 << 30), 0}, ChannelFixedPoint{(1 << 30) - 1, 0},
        ChannelFixedPoint{1 << 30, two_shifts}}) {
    QK_EXPECT_INVALID(RequantizeCall, "multipliers", c.params.rounding = Rounding::tflite;
                      c.params.multipliers = &bad);
  }
}

}  // namespace
}  // namespace qk::test
