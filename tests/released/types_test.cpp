// Every public type of release 0.1.0: its enum values, its defaults and the order of its fields.
#include <gtest/gtest.h>

#include <array>
#include <cfloat>
#include <cstdint>
#include <qk/qk.hpp>
#include <qk/thread_pool.hpp>
#include <type_traits>
#include <vector>

namespace released_types {
namespace {

using namespace qk;

template <class... Enums>
constexpr bool count_from_zero(Enums... values) {
  int next = 0;
  return ((static_cast<int>(values) == next++) && ...);
}

static_assert(count_from_zero(Type::uint8, Type::int8, Type::int32, Type::float32));
static_assert(count_from_zero(StatusCode::ok, StatusCode::invalid_argument, StatusCode::unsupported,
                              StatusCode::out_of_memory));
static_assert(count_from_zero(Rounding::ort, Rounding::tflite, Rounding::tflite_single,
                              Rounding::tvm_upward, Rounding::tvm_nearest));
static_assert(count_from_zero(PadMode::given, PadMode::same_upper, PadMode::same_lower));
static_assert(count_from_zero(DenseLayout::nk, DenseLayout::kn));
static_assert(count_from_zero(ConvLayout::oihw, ConvLayout::ohwi, ConvLayout::hwio,
                              ConvLayout::iohw));
static_assert(count_from_zero(Isa::portable, Isa::avx2, Isa::avx_vnni, Isa::avx512,
                              Isa::avx512_vnni, Isa::amx, Isa::neon, Isa::neon_dot,
                              Isa::neon_i8mm));
static_assert(count_from_zero(all_isas[0], all_isas[1], all_isas[2], all_isas[3], all_isas[4],
                              all_isas[5], all_isas[6], all_isas[7], all_isas[8]));

static_assert(type_of<std::uint8_t> == Type::uint8 && type_of<const std::int8_t> == Type::int8);
static_assert(type_of<std::int32_t> == Type::int32 && type_of<float> == Type::float32);
static_assert(max_rank == 8);
static_assert(relu.min == 0.0F && relu.max == FLT_MAX && relu6.min == 0.0F && relu6.max == 6.0F);
static_assert(std::is_same_v<Pointer, BasicPointer<void>>);
static_assert(std::is_same_v<ConstMatrix, BasicMatrix<const void>>);
static_assert(std::is_same_v<Image, BasicImage<void>>);
static_assert(std::is_same_v<ConstTensor, BasicTensor<const void>>);

template <class T>
constexpr bool only_moves =
    std::is_nothrow_move_constructible_v<T>&& std::is_nothrow_move_assignable_v<T> &&
    !std::is_copy_constructible_v<T>;
static_assert(only_moves<PackedWeights> && only_moves<OutputStage>);
static_assert(std::is_nothrow_move_constructible_v<Result<PackedWeights>>);
static_assert(std::is_copy_assignable_v<Status> && std::is_copy_assignable_v<Result<Size2>>);
static_assert(std::is_copy_assignable_v<ConvDesc> && std::is_copy_assignable_v<StageOptions>);
static_assert(!std::is_copy_constructible_v<ThreadPool> && !std::is_convertible_v<int, ThreadPool>);

bool is(Quantization q, float scale, std::int32_t zero) {
  return q.scale == scale && q.zero_point == zero;
}
bool is(const ChannelQuantization& q, float scale, std::int32_t zero) {
  return q.scale.size() == 1 && q.zero_point.size() == 1 && q.scale[0] == scale &&
         q.zero_point[0] == zero;
}
bool is(Size2 size, std::size_t height, std::size_t width) {
  return size.height == height && size.width == width;
}
bool is(FixedPoint fixed, std::int32_t multiplier, std::int32_t shift) {
  return fixed.multiplier == multiplier && fixed.shift == shift;
}
bool is(Activation activation, float min, float max) {
  return activation.min == min && activation.max == max;
}
bool is_open(Activation activation) { return is(activation, -FLT_MAX, FLT_MAX); }

constexpr Quantization q2{2.0F, 2};
constexpr Quantization q3{3.0F, 3};
constexpr Quantization q4{4.0F, 4};
constexpr Rounding tflite = Rounding::tflite;

TEST(Types, Views) {
  float values[1] = {};
  const Pointer none;
  EXPECT_TRUE(none.address == nullptr && none.type == Type::uint8);
  const Pointer typed = values;
  const ConstPointer constant = typed;
  const ConstPointer untyped{values, Type::int8};
  EXPECT_TRUE(constant.address == values && constant.type == Type::float32);
  EXPECT_TRUE(untyped.address == values && untyped.type == Type::int8);

  const ConstMatrix m = Matrix{values, 1, 2, 3};
  EXPECT_TRUE(m.data.address == values && m.rows == 1 && m.columns == 2 && m.row_stride == 3);
  const Matrix m0;
  EXPECT_TRUE(m0.data.address == nullptr && m0.rows + m0.columns + m0.row_stride == 0);

  const ConstImage i = Image{values, 1, 2, 3, 4, 5, 6, 7};
  EXPECT_TRUE(i.data.address == values && i.batch == 1 && i.height == 2 && i.width == 3 &&
              i.channels == 4 && i.pixel_stride == 5 && i.row_stride == 6 && i.batch_stride == 7);
  const Image i0;
  EXPECT_EQ(i0.batch + i0.height + i0.width + i0.channels + i0.pixel_stride + i0.row_stride +
                i0.batch_stride,
            0U);

  const ConstTensor t = Tensor{values, {2, 3}, std::vector<std::int64_t>{4, 5}};
  EXPECT_TRUE(t.data.address == values && t.shape.size() == 2 && t.shape[1] == 3 &&
              t.strides[0] == 4);
  const Tensor t0;
  EXPECT_EQ(t0.shape.size() + t0.strides.size(), 0U);
  Dims dims = std::array<int, 2>{6, 7};
  dims.push_back(8);
  EXPECT_TRUE(dims.size() == 3 && dims[0] == 6 && dims[2] == 8);
}

TEST(Types, Quantizations) {
  EXPECT_TRUE(is(Quantization{}, 1.0F, 0) && is(q2, 2.0F, 2));
  EXPECT_TRUE(is(FixedPoint{}, 1 << 30, 1) && is(FixedPoint{5, 6}, 5, 6));
  EXPECT_TRUE(is_open(Activation{}) && is(Activation{1.0F, 2.0F}, 1.0F, 2.0F));

  const float array[] = {1.0F, 2.0F};
  const std::vector<float> vector{3.0F, 4.0F, 5.0F};
  const std::array<std::int32_t, 2> zeros{6, 7};
  const PerChannel<float> one = 9.0F;
  const PerChannel<float> of_array = array;
  const PerChannel<float> of_vector = vector;
  const PerChannel<float> of_pointer{vector.data(), 2};
  EXPECT_TRUE(one.size() == 1 && one[5] == 9.0F && *one.data() == 9.0F);
  EXPECT_TRUE(of_array.size() == 2 && of_array.data() == array && of_array[1] == 2.0F);
  EXPECT_TRUE(of_vector.size() == 3 && of_vector[2] == 5.0F && of_pointer.size() == 2);

  EXPECT_TRUE(is(ChannelQuantization(), 1.0F, 0) && is(ChannelQuantization(q2), 2.0F, 2));
  EXPECT_TRUE(is(ChannelQuantization{0.5F, 3}, 0.5F, 3));
  const ChannelQuantization symmetric = {vector};
  const ChannelQuantization both = {array, zeros};
  EXPECT_TRUE(symmetric.scale[1] == 4.0F && symmetric.zero_point[1] == 0 &&
              both.zero_point[1] == 7);

  const ChannelFixedPoint fixed0;
  const ChannelFixedPoint fixed{zeros, 8};
  EXPECT_TRUE(fixed0.multiplier[0] == 1 << 30 && fixed0.shift[0] == 1);
  EXPECT_TRUE(fixed.multiplier[1] == 7 && fixed.shift[1] == 8);
  const BinaryFixedPoint three{{1, 2}, {3, 4}, {5, 6}};
  const BinaryFixedPoint three0;
  EXPECT_TRUE(is(three.a, 1, 2) && is(three.b, 3, 4) && is(three.y, 5, 6));
  EXPECT_TRUE(is(three0.a, 1 << 30, 1) && is(three0.b, 1 << 30, 1) && is(three0.y, 1 << 30, 1));
}

TEST(Types, Windows) {
  const Window w{{1, 2}, {3, 4}, {5, 6}, {7, 8, 9, 10}, PadMode::same_lower};
  EXPECT_TRUE(is(w.kernel, 1, 2) && is(w.stride, 3, 4) && is(w.dilation, 5, 6) &&
              w.pad_mode == PadMode::same_lower);
  EXPECT_TRUE(w.padding.top == 7 && w.padding.left == 8 && w.padding.bottom == 9 &&
              w.padding.right == 10);
  const Window w0;
  const Padding& p0 = w0.padding;
  EXPECT_TRUE(is(w0.kernel, 1, 1) && is(w0.stride, 1, 1) && is(w0.dilation, 1, 1) &&
              w0.pad_mode == PadMode::given);
  EXPECT_TRUE(is(Size2{}, 0, 0) && p0.top + p0.left + p0.bottom + p0.right == 0);
}

TEST(Types, Contexts) {
  std::size_t seen = 0;
  std::size_t* const where = &seen;
  const auto record = [](const void* state, std::size_t index, std::size_t worker) {
    **static_cast<std::size_t* const*>(state) = 10 * index + worker;
  };
  const Task task{record, &where};
  task(1, 2);
  EXPECT_EQ(seen, 12U);
  task.function(task.state, 3, 4);
  EXPECT_EQ(seen, 34U);

  void (*const run)(void*, std::size_t, Task) = [](void*, std::size_t, Task) {};
  const Context c{{3, run, &seen}, {where, 5}};
  EXPECT_TRUE(c.parallel.concurrency == 3 && c.parallel.run == run && c.parallel.host == &seen);
  EXPECT_TRUE(c.workspace.data == where && c.workspace.size == 5);
  const Context c0;
  EXPECT_TRUE(c0.parallel.concurrency == 1 && c0.parallel.run == nullptr &&
              c0.parallel.host == nullptr);
  EXPECT_TRUE(c0.workspace.data == nullptr && c0.workspace.size == 0);
}

TEST(Types, ParametersOfStatelessOperators) {
  const FixedPoint one;
  const BinaryFixedPoint three;
  const ChannelFixedPoint many;

  const UnaryParams u{q2, q3, relu6, tflite, &one};
  const UnaryParams u0;
  EXPECT_TRUE(is(u.x, 2, 2) && is(u.y, 3, 3) && is(u.activation, 0, 6) && u.rounding == tflite &&
              u.multiplier == &one);
  EXPECT_TRUE(is(u0.x, 1, 0) && is(u0.y, 1, 0) && is_open(u0.activation) &&
              u0.rounding == Rounding::ort && u0.multiplier == nullptr);

  const BinaryParams b{q2, q3, q4, relu6, tflite, &three};
  const BinaryParams b0;
  EXPECT_TRUE(is(b.a, 2, 2) && is(b.b, 3, 3) && is(b.y, 4, 4) && is(b.activation, 0, 6) &&
              b.rounding == tflite && b.multipliers == &three);
  EXPECT_TRUE(is(b0.a, 1, 0) && is(b0.b, 1, 0) && is(b0.y, 1, 0) && is_open(b0.activation) &&
              b0.rounding == Rounding::ort && b0.multipliers == nullptr);

  const QuantizeParams q{q2, relu6, 5, tflite};
  const QuantizeParams q0;
  EXPECT_TRUE(is(q.quantization, 2, 2) && is(q.activation, 0, 6) && q.axis == 5 &&
              q.rounding == tflite);
  EXPECT_TRUE(is(q0.quantization, 1, 0) && is_open(q0.activation) && q0.axis == -1 &&
              q0.rounding == Rounding::ort);

  const RequantizeParams r{q2, q3, relu6, 5, tflite, &many};
  const RequantizeParams r0;
  EXPECT_TRUE(is(r.x, 2, 2) && is(r.y, 3, 3) && is(r.activation, 0, 6) && r.axis == 5 &&
              r.rounding == tflite && r.multipliers == &many);
  EXPECT_TRUE(is(r0.x, 1, 0) && is(r0.y, 1, 0) && is_open(r0.activation) && r0.axis == -1 &&
              r0.rounding == Rounding::ort && r0.multipliers == nullptr);

  const SoftmaxParams s{q2, q3, 5, tflite};
  const SoftmaxParams s0;
  EXPECT_TRUE(is(s.x, 2, 2) && is(s.y, 3, 3) && s.axis == 5 && s.rounding == tflite);
  EXPECT_TRUE(is(s0.x, 1, 0) && is(s0.y, 1, 0) && s0.axis == -1 && s0.rounding == Rounding::ort);

  const PoolParams p{{{7, 8}}, q2, q3, relu6, true, false, tflite, &one};
  const PoolParams p0;
  EXPECT_TRUE(is(p.window.kernel, 7, 8) && is(p.x, 2, 2) && is(p.y, 3, 3) &&
              is(p.activation, 0, 6) && p.ceil_mode && !p.count_padding && p.rounding == tflite &&
              p.multiplier == &one);
  EXPECT_TRUE(is(p0.window.kernel, 1, 1) && is(p0.x, 1, 0) && is(p0.y, 1, 0) &&
              is_open(p0.activation) && !p0.ceil_mode && !p0.count_padding &&
              p0.rounding == Rounding::ort && p0.multiplier == nullptr);

  const MatmulParams m{q2, q3, q4, relu6, 5.0F, tflite, &many};
  const MatmulParams m0;
  EXPECT_TRUE(is(m.a, 2, 2) && is(m.b, 3, 3) && is(m.y, 4, 4) && is(m.activation, 0, 6) &&
              m.gain == 5.0F && m.rounding == tflite && m.multipliers == &many);
  EXPECT_TRUE(is(m0.a, 1, 0) && is(m0.b, 1, 0) && is(m0.y, 1, 0) && is_open(m0.activation) &&
              m0.gain == 1.0F && m0.rounding == Rounding::ort && m0.multipliers == nullptr);

  const LookupTable t{Type::int8, Type::uint8, {7, 8}, q2};
  const LookupTable t0;
  static_assert(sizeof t.bytes == 256);
  EXPECT_TRUE(t.x_type == Type::int8 && t.y_type == Type::uint8 && t.bytes[1] == 8 &&
              is(t.y, 2, 2));
  EXPECT_TRUE(t0.x_type == Type::uint8 && t0.y_type == Type::uint8 && t0.bytes[255] == 0 &&
              is(t0.y, 1, 0));
}

TEST(Types, DescriptionsOfLayers) {
  std::uint8_t byte = 0;
  const ChannelQuantization input;

  const DenseDesc d{5, 6, q2, DenseLayout::kn};
  const DenseDesc d0;
  EXPECT_TRUE(d.output_channels == 5 && d.input_channels == 6 && is(d.quantization, 2, 2) &&
              d.layout == DenseLayout::kn);
  EXPECT_TRUE(d0.output_channels + d0.input_channels == 0 && is(d0.quantization, 1, 0) &&
              d0.layout == DenseLayout::nk);

  const ConvDesc c{5, 6, {{7, 8}}, q2, 9, ConvLayout::hwio};
  const ConvDesc c0;
  EXPECT_TRUE(c.output_channels == 5 && c.input_channels == 6 && is(c.window.kernel, 7, 8) &&
              is(c.quantization, 2, 2) && c.groups == 9 && c.layout == ConvLayout::hwio);
  EXPECT_TRUE(c0.output_channels + c0.input_channels == 0 && is(c0.window.kernel, 1, 1) &&
              is(c0.quantization, 1, 0) && c0.groups == 1 && c0.layout == ConvLayout::oihw);

  const ConvTransposeDesc t{c, {1, 2}};
  const ConvTransposeDesc t0;
  EXPECT_TRUE(t.conv.groups == 9 && is(t.output_padding, 1, 2));
  EXPECT_TRUE(t0.conv.layout == ConvLayout::oihw && is(t0.output_padding, 0, 0));

  const PackOptions p{{&byte, 1}, true, {2, 3}, 4};
  const PackOptions p0;
  EXPECT_TRUE(p.memory.data == &byte && p.compact && is(p.typical_input, 2, 3) &&
              p.typical_rows == 4);
  EXPECT_TRUE(p0.memory.data == nullptr && !p0.compact && is(p0.typical_input, 0, 0) &&
              p0.typical_rows == 0);

  const DenseExtras de{&input, {&byte, 2, 3}};
  const ConvExtras ce{&input, {&byte, 2, 3, 4, 5}};
  EXPECT_TRUE(de.input == &input && de.residual.columns == 3 && ce.input == &input &&
              ce.residual.channels == 5);
  EXPECT_TRUE(DenseExtras{}.input == nullptr && DenseExtras{}.residual.data.address == nullptr);
  EXPECT_TRUE(ConvExtras{}.input == nullptr && ConvExtras{}.residual.data.address == nullptr);
}

TEST(Types, PartsOfAStage) {
  const std::int32_t array[] = {1, 2};
  const std::vector<float> vector(3);
  const Bias none;
  const Bias of_array = array;
  const Bias of_vector = vector;
  const Bias of_pointer{vector.data(), 1};
  const Bias untyped{{array, Type::int32}, 2};
  EXPECT_TRUE(none.data.address == nullptr && none.size == 0 && of_pointer.size == 1);
  EXPECT_TRUE(of_array.data.address == array && of_array.data.type == Type::int32 &&
              of_array.size == 2);
  EXPECT_TRUE(of_vector.data.type == Type::float32 && of_vector.size == 3 && untyped.size == 2);

  const BinaryFixedPoint three;
  const ResidualAdd r{q2, q3, relu6, true, &three};
  const ResidualAdd r0;
  EXPECT_TRUE(is(r.residual, 2, 2) && is(r.sum, 3, 3) && is(r.activation, 0, 6) &&
              r.residual_first && r.multipliers == &three);
  EXPECT_TRUE(is(r0.residual, 1, 0) && is(r0.sum, 1, 0) && is_open(r0.activation) &&
              !r0.residual_first && r0.multipliers == nullptr);

  const ChannelFixedPoint many;
  LookupTable table;
  const StageOptions s{tflite, &many, 2.0F, 3.0F, 4.0F, &table, &r, {table.bytes, 5}};
  const StageOptions s0;
  EXPECT_TRUE(s.rounding == tflite && s.multipliers == &many && s.gain[0] == 2.0F &&
              s.shift[0] == 3.0F && s.slope[0] == 4.0F && s.table == &table && s.residual == &r &&
              s.memory.size == 5);
  EXPECT_TRUE(s0.rounding == Rounding::ort && s0.multipliers == nullptr && s0.gain[0] == 1.0F &&
              s0.shift[0] == 0.0F && s0.slope[0] == 1.0F && s0.table == nullptr &&
              s0.residual == nullptr && s0.memory.data == nullptr);
}

}  // namespace
}  // namespace released_types
