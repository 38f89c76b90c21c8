#include <cstring>

#include "support/blocks.hpp"
#include "support/refusal.hpp"

namespace qk::test {
namespace {

struct GgufPacking {
  std::uint8_t bytes[2][2][20] = {};
  GgufDesc desc{GgufType::q4_1, 2, 64, bytes, sizeof bytes};
  Array output{u8, {4096}};
  Memory memory = output.buffer().memory();

  Status run() const { return lib::pack(desc, memory).status(); }
};

TEST(BlockErrors, Gguf) {
  QK_EXPECT_UNSUPPORTED(GgufPacking, "type", c.desc.type = GgufType{10});
  QK_EXPECT_INVALID(GgufPacking, "input_channels", c.desc.input_channels = 48);
  QK_EXPECT_INVALID(GgufPacking, "input_channels", c.desc.type = GgufType::q6_k);
  QK_EXPECT_INVALID(GgufPacking, "desc", c.desc.output_channels = huge);
  QK_EXPECT_INVALID(
      GgufPacking, "desc",
      c.desc.output_channels = c.desc.input_channels = std::size_t{1} << (4 * sizeof huge + 7));
  QK_EXPECT_INVALID(GgufPacking, "data", c.desc.data = nullptr);
  QK_EXPECT_INVALID(GgufPacking, "data", c.bytes[0][0][1] = 0x7C);
  QK_EXPECT_INVALID(GgufPacking, "memory", c.memory.size = 100);
  QK_EXPECT_INVALID(GgufPacking, "memory", c.memory.data = c.bytes);
  GgufPacking call;
  call.bytes[1][0][3] = 0xFF;
  EXPECT_TRUE(invalid(call.run(), "data", "channel 1, block 0 is NaN or infinite"));
  call.desc.type = GgufType::q4_0;
  EXPECT_TRUE(invalid(call.run(), "data", "has 80 bytes, and the shape needs 72"));
}

struct ArrayPacking {
  std::uint8_t codes[2][20] = {};
  float scales[2][2] = {};
  float zero_points[2][2] = {};
  BlockDesc desc{2,
                 40,
                 32,
                 {codes, sizeof codes},
                 {scales, sizeof scales, BlockElement::float32},
                 {zero_points, sizeof zero_points, BlockElement::float32}};
  Array output{u8, {4096}};

  Status run() const { return lib::pack(desc, output.buffer().memory()).status(); }
};

TEST(BlockErrors, Arrays) {
  for (const std::size_t block : {0, 15, 257})
    QK_EXPECT_UNSUPPORTED(ArrayPacking, "block_size", c.desc.block_size = block;
                          c.desc = as_matmul_nbits(c.desc));
  QK_EXPECT_INVALID(ArrayPacking, "codes", c.desc.codes.type = BlockElement::float16);
  QK_EXPECT_INVALID(ArrayPacking, "codes", c.desc.codes.size = 39);
  QK_EXPECT_INVALID(ArrayPacking, "codes", c.desc.codes.size = 41);
  QK_EXPECT_INVALID(ArrayPacking, "codes", c.desc.codes.data = nullptr);
  QK_EXPECT_INVALID(ArrayPacking, "codes", c.desc.codes.depth_stride = huge);
  QK_EXPECT_INVALID(ArrayPacking, "codes", c.desc = as_matmul_nbits(c.desc));
  QK_EXPECT_INVALID(ArrayPacking, "scales", c.desc.scales.type = BlockElement::uint8);
  QK_EXPECT_INVALID(ArrayPacking, "scales", c.desc.block_size = 16);
  QK_EXPECT_INVALID(ArrayPacking, "scales", c.scales[1][1] = INFINITY);
  QK_EXPECT_INVALID(ArrayPacking, "zero_points", c.zero_points[1][1] = NAN);
  QK_EXPECT_INVALID(ArrayPacking, "zero_points", c.desc.zero_points.type = BlockElement::uint8);
  QK_EXPECT_INVALID(ArrayPacking, "zero_points", c.desc.codes.type = BlockElement::int4);
  QK_EXPECT_INVALID(ArrayPacking, "zero_point", c.desc.zero_points = {}; c.desc.zero_point = 16);
  QK_EXPECT_INVALID(ArrayPacking, "desc", c.desc.input_channels = huge);
}

struct BlockLayerCall {
  Trial trial{1};
  BlockLayer layer = random_gguf(trial, GgufType::q4_0, 3, 32);
  float inputs[2][32] = {};
  std::int8_t codes[2][32] = {};
  float scales[2] = {};
  Array output{f32, {2, 3}};
  ConstMatrix x{inputs[0], 2, 32};
  BlockCodes shared{{codes[0], 2, 32}, scales, 32};
  Matrix y = output.matrix();
  BlockDenseParams params{};
  Context context{};
  bool shares = false;

  Status run() const {
    return shares ? lib::block_dense(shared, layer.weights, y, params, context)
                  : lib::block_dense(x, layer.weights, y, params, context);
  }
};

TEST(BlockErrors, Calls) {
  QK_EXPECT_INVALID(BlockLayerCall, "weights", c.layer.weights = {});
  QK_EXPECT_INVALID(BlockLayerCall, "x", c.x.columns = 31);
  QK_EXPECT_INVALID(BlockLayerCall, "x", c.x.data.type = s8);
  QK_EXPECT_INVALID(BlockLayerCall, "y", c.y.columns = 2);
  QK_EXPECT_INVALID(BlockLayerCall, "y", c.y.rows = 1);
  QK_EXPECT_INVALID(BlockLayerCall, "y", c.y.data = c.inputs[1]);
  QK_EXPECT_INVALID(BlockLayerCall, "y", c.y.data.address = c.layer.memory.data() + 128);
  QK_EXPECT_INVALID(BlockLayerCall, "y", c.params.bias = floats_in(c.output));
  QK_EXPECT_INVALID(BlockLayerCall, "step", c.params.operand = c.y);
  QK_EXPECT_INVALID(BlockLayerCall, "operand", c.params.step.combine = FloatCombine::add);
  QK_EXPECT_INVALID(BlockLayerCall, "workspace", c.context.workspace = {c.codes, sizeof c.codes});
  QK_EXPECT_INVALID(BlockLayerCall, "block_size", c.shares = true; c.shared.block_size = 64);
  QK_EXPECT_INVALID(BlockLayerCall, "codes", c.shares = true; c.codes[1][31] = -128);
  QK_EXPECT_INVALID(BlockLayerCall, "scales", c.shares = true; c.shared.scales = nullptr);
  QK_EXPECT_INVALID(BlockLayerCall, "keep_floats", c.shares = c.params.keep_floats = true);

  BlockLayerCall c;
  const Matrix codes{c.codes[0], 2, 32};
  EXPECT_TRUE(invalid(lib::read_block_rows(c.layer.weights, 2, {c.inputs[0], 2, 32}), "first",
                      "2 rows from 2"));
  EXPECT_TRUE(unsupported(lib::quantize_blocks(c.x, codes, c.scales, 8), "block_size"));
  EXPECT_TRUE(
      invalid(lib::quantize_blocks(c.x, {c.codes[0], 1, 32}, c.scales, 32), "codes", "rows"));
  EXPECT_TRUE(invalid(lib::quantize_blocks(c.x, codes, c.inputs[1], 32), "scales", "overlap"));
}

}  // namespace
}  // namespace qk::test
