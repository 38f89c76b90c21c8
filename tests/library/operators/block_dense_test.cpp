#include <cmath>
#include <cstring>

#include "qk/reference/blocks.hpp"
#include "support/blocks.hpp"
#include "support/each_isa.hpp"

namespace qk::test {
namespace {

QK_SUITE_ON_EACH_ISA(BlockDense);

void check_block_call(Trial& trial, const BlockLayer& layer, std::size_t rows,
                      bool keep_floats = false) {
  const Strides strides = trial.pick({Strides::packed, Strides::gaps});
  const std::size_t outputs = layer.weights.output_channels();
  const Array x = random_reals(trial, {rows, layer.weights.input_channels()}, strides);
  const Array y = random_reals(trial, {rows, outputs}, strides);
  const Array bias = random_reals(trial, {outputs});
  const Array operand = random_reals(trial, {rows, outputs}, strides);
  BlockDenseParams params{trial.one_in(2) ? floats_in(bias) : nullptr, {}, {}, keep_floats};
  if (trial.one_in(2)) {
    params.step = {trial.pick({FloatFunction::identity, FloatFunction::silu}),
                   trial.pick({FloatCombine::none, FloatCombine::add, FloatCombine::multiply}),
                   trial.activation(1.0F)};
    if (params.step.combine != FloatCombine::none)
      params.operand = (trial.one_in(2) ? y : operand).matrix();
  }
  ASSERT_TRUE(check_block_dense(x, layer, y, params))
      << rows << " by " << layer.weights.input_channels() << " by " << outputs;
}

// Each weight has the code 0xA or 0x3, and the scales are 0.5 and -2.
TEST_P(BlockDense, WorkedMatMulNBits) {
  std::uint8_t codes[16];
  std::memset(codes, 0x3A, sizeof codes);
  const float scales[] = {0.5F, -2.0F};
  const std::uint8_t zero_points = 0x19;
  BlockDesc desc{1, 18, 16, {codes, 16}, {scales, 8, BlockElement::float32}};
  const Array x = array_of(f32, {1, 18}, {127, 1});
  const Array y(f32, {1, 1});
  for (const bool floats : {false, true}) {
    const auto result = [&](const BlockArray& zeros) {
      desc.zero_points = zeros;
      EXPECT_TRUE(succeeded(lib::block_dense(x.matrix(), *lib::pack(as_matmul_nbits(desc)),
                                             y.matrix(), {nullptr, {}, {}, floats})));
      return y.values()[0];
    };
    EXPECT_EQ(result({}), (0.5 * 8 - 2) * (2 * 127 - 5));
    EXPECT_EQ(result({&zero_points, 1}), 0.5 * 8 * (127 - 6) - 2 * (9 * 127 + 2));
  }
}

TEST_P(BlockDense, EachGgufType) {
  for (const GgufType type : gguf_types) {
    SCOPED_TRACE(static_cast<int>(type));
    run_trials(2, [&](Trial& trial) {
      const BlockLayer layer = random_gguf(trial, type, trial.size(1, 24), 300);
      ASSERT_TRUE(check_block_rows(layer));
      for (const std::size_t rows : {1, 2, 7}) check_block_call(trial, layer, rows);
      for (const std::size_t rows : {1, 2})
        check_block_call(trial, layer, rows, /*keep_floats=*/true);
    });
  }
}

TEST_P(BlockDense, ArraysOfAnyTypeAndBlock) {
  run_trials(80, [](Trial& trial) {
    const std::size_t any = trial.size(16, 256);
    const std::size_t block = trial.pick<std::size_t>({16, 32, 64, 128, 256, 48, any});
    const BlockLayer layer =
        random_arrays(trial, trial.size(1, 20), trial.size(1, 2 * block + 40), block);
    ASSERT_TRUE(check_block_rows(layer));
    for (const std::size_t rows : {1, 5}) check_block_call(trial, layer, rows);
    check_block_call(trial, layer, trial.size(1, 2), /*keep_floats=*/true);
  });
}

TEST_P(BlockDense, EveryEdgeOfTilesPartsAndSpans) {
  run_sizes({0, 3, 4, 5, 6, 8, 9, 10, 11, 12, 13, 14, 144, 145},
            [](Trial& trial, std::size_t rows) {
              check_block_call(trial, random_arrays(trial, 17, 40, 32), rows, trial.one_in(4));
            });
  run_sizes({0, 16, 63, 65, 256, 273}, [](Trial& trial, std::size_t outputs) {
    const BlockLayer layer = random_arrays(trial, outputs, 33, 16);
    for (const std::size_t rows : {1, 2, 3}) check_block_call(trial, layer, rows, trial.one_in(4));
  });
  run_sizes({0, 256, 1100}, [](Trial& trial, std::size_t depth) {
    check_block_call(trial, random_arrays(trial, 3, depth, trial.pick({16, 100})), 26,
                     trial.one_in(4));
    check_block_call(trial, random_gguf(trial, GgufType::q6_k, 3, depth), 26);
  });
}

// The largest and smallest codes against activations of +-127.
TEST_P(BlockDense, NoSumOverflows) {
  const auto check = [](BlockLayer layer) {
    const Buffer& bytes = layer.codes.buffer();
    for (const int fill : {0x00, 0xFF, 0x7F, 0x80}) {
      std::memset(bytes.data(), fill, bytes.size());
      if (const auto* gguf = std::get_if<GgufDesc>(&layer.desc)) {
        std::memset(bytes.data() + (gguf->type == GgufType::q6_k ? 208 : 0), 0x3C,
                    gguf->type == GgufType::q6_k || gguf->type == GgufType::q4_0 ||
                            gguf->type == GgufType::q5_0
                        ? 2
                        : 4);
        if (gguf->type >= GgufType::q4_k && gguf->type <= GgufType::q6_k)
          std::memset(bytes.data() + (gguf->type == GgufType::q6_k ? 192 : 4), 0x11, 12);
      }
      layer.pack();
      for (const double value : {1, -1}) {
        for (const std::size_t rows : {1, 3}) {
          const Array x = array_of(f32, {rows, layer.weights.input_channels()}, {value});
          ASSERT_TRUE(check_block_dense(x, layer, Array(f32, {rows, 1}))) << fill;
        }
      }
    }
  };
  run_trials(1, [&](Trial& trial) {
    for (const GgufType type : gguf_types) check(random_gguf(trial, type, 1, 32));
    for (int i = 0; i < 24; ++i) check(random_arrays(trial, 1, 256, 256));
  });
}

TEST_P(BlockDense, SharedCodesGiveTheSameBytes) {
  run_trials(20, [](Trial& trial) {
    const BlockLayer layer =
        random_arrays(trial, 9, trial.size(1, 300), trial.pick({16, 32, 70, 128}));
    const std::size_t depth = layer.weights.input_channels();
    const std::size_t block = layer.weights.activation_block();
    const std::size_t rows = trial.size(1, 4);
    const Array x = trial.one_in(3) ? trial.array(f32, {rows, depth})
                                    : random_reals(trial, {rows, depth}, Strides::gaps);
    const Array codes = trial.array(s8, {rows, depth}, Strides::gaps);
    const Array scales(f32, {rows, (depth + block - 1) / block});
    const Array expected = scales.clone();
    const auto floats = [](const Array& array) {
      return reinterpret_cast<float*>(array.buffer().data());
    };
    ASSERT_TRUE(agree(
        codes,
        [&](const Array& out) {
          return lib::quantize_blocks(x.matrix(), out.matrix(), floats(scales), block);
        },
        [&](const Array& out) {
          detail::reference::quantize_blocks(x.matrix(), out.matrix(), floats(expected), block);
        }));
    ASSERT_TRUE(same_bytes(scales, expected));
    const Array y(f32, {rows, 9});
    const Array shared = y.clone();
    ASSERT_TRUE(check_block_dense(x, layer, y));
    ASSERT_TRUE(succeeded(
        lib::block_dense({codes.matrix(), floats(scales), block}, layer.weights, shared.matrix())));
    ASSERT_TRUE(same_bytes(shared, y));
  });
}

TEST_P(BlockDense, ARowThatIsNotFiniteSpoilsOnlyItself) {
  Trial trial(1);
  const BlockLayer layer = random_gguf(trial, GgufType::q4_0, 2, 64);
  Array x(f32, {3, 64});
  x.fill([](std::size_t i) { return i == 70 ? INFINITY : 0; });
  const Array y(f32, {3, 2});
  ASSERT_TRUE(check_block_dense(x, layer, y));
  for (std::size_t i = 0; i < 6; ++i)
    EXPECT_TRUE(i / 2 == 1 ? std::isnan(y.values()[i]) : y.values()[i] == 0) << i;
}

TEST_P(BlockDense, IsCloseToFloat64) {
  Trial trial(1);
  for (const GgufType type : gguf_types) {
    const BlockLayer layer = random_gguf(trial, type, 32, 256);
    const Array x = random_reals(trial, {1, 256});
    const Array weights(f32, {32, 256});
    ASSERT_TRUE(succeeded(lib::read_block_rows(layer.weights, 0, weights.matrix())));
    const Values inputs = x.values();
    const Values all = weights.values();
    Values exact(32);
    for (std::size_t i = 0; i < all.size(); ++i) exact[i / 256] += all[i] * inputs[i % 256];
    for (const bool floats : {false, true}) {
      const Array y(f32, {1, 32});
      ASSERT_TRUE(succeeded(
          lib::block_dense(x.matrix(), layer.weights, y.matrix(), {nullptr, {}, {}, floats})));
      double errors = 0;
      double squares = 0;
      for (std::size_t i = 0; i < 32; ++i) {
        errors += std::pow(y.values()[i] - exact[i], 2);
        squares += exact[i] * exact[i];
      }
      EXPECT_LT(std::sqrt(errors / squares), floats ? 1e-6 : 0.01);
    }
  }
}

TEST(BlockSizes, PackedWeightsAreAtMostATenthLarger) {
  for (const GgufType type : gguf_types) {
    const GgufDesc desc{type, 64, 1024};
    EXPECT_LE(*packed_gguf_size(desc), *gguf_size(desc) * 11 / 10) << static_cast<int>(type);
  }
  // The worst case: the smallest blocks and scales, with zero points that grow to a byte.
  const BlockDesc desc{64, 1024, 16, {}, {nullptr, 0, BlockElement::float16}, {nullptr, 1}};
  EXPECT_LE(*packed_blocks_size(desc), std::size_t{64} * 64 * (16 + 4 + 1) / 2 * 11 / 10);
}

}  // namespace
}  // namespace qk::test
