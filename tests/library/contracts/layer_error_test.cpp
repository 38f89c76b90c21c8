// Bad arguments to the layers: the status names the argument, and the output is left alone.
#include <cstdint>
#include <string>
#include <utility>

#include "support/lib.hpp"
#include "support/refusal.hpp"

namespace qk::test {
namespace {

const std::int32_t two_integers[] = {0, 0};
const std::int32_t six_integers[6] = {};
const float six_reals[6] = {};
const ChannelQuantization per_tensor{};

// Four channels in and six out, over five rows or pixels.
struct LayerCall {
  Array input{u8, {64}};
  Array filters{s8, {256}};
  Array output{u8, {256}};
  Buffer memory{16, Edge::end};
  Buffer scratch{1U << 21, Edge::end};

  ConstPointer weights = filters.pointer();
  PackOptions pack_options{};
  Type type = u8;
  ChannelQuantization input_quantization{};
  Quantization output_quantization{};
  Bias bias{};
  Activation activation{};
  StageOptions options{};
  LookupTable table{};
  ResidualAdd add{};
  Context context{};

  template <class Run>
  Status with_stage(const Result<PackedWeights>& packed, Run run) const {
    if (!packed.ok()) return packed.status();
    const Result<OutputStage> stage = lib::output_stage(
        type, *packed, input_quantization, output_quantization, bias, activation, options);
    return stage.ok() ? run(*packed, *stage) : stage.status();
  }
};

struct DenseCall : LayerCall {
  DenseDesc desc{6, 4};
  ConstMatrix x{input.pointer(), 5, 4};
  Matrix y{output.pointer(), 5, 6};
  DenseExtras extras{};

  [[nodiscard]] Status run() const {
    return with_stage(lib::pack_dense(weights, desc, pack_options),
                      [&](const PackedWeights& packed, const OutputStage& stage) {
                        return lib::qdense(x, packed, stage, y, context, extras);
                      });
  }
};

template <bool transposed>
struct ImageCall : LayerCall {
  ConvDesc desc{6, 4, {{1, 3}, {1, 1}, {1, 1}, {0, 1, 0, 1}}};
  ConstImage x{input.pointer(), 1, 1, 5, 4};
  Image y{output.pointer(), 1, 1, 5, 6};
  ConvExtras extras{};

  [[nodiscard]] Status run() const {
    return with_stage(transposed ? lib::pack_conv_transpose(weights, {desc}, pack_options)
                                 : lib::pack_conv(weights, desc, pack_options),
                      [&](const PackedWeights& packed, const OutputStage& stage) {
                        const auto convolve = transposed ? lib::qconv_transpose : lib::qconv;
                        return convolve(x, packed, stage, y, context, extras);
                      });
  }
};
using ConvCall = ImageCall<false>;
using TransposedCall = ImageCall<true>;

template <class Call>
class LayerErrors : public testing::Test {};
using LayerCalls = testing::Types<DenseCall, ConvCall, TransposedCall>;
TYPED_TEST_SUITE(LayerErrors, LayerCalls, );

TYPED_TEST(LayerErrors, WhenPacking) {
  QK_EXPECT_INVALID(TypeParam, "weights", c.weights.address = nullptr);
  QK_EXPECT_INVALID(TypeParam, "weights", c.weights.type = f32);
  QK_EXPECT_INVALID(TypeParam, "weights", c.desc.output_channels = huge);
  QK_EXPECT_INVALID(TypeParam, "weights", c.desc.input_channels = huge);
  for (const float scale : {-INFINITY, NAN, INFINITY}) {
    QK_EXPECT_INVALID(TypeParam, "weights", c.desc.quantization.scale = scale);
  }
  QK_EXPECT_INVALID(TypeParam, "weights", c.desc.quantization.scale = two_scales);
  QK_EXPECT_INVALID(TypeParam, "weights", c.desc.quantization.scale = {nullptr, 6});
  QK_EXPECT_INVALID(TypeParam, "weights", c.desc.quantization.zero_point = 128);
  QK_EXPECT_INVALID(TypeParam, "weights", c.desc.quantization.zero_point = two_integers);
  QK_EXPECT_INVALID(TypeParam, "memory", c.pack_options.memory = c.memory.memory());
}

TYPED_TEST(LayerErrors, WhenMakingTheStage) {
  for (const float scale : bad_scales) {
    QK_EXPECT_INVALID(TypeParam, "input", c.input_quantization.scale = scale);
    QK_EXPECT_INVALID(TypeParam, "output", c.output_quantization.scale = scale);
    QK_EXPECT_INVALID(TypeParam, "residual", c.add.sum.scale = scale; c.options.residual = &c.add);
  }
  for (const Activation activation : bad_activations) {
    QK_EXPECT_INVALID(TypeParam, "activation", c.activation = activation);
  }
  for (const float value : {NAN, INFINITY}) {
    QK_EXPECT_INVALID(TypeParam, "gain", c.options.gain = value);
    QK_EXPECT_INVALID(TypeParam, "shift", c.options.shift = value);
    QK_EXPECT_INVALID(TypeParam, "slope", c.options.slope = value);
    const float bias[6] = {0, 0, 0, 0, 0, value};
    QK_EXPECT_INVALID(TypeParam, "bias", c.bias = bias);
  }
  const float four_scales[] = {1.0F, 2.0F, 3.0F, 4.0F};
  QK_EXPECT_INVALID(TypeParam, "input", c.input_quantization.scale = four_scales);
  QK_EXPECT_INVALID(TypeParam, "input", c.input_quantization.zero_point = 256);
  QK_EXPECT_INVALID(TypeParam, "output", c.output_quantization.zero_point = -1);
  QK_EXPECT_INVALID(TypeParam, "bias", c.bias = two_integers);
  QK_EXPECT_INVALID(TypeParam, "bias", c.bias = {c.input.pointer(), 6});
  QK_EXPECT_INVALID(TypeParam, "bias", c.bias = {{nullptr, s32}, 6});
  QK_EXPECT_INVALID(TypeParam, "gain", c.options.gain = two_scales);
  QK_EXPECT_INVALID(TypeParam, "table", c.table.x_type = s8; c.options.table = &c.table);
  QK_EXPECT_INVALID(TypeParam, "memory", c.options.memory = c.memory.memory());
}

TYPED_TEST(LayerErrors, WhenTheOutputTypeCannotTakeAFeature) {
  QK_EXPECT_INVALID(TypeParam, "bias", c.type = s32; c.bias = six_reals);
  QK_EXPECT_INVALID(TypeParam, "activation", c.type = s32; c.activation = relu);
  QK_EXPECT_INVALID(TypeParam, "gain", c.type = s32; c.options.gain = 2.0F);
  QK_EXPECT_INVALID(TypeParam, "table", c.type = f32; c.options.table = &c.table);
  QK_EXPECT_INVALID(TypeParam, "residual", c.type = f32; c.options.residual = &c.add);
}

TYPED_TEST(LayerErrors, WhenRunning) {
  QK_EXPECT_INVALID(TypeParam, "x", c.x.data.address = nullptr);
  QK_EXPECT_INVALID(TypeParam, "x", c.x.data.type = f32);
  QK_EXPECT_INVALID(TypeParam, "y", c.y.data.address = nullptr);
  QK_EXPECT_INVALID(TypeParam, "y", c.y.data.type = s8);
  QK_EXPECT_INVALID(TypeParam, "y", c.x.data = c.output.pointer());
  QK_EXPECT_INVALID(TypeParam, "y", c.x.data.address = c.output.buffer().data() + 29);
  QK_EXPECT_INVALID(TypeParam, "x", c.input_quantization.zero_point = -1);
  QK_EXPECT_INVALID(TypeParam, "workspace", c.context.workspace = {c.memory.data(), 1});
  QK_EXPECT_INVALID(TypeParam, "workspace", c.context.workspace = c.scratch.memory();
                    c.x.data.address = c.scratch.data() + 64);
}

// As when one arena is handed to everything.
TYPED_TEST(LayerErrors, WhenMemoryIsSharedWithWhatIsStillNeeded) {
  QK_EXPECT_INVALID(TypeParam, "memory", c.pack_options.memory = c.scratch.memory();
                    c.weights.address = c.scratch.data());
  QK_EXPECT_INVALID(TypeParam, "memory",
                    c.pack_options.memory = c.options.memory = c.scratch.memory());
  QK_EXPECT_INVALID(TypeParam, "memory", c.options.memory = c.scratch.memory();
                    c.bias = {{c.scratch.data() + 64, s32}, 6});
  QK_EXPECT_INVALID(TypeParam, "workspace",
                    c.pack_options.memory = c.context.workspace = c.scratch.memory());
  QK_EXPECT_INVALID(TypeParam, "workspace",
                    c.options.memory = c.context.workspace = c.scratch.memory());
}

TYPED_TEST(LayerErrors, WhenYOverlapsWhatTheCallReads) {
  for (const bool in_stage : {false, true}) {
    for (const std::size_t offset : {40, 64, 700}) {
      TypeParam call;
      (in_stage ? call.options.memory : call.pack_options.memory) = call.scratch.memory();
      call.y.data.address = call.scratch.data() + offset;
      EXPECT_TRUE(invalid(call.run(), "y", "overlaps the packed weights or the stage")) << offset;
      call.y.data.address = call.scratch.data() + call.scratch.size() - 256;
      EXPECT_TRUE(succeeded(call.run()));
    }
  }
  TypeParam call;
  float floats[16] = {1.0F};
  const ChannelQuantization input{{floats, 1}};
  call.extras.input = &input;
  call.y.data.address = floats;
  EXPECT_TRUE(invalid(call.run(), "input", "overlap y"));
}

TEST(LayerErrors, GiveTheNumbers) {
  const auto message_of = [](auto call, const auto& change) {
    change(call);
    return std::string(call.run().message());
  };
  EXPECT_EQ(message_of(DenseCall(), [](auto& c) { c.x.columns = 3; }),
            "x: has 3 columns, and the weights take 4");
  EXPECT_EQ(message_of(DenseCall(), [](auto& c) { c.y.rows = 2; }), "y: has 2 rows, and x has 5");
  EXPECT_EQ(message_of(DenseCall(), [](auto& c) { c.bias = two_integers; }),
            "bias: has 2 values, and needs one for each of 6 output channels");
  EXPECT_EQ(message_of(ConvCall(), [](auto& c) { c.y.width = 4; }),
            "y: is 1 by 4 pixels, and x's size gives 1 by 5");
  EXPECT_EQ(message_of(ConvCall(), [](auto& c) { c.desc.groups = 3; }),
            "groups: is 3, which does not divide both 4 input and 6 output channels");
  const std::string needed = std::to_string(*lib::packed_dense_size({6, 4}));
  EXPECT_EQ(message_of(DenseCall(), [](auto& c) { c.pack_options.memory = c.memory.memory(); }),
            "memory: has 16 bytes, and its size query says " + needed);
}

TYPED_TEST(LayerErrors, InTheExtras) {
  QK_EXPECT_INVALID(TypeParam, "input", c.bias = six_integers; c.extras.input = &per_tensor);
  for (const ChannelQuantization& input : {ChannelQuantization{0.0F}, ChannelQuantization{1.0F, -1},
                                           ChannelQuantization{two_scales}}) {
    QK_EXPECT_INVALID(TypeParam, "input", c.extras.input = &input);
  }
  QK_EXPECT_INVALID(TypeParam, "residual", c.options.residual = &c.add);
  QK_EXPECT_INVALID(TypeParam, "residual", c.extras.residual = c.y);
  QK_EXPECT_INVALID(TypeParam, "residual", c.options.residual = &c.add; c.extras.residual = c.x);
  QK_EXPECT_INVALID(TypeParam, "y", c.options.residual = &c.add; c.extras.residual = c.y;
                    c.extras.residual.data.address = c.output.buffer().data() + 1);
}

TEST(DenseErrors, InShapes) {
  QK_EXPECT_INVALID(DenseCall, "x", c.x.columns = 3);
  QK_EXPECT_INVALID(DenseCall, "x", c.x.row_stride = huge);
  QK_EXPECT_INVALID(DenseCall, "y", c.y.columns = 5);
  QK_EXPECT_INVALID(DenseCall, "y", c.y.rows = 4);
  QK_EXPECT_INVALID(DenseCall, "y", c.y.row_stride = 5);
}

template <class Call>
void expect_image_errors() {
  QK_EXPECT_INVALID(Call, "groups", c.desc.groups = 0);
  QK_EXPECT_INVALID(Call, "groups", c.desc.groups = 3);
  QK_EXPECT_INVALID(Call, "groups", c.desc.groups = 4);
  QK_EXPECT_INVALID(Call, "window", c.desc.window.kernel.height = 0);
  QK_EXPECT_INVALID(Call, "window", c.desc.window.stride.width = 0);
  QK_EXPECT_INVALID(Call, "window", c.desc.window.dilation.width = 0);
  QK_EXPECT_INVALID(Call, "x", c.x.channels = 3);
  QK_EXPECT_INVALID(Call, "y", c.y.channels = 5);
  QK_EXPECT_INVALID(Call, "y", c.y.batch = 2);
  QK_EXPECT_INVALID(Call, "y", c.y.height = 2);
  QK_EXPECT_INVALID(Call, "y", c.y.width = 4);
  QK_EXPECT_INVALID(Call, "y", c.y.pixel_stride = 5);
}

TEST(ConvErrors, InShapes) {
  expect_image_errors<ConvCall>();
  expect_image_errors<TransposedCall>();
  QK_EXPECT_INVALID(ConvCall, "x", c.desc.window.dilation.width = 9);
  QK_EXPECT_INVALID(TransposedCall, "x", c.desc.window.padding.left = 9);
}

TEST(PreparedObjects, AreRefusedByEachOtherOperator) {
  // With one pixel and one tap, the three layers compute the same, so nothing else is wrong.
  const DenseCall call;
  const Array before = call.output.clone();
  const ConstImage x{call.x.data, 1, 1, 1, 4};
  const Image y{call.y.data, 1, 1, 1, 6};
  const Result<PackedWeights> packed[] = {lib::pack_dense(call.weights, {6, 4}),
                                          lib::pack_conv(call.weights, {6, 4}),
                                          lib::pack_conv_transpose(call.weights, {{6, 4}})};
  const auto run = [&](int op, const PackedWeights& weights) {
    const Result<OutputStage> stage = lib::output_stage(u8, weights, {}, {});
    if (op == 0) return lib::qdense({x.data, 1, 4}, weights, *stage, {y.data, 1, 6});
    return (op == 1 ? lib::qconv : lib::qconv_transpose)(x, weights, *stage, y, {}, {});
  };
  for (int op = 0; op < 3; ++op) {
    for (const int other : {(op + 1) % 3, (op + 2) % 3}) {
      EXPECT_TRUE(invalid(run(op, *packed[other]), "weights", "another operator"));
    }
  }
  EXPECT_TRUE(same_bytes(call.output, before));
  for (int op = 0; op < 3; ++op) EXPECT_TRUE(succeeded(run(op, *packed[op])));
}

TEST(PreparedObjects, ServeOnlyWhatTheyWereMadeFor) {
  const DenseCall dense;
  const ConvCall conv;
  Result<PackedWeights> matrix = lib::pack_dense(dense.weights, dense.desc);
  const Result<PackedWeights> rescaled = lib::pack_dense(dense.weights, {6, 4, {2.0F}});
  const Result<PackedWeights> filters = lib::pack_conv(conv.weights, conv.desc);
  const Result<OutputStage> stage = lib::output_stage(u8, *matrix, {}, {});
  const Result<OutputStage> conv_stage = lib::output_stage(u8, *filters, {}, {});

  EXPECT_TRUE(invalid(lib::output_stage(u8, {}, {}, {}).status(), "weights"));
  EXPECT_TRUE(invalid(lib::dense_workspace_size({}, 1).status(), "weights"));
  EXPECT_TRUE(invalid(lib::conv_workspace_size(*matrix, 1, {1, 5}).status(), "weights"));
  EXPECT_TRUE(invalid(lib::qdense(dense.x, {}, *stage, dense.y), "weights"));
  EXPECT_TRUE(invalid(lib::qdense(dense.x, *matrix, {}, dense.y), "stage"));
  EXPECT_TRUE(invalid(lib::qdense(dense.x, *rescaled, *stage, dense.y), "stage"));
  EXPECT_TRUE(invalid(lib::qdense(dense.x, *filters, *conv_stage, dense.y), "weights"));
  EXPECT_TRUE(invalid(lib::qconv(conv.x, *matrix, *stage, conv.y), "weights"));
  EXPECT_TRUE(invalid(lib::qconv_transpose(conv.x, *filters, *conv_stage, conv.y), "weights"));

  const PackedWeights moved = std::move(*matrix);
  EXPECT_TRUE(succeeded(lib::qdense(dense.x, moved, *stage, dense.y)));
  EXPECT_TRUE(invalid(lib::qdense(dense.x, *matrix, *stage, dense.y), "weights"));
}

TEST(LayerErrors, WhatAFixedPointRoundingCannotExpress) {
  struct Call : DenseCall {
    Call() { options.rounding = Rounding::tvm_upward; }
  };
  QK_EXPECT_UNSUPPORTED(Call, "bias", c.bias = six_reals);
  QK_EXPECT_UNSUPPORTED(Call, "gain", c.options.gain = 2.0F);
  QK_EXPECT_UNSUPPORTED(Call, "shift", c.options.shift = 2.0F);
  QK_EXPECT_UNSUPPORTED(Call, "slope", c.options.slope = 2.0F);
  QK_EXPECT_UNSUPPORTED(Call, "input", c.extras.input = &per_tensor);
  QK_EXPECT_UNSUPPORTED(Call, "residual", c.add.residual.scale = 1e9F; c.options.residual = &c.add);
  const ChannelFixedPoint ones;
  const ChannelFixedPoint too_few{1 << 30, two_integers};
  const BinaryFixedPoint three_ones;
  QK_EXPECT_INVALID(Call, "multipliers", c.options.multipliers = &too_few);
  QK_EXPECT_INVALID(Call, "multipliers", c.options.multipliers = &ones; c.type = f32);
  QK_EXPECT_INVALID(DenseCall, "multipliers", c.options.multipliers = &ones);
  QK_EXPECT_INVALID(DenseCall, "multipliers", c.add.multipliers = &three_ones;
                    c.options.residual = &c.add);
}

}  // namespace
}  // namespace qk::test
