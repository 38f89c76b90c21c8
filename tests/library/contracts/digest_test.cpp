// Fixed outputs of every operator have one digest, whatever the path, threads, compiler and flags.
// Each is also compared with the reference, so that a change names its operator.
//
// No expression here draws twice from a Trial, because compilers order arguments differently.
#include <cmath>
#include <cstdint>

#include "qk/thread_pool.hpp"
#include "support/digest.hpp"
#include "support/each_isa.hpp"
#include "support/random_layer.hpp"
#include "support/stateless.hpp"

namespace qk::test {
namespace {

QK_SUITE_ON_EACH_ISA(Digest);

constexpr std::uint64_t digest_of_the_reference = 0xB070EAC4B6F70BEC;

class FixedOutputs : OutputHash {
 public:
  explicit FixedOutputs(const ParallelFor& parallel) : context_{parallel} {}

  std::uint64_t digest() {
    add_layers();
    add_float_operators();
    add_rounded_operators(Rounding::ort);
    for (const Rounding rounding : fixed_point_roundings) add_rounded_operators(rounding);
    return hash();
  }

 private:
  using OutputHash::add;

  void add(const Layer& layer) {
    const Array y(layer.y_type, layer.geometry.y_shape());
    const auto run = [&](const Array& out) { return Prepared(layer).run(out, context_); };
    add(describe(layer).c_str(),
        agree(y, run, [&](const Array& out) { run_reference(layer, out); }), y);
  }

  Layer layer_of(const Geometry& geometry) {
    Layer layer{geometry, trial_.array(u8, geometry.x_shape()),
                Array(s8, {geometry.output_channels * geometry.depth()}), u8};
    fill_normal(trial_, layer.weights, 25.0);
    layer.weight_quantization.scales.resize(geometry.output_channels);
    for (float& scale : layer.weight_quantization.scales)
      scale = trial_.pick({0.01F, 0.012F, 0.0078125F});
    layer.input = {{0.02F}, {121}};
    layer.output = {std::sqrt(static_cast<float>(geometry.depth())) * 0.01F, 100};
    layer.bias = Array(s32, {geometry.output_channels});
    layer.bias->fill([&](std::size_t) { return trial_.integer(-5000, 5000); });
    return layer;
  }

  void add_layers() {
    for (const Geometry& geometry :
         {dense(1, 1000, 1030), dense(130, 260, 140), conv({20, 21}, 40, 70, square(3)),
          conv({60, 61}, 3, 33, square(3, 2)), conv({18, 18}, 48, 48, square(3), 4),
          conv({40, 41}, 100, 100, square(3), 100), conv({12, 13}, 40, 40, square(5), 40),
          conv({21, 20}, 80, 80, square(3, 2), 80), conv({9, 20}, 48, 48, square(3), 6),
          transposed({10, 10}, 32, 20, {{4, 4}, {2, 2}})}) {
      add(layer_of(geometry));
    }
    Layer layer = layer_of(conv({9, 11}, 24, 50, square(3)));
    layer.residual = trial_.array(s8, layer.geometry.y_shape());
    layer.add = ResidualAdd{{0.11F, 3}, {0.2F, 90}, relu};
    for (const Rounding rounding : fixed_point_roundings) {
      layer.rounding = rounding;
      add(layer);
    }
    layer.rounding = Rounding::ort;
    layer.bias = array_of(f32, {50}, {0.3, -1.7, 0.011});
    layer.gain = {-1.3F};
    layer.slope = {0.1F};
    add(layer);
    layer.add.reset();
    layer.residual.reset();
    layer.dynamic_input = Channels{{0.031F}, {7}};
    layer.y_type = f32;
    add(layer);
  }

  void add_float_operators() {
    const Array x = trial_.array(u8, {2, 30, 31, 67});
    const Array reals(f32, x.shape());
    const Array y(s8, x.shape());
    const Quantization q{0.05F, 100};
    add("dequantize", check_dequantize(x, reals, {q}, context_), reals);
    add("quantize", check_quantize(reals, y, {{0.1F, -3}}, context_), y);
    add("quantize_dynamic", check_dynamic(reals, y, context_), y);
    add("qsoftmax", check_softmax(x, y, {q, {0x1p-8F, -128}}, context_), y);
    const LookupTable table = *lib::lookup_table(u8, s8, {q, {0.03F, -100}}, gelu);
    add("qlookup", check_lookup(x, table, y, context_), y);
  }

  void add_rounded_operators(Rounding rounding) {
    const Array a = trial_.array(u8, {2, 15, 17, 67});
    const Array b = trial_.array(s8, a.shape());
    const Array y(u8, a.shape());
    const Quantization qa{0.05F, 100};
    const Quantization qb{0.03F, -7};
    const BinaryParams sum{qa, qb, {0.06F, 120}, {}, rounding};
    const BinaryParams product{qa, qb, {0.15F, 120}, {}, rounding};
    add("qadd", check_binary(Binary::add, a, b, y, sum, context_), y);
    add("qsub", check_binary(Binary::subtract, a, b, y, sum, context_), y);
    add("qmul", check_binary(Binary::multiply, a, b, y, product, context_), y);
    add("requantize", check_requantize(b, y, {qb, qa, {}, -1, rounding}, context_), y);

    const PoolParams pool{square(3, 2), qa, qa, {}, false, false, rounding};
    const Array pooled(u8, pooled_shape(a, pool));
    const Array means(u8, {2, 1, 1, 67});
    add("max_pool", check_pool(Pool::max, a, pooled, pool, context_), pooled);
    add("average_pool", check_pool(Pool::average, a, pooled, pool, context_), pooled);
    add("global_average_pool", check_global_pool(a, means, {qa, qa, {}, rounding}, context_),
        means);

    const Array right = trial_.array(s8, {67, 40});
    const Array products(u8, {2, 15, 17, 40});
    const MatmulParams matmul{qa, qb, {2.0F, 128}, {}, 1.0F, rounding};
    add("qmatmul", check_matmul(a, right, products, matmul, context_.parallel), products);
  }

  Context context_;
  Trial trial_{1};
};

TEST_P(Digest, IsTheSameOnAnyThreads) {
  EXPECT_EQ(FixedOutputs({}).digest(), digest_of_the_reference);
  for (const std::size_t threads : {2, 5}) {
    ThreadPool pool(threads);
    EXPECT_EQ(FixedOutputs(pool.parallel_for()).digest(), digest_of_the_reference) << threads;
  }
}

}  // namespace
}  // namespace qk::test
