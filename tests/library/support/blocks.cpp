#include "support/blocks.hpp"

#include <cstdint>

#include "qk/reference/blocks.hpp"

namespace qk::test {
namespace {

// Below 2 in magnitude, and at times zero or subnormal.
void write_random_half(Trial& trial, std::uint8_t* to) {
  const int exponent = trial.one_in(8) ? 0 : trial.integer(9, 15);
  const int magnitude = trial.one_in(16) ? 0 : 1024 * exponent + trial.integer(0, 1023);
  to[0] = static_cast<std::uint8_t>(magnitude);
  to[1] = static_cast<std::uint8_t>(magnitude / 256 + trial.pick({0, 128}));
}

BlockArray random_block_array(Trial& trial, Array& owner, BlockElement type, std::size_t channels,
                              std::size_t length, bool transposed) {
  const std::size_t count = channels * length;
  if (type == BlockElement::float32) {
    owner = random_reals(trial, {count});
  } else if (type == BlockElement::float16) {
    owner = Array(u8, {2 * count}, {}, trial.edge());
    for (std::size_t i = 0; i < count; ++i) write_random_half(trial, owner.buffer().data() + 2 * i);
  } else {
    owner = trial.array(u8, {type <= BlockElement::int4 ? (count + 1) / 2 : count});
  }
  return {owner.buffer().data(), owner.buffer().size(), type, transposed ? 1U : 0U,
          transposed ? channels : 1};
}

Result<std::size_t> packed_size(const GgufDesc& desc) { return packed_gguf_size(desc); }
Result<std::size_t> packed_size(const BlockDesc& desc) { return packed_blocks_size(desc); }

}  // namespace

void BlockLayer::pack() {
  std::visit(
      [&](const auto& source) {
        const Result<std::size_t> size = packed_size(source);
        ASSERT_TRUE(succeeded(size.status()));
        memory = Buffer(*size, Edge::end);
        Result<BlockWeights> packed = lib::pack(source, memory.memory());
        ASSERT_TRUE(succeeded(packed.status()));
        weights = *std::move(packed);
        EXPECT_EQ(weights.size_bytes(), *size);
        memory.set_writable(false);
      },
      desc);
}

BlockLayer random_gguf(Trial& trial, GgufType type, std::size_t outputs, std::size_t depth) {
  const std::size_t length = type >= GgufType::q4_k && type <= GgufType::q6_k ? 256 : 32;
  GgufDesc desc{type, outputs, (depth + length - 1) / length * length};
  Array bytes = trial.array(u8, {*gguf_size(desc)});
  desc.data = bytes.buffer().data();
  desc.size = bytes.buffer().size();
  const bool has_offsets = type == GgufType::q4_1 || type == GgufType::q5_1 ||
                           type == GgufType::q4_k || type == GgufType::q5_k;
  for (std::size_t at = 0; at < desc.size; at += *gguf_size({type, 1, length})) {
    std::uint8_t* const record = bytes.buffer().data() + at;
    if (type == GgufType::mxfp4) {
      *record = static_cast<std::uint8_t>(trial.integer(120, 130));
    } else {
      write_random_half(trial, type == GgufType::q6_k ? record + 208 : record);
      if (has_offsets) write_random_half(trial, record + 2);
    }
  }
  BlockLayer layer{desc, std::move(bytes)};
  layer.pack();
  return layer;
}

BlockLayer random_arrays(Trial& trial, std::size_t outputs, std::size_t depth, std::size_t block) {
  using Element = BlockElement;
  const Element codes = trial.pick({Element::uint4, Element::int4, Element::uint8, Element::int8});
  const Element scales = trial.pick({Element::float16, Element::float32});
  const bool is_signed = codes == Element::int4 || codes == Element::int8;
  const bool transposed = trial.one_in(3);
  const std::size_t blocks = (depth + block - 1) / block;
  BlockLayer layer;
  BlockDesc desc{outputs, depth, block};
  desc.codes = random_block_array(trial, layer.codes, codes, outputs, depth, transposed);
  desc.scales = random_block_array(trial, layer.scales, scales, outputs, blocks, transposed);
  if (trial.one_in(2)) {
    const Element type = is_signed || trial.one_in(2) ? codes : scales;
    desc.zero_points =
        random_block_array(trial, layer.zero_points, type, outputs, blocks, transposed);
  } else {
    const int count = codes <= Element::int4 ? 16 : 256;
    const int above_lowest = trial.integer(0, count - 1);
    desc.zero_point =
        trial.pick({0, count / 2, count - 1, above_lowest}) - (is_signed ? count / 2 : 0);
  }
  layer.desc = desc;
  layer.pack();
  return layer;
}

testing::AssertionResult check_block_rows(const BlockLayer& layer) {
  const std::size_t first = layer.weights.output_channels() / 3;
  const Array y(f32, {layer.weights.output_channels() - first, layer.weights.input_channels()});
  return agree(
      y, [&](const Array& out) { return lib::read_block_rows(layer.weights, first, out.matrix()); },
      [&](const Array& out) {
        std::visit(
            [&](const auto& desc) {
              detail::reference::read_block_rows(desc, first, out.matrix());
            },
            layer.desc);
      });
}

testing::AssertionResult check_block_dense(const Array& x, const BlockLayer& layer, const Array& y,
                                           const BlockDenseParams& params,
                                           const ParallelFor& parallel) {
  const Buffer workspace(
      *block_dense_workspace_size(layer.weights, x.shape()[0], parallel.concurrency), Edge::end);
  // An operand that is y stays so in the reference's copy.
  const auto params_for = [&](const Array& out) {
    BlockDenseParams own = params;
    if (own.operand.data.address == y.buffer().data() && own.step.combine != FloatCombine::none)
      own.operand = out.matrix();
    return own;
  };
  return agree(
      y,
      [&](const Array& out) {
        return lib::block_dense(x.matrix(), layer.weights, out.matrix(), params_for(out),
                                {parallel, workspace.memory()});
      },
      [&](const Array& out) {
        std::visit(
            [&](const auto& desc) {
              detail::reference::block_dense(x.matrix(), desc, out.matrix(), params_for(out));
            },
            layer.desc);
      });
}

void visit_block_calls(Trial& trial,
                       const std::function<void(const std::function<Status()>&)>& visit) {
  const BlockLayer layer = random_gguf(trial, GgufType::q5_k, 20, 256);
  const Buffer workspace(*block_dense_workspace_size(layer.weights, 5), Edge::end);
  const Context context{{}, workspace.memory()};
  for (const std::size_t rows : {1, 5}) {
    const Array x = array_of(f32, {rows, 256}, {3e38, 0, -1e-40});
    const Array y(f32, {rows, 20});
    const Array codes(s8, {rows, 256});
    float scales[5 * 8];
    for (const bool floats : {false, true}) {
      visit([&] {
        return lib::block_dense(x.matrix(), layer.weights, y.matrix(),
                                {nullptr, {FloatFunction::silu}, {}, floats}, context);
      });
    }
    visit([&] { return lib::quantize_blocks(x.matrix(), codes.matrix(), scales, 32); });
    visit([&] {
      return lib::block_dense({codes.matrix(), scales, 32}, layer.weights, y.matrix(), {}, context);
    });
    visit([&] { return lib::read_block_rows(layer.weights, 0, x.matrix()); });
  }
}

}  // namespace qk::test
