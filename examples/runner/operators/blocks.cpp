// Products with block-scaled weights, and rows of them. They have no plain form, so the operators
// only give shapes. lower_blocks hands them to the kernels, with the inputs of MatMulNBits.
#include "common/cached_packing.hpp"
#include "operators/bridge.hpp"
#include "qk/block_dense.hpp"

namespace runner {
namespace {

enum : Index { codes_slot = 1, scales_slot, zero_points_slot, groups_slot, bias_slot };

void declare(Site& site, const Shape& shape) {
  site.output(DType::f32, shape);
  site.run([](const Context&) { fail("its result decides a shape, which is not supported"); });
}

void prepare_matmul_nbits(Site& site) {
  require(!site.has(groups_slot), "g_idx is not supported");
  Shape shape = site.input(0, DType::f32).shape;
  const Index depth = site.node.get_int("K", -1), width = site.node.get_int("N", -1);
  require(!shape.empty() && shape.back() == depth, "K is ", depth, ", but A has the shape ", shape);
  require(!site.has(bias_slot) || site.input(bias_slot, DType::f32).size() == width,
          "the bias does not have N values");
  const Tensor& codes = site.input(codes_slot, DType::u8);
  require(codes.size() > 0 || codes.rank() == 3, "B is empty");
  shape.back() = width;
  declare(site, shape);
}

void prepare_gather_blocks(Site& site) {
  const Tensor& data = site.input(0);
  require(data.rank() == 2 && (data.is_4bit() || data.type == DType::u8),
          "the data must be a matrix of int4, uint4 or uint8");
  const DType index_type = site.input(1).type;
  require(index_type == DType::s32 || index_type == DType::s64, "the indices have the type ",
          index_type);
  const Shape& scales = site.input(scales_slot).shape;
  require(scales.size() == 2 && scales[0] == data.shape[0], "the scales ", scales,
          " do not fit the data ", data.shape);
  Shape shape = site.input(1).shape;
  shape.push_back(data.shape[1] * (data.is_4bit() ? 1 : 8 / site.node.get_int("bits", 4)));
  site.has(zero_points_slot);
  declare(site, shape);
}

// The weights are [channels, depth], or the other way round if the node's "transB" is 0.
std::shared_ptr<const qk::BlockWeights> pack_weights(Site& site, Index channels, Index depth) {
  using Element = qk::BlockElement;
  const Node& node = site.node;
  const bool in_bytes = node.reads_blocks() && !site.input(codes_slot).is_4bit();
  const bool nibbles_in_bytes = in_bytes && node.get_int("bits", 4) == 4;
  std::vector<Tensor> held;
  const auto array_of = [&](Index slot) -> qk::BlockArray {
    if (!site.has(slot)) return {};
    require(site.input(slot).is_4bit() || site.input(slot).has_data(),
            "its weights must be constants");
    const Tensor& x = held.emplace_back(site.packed(site.input(slot)));
    require(x.type == DType::f32 || is_8bit(x.type), "its weights have the type ", x.type);
    const bool narrow = x.is_4bit() || nibbles_in_bytes;
    const Element type = x.type == DType::f32  ? Element::float32
                         : x.type == DType::s8 ? (narrow ? Element::int4 : Element::int8)
                                               : (narrow ? Element::uint4 : Element::uint8);
    const bool transposed = node.get_int("transB", 1) == 0;
    return {x.is_4bit() ? x.buffer->nibbles->data() : x.data(),
            x.is_4bit() ? x.buffer->nibbles->size() : unsigned_size(x.size() * size_of(x.type)),
            type, transposed ? 1U : 0U, transposed ? unsigned_size(channels) : 1};
  };
  qk::BlockDesc desc{unsigned_size(channels),
                     unsigned_size(depth),
                     unsigned_size(node.get_int("block_size", 128)),
                     array_of(codes_slot),
                     array_of(scales_slot),
                     array_of(zero_points_slot)};
  if (in_bytes) desc = qk::as_matmul_nbits(desc);
  if (node.op == gather_blocks) desc.codes.channel_stride = 0;  // It does not fill the last block.
  return common::pack_blocks(site.options.cache, desc);
}

void prepare_block_dense(Site& site) {
  const Tensor x = site.packed(site.input(0)), y = declared_output(site);
  const Tensor bias = site.has(bias_slot) ? site.packed(site.input(bias_slot)) : Tensor{};
  // Without weights, the result is the bias.
  const Index depth = site.input(codes_slot).size() == 0 ? 0 : x.shape.back();
  const auto weights = pack_weights(site, y.shape.back(), depth);
  const std::size_t rows = product(x.shape, 0, x.rank() - 1);
  const bool keep_floats = site.node.runs(Kernel::block_dense_in_float);
  site.workspace = checked(qk::block_dense_workspace_size(*weights, rows, site.options.threads));
  site.run([=](const Context& context) {
    check(qk::block_dense({x.data<float>(), rows, unsigned_size(depth)}, *weights, qk_matrix(y),
                          {bias ? bias.data<float>() : nullptr, {}, {}, keep_floats}, context));
  });
}

}  // namespace

const Kernel Kernel::block_dense("block_dense", StepKind::integer, prepare_block_dense);
const Kernel Kernel::block_dense_in_float("block_dense_in_float", StepKind::floating,
                                          prepare_block_dense);

const Kernel Kernel::block_rows("read_block_rows", StepKind::convert, [](Site& site) {
  const Tensor indices = site.packed(site.cast(site.input(0), DType::s64)),
               y = declared_output(site);
  const Index rows = site.input(codes_slot).shape[0], width = y.shape.back();
  const auto weights = pack_weights(site, rows, width);
  site.run([=](const Context&) {
    for (Index i = 0; i < indices.size(); ++i) {
      const Index row = indices.data<Index>()[i];
      require(row >= -rows && row < rows, "index ", row, " is outside a dimension of ", rows);
      check(qk::read_block_rows(*weights, row < 0 ? row + rows : row,
                                {y.data<float>() + i * width, 1, unsigned_size(width)}));
    }
  });
});

Operators block_operators() {
  return {{matmul_nbits, prepare_matmul_nbits,
           "K:int N:int bits:4|8 block_size:int accuracy_level:0|1|2|3|4 weight_prepacked:0"},
          {gather_blocks, prepare_gather_blocks,
           "bits:4|8 block_size:int gather_axis:0|-2 quantize_axis:1|-1"}};
}

}  // namespace runner
