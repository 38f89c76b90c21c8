// Block-scaled weights, and 4-bit constants.
#include <gtest/gtest.h>

#include <cmath>

#include "model.hpp"

namespace runner::test {
namespace {

constexpr int uint4 = 21, int4 = 22;

// Each two codes in a byte.
Tensor nibble_pairs(const Tensor& codes) {
  const std::vector<Index> all = to_vector<Index>(codes);
  Numbers pairs((all.size() + 1) / 2);
  for (std::size_t i = 0; i < all.size(); ++i)
    pairs[i / 2] += static_cast<double>((all[i] & 15) << i % 2 * 4);
  return tensor(pairs, {count(pairs)}, u8);
}

Name four_bits(Model& m, const Tensor& codes) {
  Name name = m.constant(nibble_pairs(codes));
  m.constants.back().declared = codes.shape;
  m.constants.back().onnx_type = codes.type == s8 ? int4 : uint4;
  return name;
}

// Small integers, so that float sums are exact. Scales may be negative and zero.
struct BlockedWeights {
  Tensor codes, scales, zero_points;
  int axis;

  BlockedWeights(const Shape& shape, int block_axis, DType type) : axis(block_axis) {
    Shape blocks = shape;
    blocks[axis] = (shape[axis] + 15) / 16;
    const int low = type == s8 ? -8 : 0;
    codes = random_integers(shape, low, low + 15, type, 1);
    scales = random_integers(blocks, -2, 2, DType::f32, 2);
    zero_points = random_integers(blocks, low, low + 15, type, 3);
  }

  Name dequantized(Model& m, int bits) const {
    const auto store = [&](const Tensor& x) { return bits == 4 ? four_bits(m, x) : m.constant(x); };
    return m.op("DequantizeLinear", {store(codes), m.constant(scales), store(zero_points)},
                {{"axis", axis}, {"block_size", 16}});
  }
};

// The 8-bit form must give the plain operators' values, and the 4-bit form the same.
void check_reader(const BlockedWeights& weights, const std::string& steps,
                  const std::function<Name(Model&, const Name&)>& reader) {
  Model bytes, nibbles;
  const Outcome expected = run_exact(bytes, {reader(bytes, weights.dequantized(bytes, 8))});
  const Outcome found = run(nibbles, {reader(nibbles, weights.dequantized(nibbles, 4))});
  EXPECT_EQ(found.values(), expected.values());
  EXPECT_EQ(expected.steps, steps);
  EXPECT_EQ(found.steps, steps);
}

Name small_floats(Model& m, const Shape& shape) {
  return m.input(random_integers(shape, -9, 9, DType::f32, 4));
}

TEST(Blocks, DequantizeLinearFeedsProductsAndGathers) {
  for (const DType type : {u8, s8}) {
    const BlockedWeights by_columns({37, 5}, 0, type), by_rows({5, 37}, 1, type);
    const auto product = [](Model& m, const Name& w) {
      return m.op("MatMul", {small_floats(m, {2, 3, 37}), w});
    };
    check_reader(by_columns, "block_dense_in_float", product);
    check_reader(by_rows, "block_dense_in_float",
                 [&](Model& m, const Name& w) { return product(m, m.op("Transpose", {w})); });
    check_reader(by_rows, "block_dense_in_float", [](Model& m, const Name& w) {
      return m.op("Gemm", {small_floats(m, {3, 37}), w, small_floats(m, {1, 5})}, {{"transB", 1}});
    });
    check_reader(by_rows, "read_block_rows", [](Model& m, const Name& w) {
      return m.op("Gather", {w, m.input(tensor({4, -5, 2}, {1, 3}, DType::s64))});
    });
    const BlockedWeights across({37, 20}, 1, type);
    check_reader(across, "MatMul", product);
    Model m;
    EXPECT_NE(
        run(m, {product(m, across.dequantized(m, 4))}).explanation.find("across the channels"),
        std::string::npos);
  }
}

TEST(Blocks, FourBitsForEachChannelRunOnTheByteKernels) {
  const Tensor codes = random_integers({7, 3}, -8, 7, s8, 1);
  const auto result = [&](bool narrow) {
    Model m;
    const Name scales = m.constant(tensor({0.5, 1, 2}, {3}));
    const Name w =
        m.op("DequantizeLinear", {narrow ? four_bits(m, codes) : m.constant(codes), scales});
    return run(m, {m.q(m.op("MatMul", {m.random_activation({2, 7}), w}))});
  };
  EXPECT_EQ(result(true).steps, "qdense");
  EXPECT_EQ(result(true).values(), result(false).values());
}

// Two channels of 18 weights, in blocks of 16. Each code is 10 or 3.
struct NBits {
  Model m;
  Names inputs{m.input(tensor(Numbers(18, 127), {1, 18})),
               m.constant(tensor(Numbers(32, 0x3A), {2, 2, 8}, u8)),
               m.constant(tensor({1, -2, 0, 0.5}, {4}))};
  Attributes attributes{{"K", 18}, {"N", 2}, {"bits", 4}, {"block_size", 16}};

  Name node() { return m.op("com.microsoft.MatMulNBits", inputs, attributes); }
};

TEST(Blocks, MatMulNBits) {
  for (const int level : {0, 4}) {
    NBits plain, full;
    plain.attributes["accuracy_level"] = full.attributes["accuracy_level"] = level;
    const Outcome outcome = run(plain.m, {plain.node()});
    EXPECT_EQ(outcome.values(), (Numbers{127 * -3 * (8 - 2), 127 * -3 * 0.5}));
    EXPECT_EQ(outcome.float_steps, level == 4 ? 0 : 1);
    EXPECT_EQ(outcome.explanation.find("--int8-activations") == std::string::npos, level == 4);
    full.inputs.insert(full.inputs.end(), {full.m.constant(tensor({0x16, 0x20}, {2, 1}, u8)), "",
                                           full.m.constant(tensor({1, 2}, {2}))});
    EXPECT_EQ(run(full.m, {full.node()}).values(),
              (Numbers{127 * (8 - 2 * 11) + 1, 127 * 0.5 * 9 + 2}));
  }
}

TEST(Blocks, GatherBlockQuantized) {
  const BlockedWeights weights({4, 18}, 1, s8);
  Model m;
  const Name indices = m.input(tensor({3, -4}, {2}, s32));
  const Name gathered = m.op("com.microsoft.GatherBlockQuantized",
                             {four_bits(m, weights.codes), indices, m.constant(weights.scales),
                              four_bits(m, weights.zero_points)},
                             {{"block_size", 16}});
  const Name in_bytes = m.op("com.microsoft.GatherBlockQuantized",
                             {m.constant(tensor(Numbers(36, 0x3A), {4, 9}, u8)), m.ints({-1}),
                              m.constant(tensor({1, 1, 1, 1, 1, 1, 2, -1}, {4, 2}))},
                             {{"block_size", 16}});
  const Outcome outcome =
      run(m, {gathered, m.op("Gather", {weights.dequantized(m, 8), indices}), in_bytes});
  EXPECT_EQ(outcome.values(0), outcome.values(1));
  EXPECT_EQ(outcome.values(2),
            (Numbers{4, -10, 4, -10, 4, -10, 4, -10, 4, -10, 4, -10, 4, -10, 4, -10, -2, 5}));
  m.inputs[0].data = tensor({3, 4}, {2}, s32);
  EXPECT_TRUE(refuses(m, gathered, "index 4 is outside"));
  const auto gather = [&](const Name& places, const Tensor& scales) {
    return m.op("com.microsoft.GatherBlockQuantized",
                {four_bits(m, weights.codes), places, m.constant(scales)}, {{"block_size", 16}});
  };
  EXPECT_TRUE(refuses(m, gather(four_bits(m, tensor({1}, {1}, s8)), weights.scales),
                      "indices have the type"));
  EXPECT_TRUE(refuses(m, gather(indices, permuted(weights.scales, {1, 0})), "do not fit"));
}

TEST(Blocks, Refusals) {
  const auto refuses_with = [](const std::string& words,
                               const std::function<void(NBits&)>& change) {
    NBits layer;
    change(layer);
    EXPECT_TRUE(refuses(layer.m, layer.node(), words));
  };
  refuses_with("'bits', only 4|8", [](NBits& c) { c.attributes["bits"] = 2; });
  refuses_with("g_idx", [](NBits& c) {
    c.inputs.insert(c.inputs.end(), {"", c.m.ints(Shape(18))});
  });
  refuses_with("K is 17", [](NBits& c) { c.attributes["K"] = 17; });
  refuses_with("block_size: is 512", [](NBits& c) { c.attributes["block_size"] = 512; });
  refuses_with("codes: has 32 bytes", [](NBits& c) { c.attributes["N"] = 3; });
  refuses_with("B is empty", [](NBits& c) { c.inputs[1] = c.m.constant(tensor({}, {0}, u8)); });
  refuses_with("NaN", [](NBits& c) { c.inputs[2] = c.m.constant(tensor({1, 1, NAN, 1}, {4})); });
  refuses_with("must be constants", [](NBits& c) {
    c.inputs[2] = c.m.input(tensor({1, 1, 1, 1}, {4}));
  });
  Model m;
  const Name zero = four_bits(m, scalar(0, s8));
  EXPECT_TRUE(
      refuses(m, m.op("QuantizeLinear", {small_floats(m, {3}), m.number(1), zero}), "int4"));
  EXPECT_TRUE(refuses(m, zero, "int4"));
}

}  // namespace
}  // namespace runner::test
