// The bytes of release 0.1.0: a hash for each family of operators, which is the same on every
// instruction set, with and without threads.
//
// No expression draws twice, because compilers order arguments differently.
#include <gtest/gtest.h>

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <qk/qk.hpp>
#include <qk/thread_pool.hpp>
#include <vector>

namespace released_digest {
namespace {

using namespace qk;
using std::size_t;

constexpr Type u8 = Type::uint8;
constexpr Type s8 = Type::int8;
constexpr Type s32 = Type::int32;
constexpr Type f32 = Type::float32;
constexpr Rounding roundings[] = {Rounding::ort, Rounding::tflite, Rounding::tflite_single,
                                  Rounding::tvm_upward, Rounding::tvm_nearest};

struct Array {
  Type type;
  Dims shape;
  std::vector<std::uint8_t> bytes;

  Array(Type element, const Dims& lengths) : type(element), shape(lengths) {
    size_t size = type == u8 || type == s8 ? 1 : 4;
    for (size_t axis = 0; axis < shape.size(); ++axis) size *= shape[axis];
    bytes.resize(size);
  }
  Pointer data() { return {bytes.data(), type}; }
  Tensor tensor() { return {data(), shape}; }
  Matrix matrix() { return {data(), shape[0], shape[1]}; }
  Image image() { return {data(), shape[0], shape[1], shape[2], shape[3]}; }
};

class Run {
 public:
  Context context;
  std::uint64_t hash = 0xCBF29CE484222325;

  // From -bound to bound.
  std::int32_t draw(std::int32_t bound) {
    state_ = state_ * 6364136223846793005 + 1442695040888963407;
    return static_cast<std::int32_t>((state_ >> 33U) % (2 * bound + 1)) - bound;
  }

  // Any codes, sums up to 20,000, or multiples of 1/64 up to 8.
  Array array(Type type, const Dims& shape) {
    Array result(type, shape);
    std::uint8_t* at = result.bytes.data();
    for (const std::uint8_t* end = at + result.bytes.size(); at != end;) {
      if (type == u8 || type == s8) {
        *at++ = static_cast<std::uint8_t>(draw(30000));
        continue;
      }
      const std::int32_t integer = draw(type == s32 ? 20000 : 512);
      const float real = static_cast<float>(integer) / 64;
      std::memcpy(at, type == s32 ? static_cast<const void*>(&integer) : &real, 4);
      at += 4;
    }
    return result;
  }

  // Mostly small, as trained weights are.
  Array weights(size_t count) {
    Array result(s8, {count});
    for (std::uint8_t& byte : result.bytes) {
      const std::int32_t bound = draw(20) == 0 ? 127 : 30;
      byte = static_cast<std::uint8_t>(draw(bound));
    }
    return result;
  }

  std::vector<float> scales(size_t count, float typical) {
    std::vector<float> result(count);
    for (float& scale : result) scale = typical * (static_cast<float>(8 + draw(3)) / 8);
    return result;
  }

  std::vector<std::int32_t> integers(size_t count, std::int32_t middle, std::int32_t bound) {
    std::vector<std::int32_t> result(count);
    for (std::int32_t& value : result) value = middle + draw(bound);
    return result;
  }

  // FNV-1a. Then y is cleared for the next call.
  void add(const Status& status, Array& y) {
    EXPECT_TRUE(status.ok()) << status.message();
    std::uint8_t* at = y.bytes.data();
    for (const std::uint8_t* end = at + y.bytes.size(); at != end; *at++ = 0)
      hash = (hash ^ *at) * 0x100000001B3;
  }

 private:
  std::uint64_t state_ = 1;
};

void expect_digest(void (*operators)(Run&), std::uint64_t expected) {
  const Isa before = active_isa();
  const auto check = [&](const ParallelFor& parallel) {
    Run run;
    run.context.parallel = parallel;
    operators(run);
    EXPECT_EQ(run.hash, expected) << isa_name(active_isa()) << " on " << parallel.concurrency
                                  << ": " << std::hex << run.hash;
  };
  for (const Isa isa : all_isas) {
    if (isa_available(isa) && set_max_isa(isa).ok()) check({});
  }
  EXPECT_TRUE(set_max_isa(before).ok());
  ThreadPool pool(3);
  check(pool.parallel_for());
}

constexpr Quantization qa{0.05F, 100};
constexpr Quantization qb{0.03F, -7};

void binary(Run& run) {
  const Dims shape{2, 5, 7, 37};
  Array a = run.array(u8, shape);
  Array y(u8, shape);
  const BinaryFixedPoint given{{1 << 30, 0}, {1288490189, 0}, {1789569707, -19}};
  const BinaryFixedPoint small{{}, {}, {1374389535, -6}};
  for (const Dims& other : {shape, Dims{37}, Dims{5, 1, 1}, Dims{}}) {
    Array b = run.array(s8, other);
    for (const Rounding rounding : roundings) {
      const BinaryParams sum{qa, qb, {0.06F, 121}, {}, rounding};
      run.add(qadd(a.tensor(), b.tensor(), y.tensor(), sum, run.context), y);
      run.add(qsub(b.tensor(), a.tensor(), y.tensor(), {qb, qa, {0.1F, 30}, relu6, rounding},
                   run.context),
              y);
      run.add(qmul(a.tensor(), b.tensor(), y.tensor(), {qa, qb, {0.15F, 120}, {}, rounding},
                   run.context),
              y);
    }
    run.add(qadd(a.tensor(), b.tensor(), y.tensor(), {qa, qb, qa, {}, Rounding::tflite, &given},
                 run.context),
            y);
    run.add(qmul(a.tensor(), b.tensor(), y.tensor(), {qa, qb, qa, {}, Rounding::tvm_upward, &small},
                 run.context),
            y);
  }
}

void conversions(Run& run) {
  const Dims shape{3, 9, 35};
  Array reals = run.array(f32, shape);
  Array codes = run.array(u8, shape);
  Array sums = run.array(s32, shape);
  Array y(s8, shape);
  Array back(f32, shape);
  for (int axis = -1; axis < 3; ++axis) {
    const size_t channels = axis < 0 ? 1 : shape[axis];
    const std::vector<float> scales = run.scales(channels, 0.0625F);
    const std::vector<float> tiny = run.scales(channels, 0.0003F);
    const std::vector<std::int32_t> zeros = run.integers(channels, 20, 20);
    const ChannelQuantization q{scales, zeros};
    run.add(dequantize(codes.tensor(), back.tensor(), {q, {}, axis}, run.context), back);
    run.add(dequantize(sums.tensor(), back.tensor(), {{tiny}, relu, axis}, run.context), back);
    for (const Rounding rounding : roundings) {
      run.add(quantize(reals.tensor(), y.tensor(), {q, {}, axis, rounding}, run.context), y);
      run.add(quantize(reals.tensor(), {y.data(), shape, {1, 105, 3}}, {q, relu6, axis, rounding},
                       run.context),
              y);
      run.add(requantize(codes.tensor(), y.tensor(), {q, {0.125F, -90}, {}, axis, rounding},
                         run.context),
              y);
      run.add(requantize(sums.tensor(), y.tensor(), {{tiny}, q, relu, axis, rounding}, run.context),
              y);
    }
    const std::vector<std::int32_t> multipliers = run.integers(channels, 1600000000, 400000000);
    const ChannelFixedPoint given{multipliers, -7};
    run.add(requantize(sums.tensor(), y.tensor(), {{}, {}, {}, axis, Rounding::tflite, &given},
                       run.context),
            y);
  }
  const Result<Quantization> chosen = quantize_dynamic(reals.tensor(), y.tensor(), run.context);
  run.add(chosen.status(), y);
  run.add(dequantize(codes.tensor(), back.tensor(), {{chosen->scale, chosen->zero_point + 128}}),
          back);
  for (const size_t width : {3, 35, 315}) {
    const size_t rows = 945 / width;
    Array scales(f32, {rows});
    Array zeros(s32, {rows});
    run.add(quantize_dynamic_rows({reals.data(), rows, width}, {y.data(), rows, width},
                                  static_cast<float*>(scales.data().address),
                                  static_cast<std::int32_t*>(zeros.data().address), run.context),
            y);
    run.add({}, scales);
    run.add({}, zeros);
  }
}

void tables_and_softmax(Run& run) {
  const Dims shape{2, 21, 150};
  Array x = run.array(u8, shape);
  Array y(s8, shape);
  for (const Rounding rounding : roundings) {
    const Result<LookupTable> table =
        lookup_table(u8, s8, {qa, {0.025F, -100}, {}, rounding}, hard_swish);
    run.add(qlookup(x.tensor(), *table, y.tensor(), run.context), y);
  }
  for (int axis = 0; axis < 3; ++axis) {
    run.add(qsoftmax(x.tensor(), y.tensor(), {qa, {0x1p-8F, -128}, axis}, run.context), y);
    run.add(qsoftmax({{x.bytes.data(), s8}, shape}, y.tensor(),
                     {{0.004F, 3}, {0.0003F, -100}, axis}, run.context),
            y);
  }
}

void pools(Run& run) {
  const Window windows[] = {{{3, 3}, {2, 2}, {1, 1}, {1, 1, 1, 1}},
                            {{2, 3}, {1, 2}, {2, 1}, {}, PadMode::same_upper}};
  for (const size_t channels : {3, 32, 70}) {
    Array x = run.array(u8, {2, 8, 11, channels});
    Array means(u8, {2, 1, 1, channels});
    for (const Rounding rounding : roundings) {
      const bool of_tflite = rounding == Rounding::tflite || rounding == Rounding::tflite_single;
      const Quantization other{0.04F, 91};
      run.add(global_average_pool(x.image(), means.image(), {qa, other, {}, rounding}, run.context),
              means);
      for (const Window& window : windows) {
        const bool first = &window == windows;
        PoolParams params{window, qa, first ? qa : other, {}, first, first, rounding};
        const Size2 size = *pool_output_size(params, {8, 11});
        Array y(u8, {2, size.height, size.width, channels});
        run.add(max_pool(x.image(), y.image(), params, run.context), y);
        if (of_tflite) params.y = qa;
        run.add(average_pool(x.image(), y.image(), params, run.context), y);
      }
    }
  }
}

void products(Run& run) {
  Array a = run.array(u8, {2, 19, 67});
  Array b = run.array(s8, {67, 41});
  const std::vector<float> rows = run.scales(19, 0.05F);
  const std::vector<float> columns = run.scales(41, 0.03F);
  const std::vector<std::int32_t> zeros = run.integers(41, 0, 9);
  Array y(s8, {2, 19, 41});
  for (const Rounding rounding : roundings) {
    run.add(qmatmul(a.tensor(), b.tensor(), y.tensor(),
                    {qa, {columns, zeros}, {2.0F, 3}, {}, 1.0F, rounding}, run.context),
            y);
  }
  Array reals(f32, y.shape);
  Array sums(s32, y.shape);
  run.add(qmatmul(a.tensor(), {b.data(), b.shape, {1, 67}}, reals.tensor(),
                  {{rows, 9}, qb, {}, relu, 0.125F}, run.context),
          reals);
  run.add(qmatmul(a.tensor(), b.tensor(), sums.tensor(), {qa, qb}, run.context), sums);
}

// Calls layer(stage, y, input, residual) with every kind of output stage.
template <class Layer>
void each_stage(Run& run, const Result<PackedWeights>& weights, const Dims& shape, float scale,
                const Layer& layer) {
  ASSERT_TRUE(weights.ok()) << weights.status().message();
  const size_t channels = weights->output_channels();
  const std::vector<std::int32_t> bias = run.integers(channels, 0, 3000);
  const std::vector<float> reals = run.scales(channels, 0.3F);
  Array residual = run.array(s8, shape);
  const Quantization output{scale, 110};
  const auto add = [&](Type type, Bias each, Activation activation, const StageOptions& options,
                       const ChannelQuantization* input) {
    Array y(type, shape);
    const auto stage = output_stage(type, *weights, qa, output, each, activation, options);
    run.add(stage.ok() ? layer(*stage, y, input, options.residual != nullptr ? &residual : nullptr)
                       : stage.status(),
            y);
  };
  const LookupTable table = *lookup_table(u8, u8, {output, {scale, 20}}, hard_swish);
  const ResidualAdd sum{{scale, 3}, {scale * 1.5F, 90}, relu};
  for (const Rounding rounding : roundings) add(u8, bias, {}, {rounding}, nullptr);
  for (const Rounding rounding : {Rounding::ort, Rounding::tflite}) {
    add(u8, bias, relu, {rounding, nullptr, 1.0F, 0.0F, 1.0F, &table, &sum}, nullptr);
  }
  const std::vector<std::int32_t> multipliers = run.integers(channels, 1600000000, 400000000);
  const ChannelFixedPoint given{multipliers, -8};
  add(s8, bias, {}, {Rounding::tflite_single, &given}, nullptr);
  add(s8, reals, {}, {Rounding::ort, nullptr, -1.3F, reals, reals}, nullptr);
  add(s32, bias, {}, {}, nullptr);
  const ChannelQuantization dynamic{0.031F, 7};
  add(f32, reals, relu, {}, &dynamic);
}

void dense_layers(Run& run) {
  for (const size_t rows : {1, 3, 26}) {
    const std::vector<float> scales = run.scales(70, 0.01F);
    const std::vector<std::int32_t> zeros = run.integers(70, 0, rows == 3 ? 5 : 0);
    Array x = run.array(u8, {rows, 133});
    Array w = run.weights(size_t{70} * 133);
    const auto weights = pack_dense(
        w.data(), {70, 133, {scales, zeros}, rows == 1 ? DenseLayout::kn : DenseLayout::nk});
    each_stage(
        run, weights, {rows, 70}, 0.2F,
        [&](const OutputStage& stage, Array& y, const ChannelQuantization* input, Array* residual) {
          return qdense(x.matrix(), *weights, stage, y.matrix(), run.context,
                        {input, residual != nullptr ? residual->matrix() : Matrix{}});
        });
  }
}

void convolutions(Run& run) {
  const Window plain{{3, 3}, {1, 1}, {1, 1}, {1, 1, 1, 1}};
  const Window strided{{3, 4}, {2, 2}, {1, 1}, {}, PadMode::same_lower};
  const Window dilated{{5, 2}, {1, 1}, {1, 2}, {2, 0, 1, 1}};
  const ConvDesc descs[] = {{20, 24, plain},
                            {35, 24, {}, {}, 1, ConvLayout::ohwi},
                            {17, 3, strided, {}, 1, ConvLayout::hwio},
                            {40, 40, plain, {}, 40},
                            {24, 12, dilated, {}, 12},
                            {16, 16, plain, {}, 4},
                            {10, 12, strided, {}, 2, ConvLayout::iohw}};
  for (ConvDesc desc : descs) {
    const bool transposed = desc.layout == ConvLayout::iohw;
    const std::vector<float> scales = run.scales(desc.output_channels, 0.01F);
    desc.quantization = {scales, desc.groups == 12 ? 2 : 0};
    Array x = run.array(u8, {1, 7, 9, desc.input_channels});
    Array w = run.weights(desc.output_channels * desc.input_channels / desc.groups *
                          desc.window.kernel.height * desc.window.kernel.width);
    const auto weights =
        transposed ? pack_conv_transpose(w.data(), {desc}) : pack_conv(w.data(), desc);
    const Size2 size = *conv_output_size(*weights, {7, 9});
    each_stage(
        run, weights, {1, size.height, size.width, desc.output_channels}, 0.1F,
        [&](const OutputStage& stage, Array& y, const ChannelQuantization* input, Array* residual) {
          const ConvExtras extras{input, residual != nullptr ? residual->image() : Image{}};
          return transposed
                     ? qconv_transpose(x.image(), *weights, stage, y.image(), run.context, extras)
                     : qconv(x.image(), *weights, stage, y.image(), run.context, extras);
        });
  }
}

TEST(Bytes, OfSumsAndProducts) { expect_digest(binary, 0x4E54FFA807645382); }
TEST(Bytes, OfConversions) { expect_digest(conversions, 0x7CFF40D184306E3A); }
TEST(Bytes, OfTablesAndSoftmax) { expect_digest(tables_and_softmax, 0x7C364A8430C4E630); }
TEST(Bytes, OfPools) { expect_digest(pools, 0xD7A441B7707726E7); }
TEST(Bytes, OfMatrixProducts) { expect_digest(products, 0x2878E366E7FDE244); }
TEST(Bytes, OfDenseLayers) { expect_digest(dense_layers, 0x19C4D4AE739991E2); }
TEST(Bytes, OfConvolutions) { expect_digest(convolutions, 0xFC1F743AF3294289); }

}  // namespace
}  // namespace released_digest
