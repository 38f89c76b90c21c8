// Every public function of release 0.1.0, with the fewest and with the most arguments.
#include <gtest/gtest.h>

#include <atomic>
#include <cstdint>
#include <qk/qk.hpp>
#include <qk/thread_pool.hpp>
#include <string>
#include <utility>
#include <vector>

namespace released_calls {
namespace {

using Bytes = std::vector<std::uint8_t>;
using Floats = std::vector<float>;
using Ints = std::vector<std::int32_t>;

// The call succeeds and gives `expected`. Then y is cleared for the next.
template <class T>
testing::AssertionResult gives(const qk::Status& status, std::vector<T>& y,
                               const std::vector<T>& expected) {
  const std::vector<T> result = y;
  y.assign(y.size(), T{});
  if (!status.ok()) return testing::AssertionFailure() << status.message();
  if (result != expected) return testing::AssertionFailure() << testing::PrintToString(result);
  return testing::AssertionSuccess();
}

qk::Memory memory_in(Bytes& bytes, std::size_t size) {
  bytes.resize(size);
  return {bytes.data(), size};
}

const qk::Context context;
const Bytes x{1, 2, 3, 4};
const std::int8_t w[] = {1, 2, 3, 4};

TEST(Calls, StatusAndResult) {
  qk::Status status;
  EXPECT_TRUE(status.ok() && status.code() == qk::StatusCode::ok && *status.message() == '\0');
  const qk::Result<qk::Isa> failed = qk::parse_isa("none");
  status = failed.status();
  EXPECT_TRUE(!failed.ok() && !status.ok() && status.code() == qk::StatusCode::invalid_argument);
  EXPECT_EQ(std::string(status.message()).rfind("name: ", 0), 0U);

  qk::Result<qk::Size2> size = qk::Size2{1, 2};
  size->height = 3;
  (*size).width = 4;
  const qk::Result<qk::Size2> copy = size;
  EXPECT_TRUE(copy.ok() && copy.status().ok() && copy->height == 3 && (*copy).width == 4);

  Bytes y(4);
  const qk::Dims nine{1, 1, 1, 1, 1, 1, 1, 1, 4};
  EXPECT_EQ(qk::requantize({x.data(), nine}, {y.data(), nine}, {}).code(),
            qk::StatusCode::unsupported);
}

TEST(Calls, InstructionSets) {
  int value = 0;
  for (const char* name : {"portable", "avx2", "avx_vnni", "avx512", "avx512_vnni", "amx", "neon",
                           "neon_dot", "neon_i8mm"}) {
    const auto isa = static_cast<qk::Isa>(value++);
    EXPECT_STREQ(qk::isa_name(isa), name);
    EXPECT_TRUE(qk::parse_isa(name).ok() && *qk::parse_isa(name) == isa);
  }
  const qk::Isa before = qk::active_isa();
  EXPECT_TRUE(qk::isa_available(before) && qk::isa_available(qk::Isa::portable));
  // A cap from the other family leaves only the portable path.
  EXPECT_TRUE(
      qk::set_max_isa(qk::isa_available(qk::Isa::neon) ? qk::Isa::amx : qk::Isa::neon_i8mm).ok());
  EXPECT_EQ(qk::active_isa(), qk::Isa::portable);
  EXPECT_TRUE(qk::set_max_isa(before).ok());
  EXPECT_EQ(qk::active_isa(), before);
}

TEST(Calls, ThreadPool) {
  qk::ThreadPool pool(3);
  const qk::ParallelFor parallel = pool.parallel_for();
  EXPECT_EQ(parallel.concurrency, 3U);
  std::atomic<std::size_t> sum{0};
  std::atomic<std::size_t>* const where = &sum;
  const auto add = [](const void* state, std::size_t index, std::size_t /*worker*/) {
    **static_cast<std::atomic<std::size_t>* const*>(state) += index;
  };
  parallel.run(parallel.host, 10, {add, &where});
  EXPECT_EQ(sum, 45U);
}

TEST(Calls, Binary) {
  Bytes y(4);
  const std::uint8_t one = 1;
  const qk::ConstTensor a{x.data(), {2, 2}};
  const qk::Tensor out{y.data(), {2, 2}};
  EXPECT_TRUE(gives(qk::qadd(a, a, out, {}), y, {2, 4, 6, 8}));
  EXPECT_TRUE(gives(qk::qadd(a, {&one}, out, {}, context), y, {2, 3, 4, 5}));
  EXPECT_TRUE(gives(qk::qsub(a, {&one}, out, {}), y, {0, 1, 2, 3}));
  EXPECT_TRUE(gives(qk::qsub(a, {x.data(), {2}}, out, {}, context), y, {0, 0, 2, 2}));
  EXPECT_TRUE(gives(qk::qmul(a, a, out, {}), y, {1, 4, 9, 16}));
  EXPECT_TRUE(gives(qk::qmul(a, a, out, {{}, {}, {}, qk::relu6}, context), y, {1, 4, 6, 6}));
}

TEST(Calls, Conversions) {
  Bytes y(4);
  Floats reals(4);
  const Floats given{0.0F, 255.0F, 2.0F, 510.0F};
  const qk::ConstTensor in{given.data(), {4}};
  const qk::Tensor out{y.data(), {4}};
  EXPECT_TRUE(gives(qk::quantize(in, out, {}), y, {0, 255, 2, 255}));
  EXPECT_TRUE(gives(qk::quantize(in, out, {{4.0F, 1}}, context), y, {1, 65, 1, 129}));
  // A temporary lives until the call returns.
  EXPECT_TRUE(gives(qk::quantize(in, out, {{Floats{1, 5, 2, 10}}}), y, {0, 51, 1, 51}));
  EXPECT_TRUE(gives(qk::dequantize({x.data(), {4}}, {reals.data(), {4}}, {}), reals, {1, 2, 3, 4}));
  EXPECT_TRUE(gives(qk::dequantize({w, {4}}, {reals.data(), {4}}, {{2.0F, 1}}, context), reals,
                    {0, 2, 4, 6}));
  EXPECT_TRUE(gives(qk::requantize({w, {4}}, out, {}), y, x));
  EXPECT_TRUE(
      gives(qk::requantize({w, {4}}, out, {{2.0F, 0}, {1.0F, 1}}, context), y, {3, 5, 7, 9}));

  const qk::Result<qk::Quantization> chosen = qk::quantize_dynamic(in, out);
  EXPECT_TRUE(gives(chosen.status(), y, {0, 128, 1, 255}));
  EXPECT_TRUE(chosen->scale == 2.0F && chosen->zero_point == 0);
  EXPECT_TRUE(gives(qk::quantize_dynamic(in, out, context).status(), y, {0, 128, 1, 255}));
  Floats scales(2);
  Ints zeros{9, 9};
  EXPECT_TRUE(gives(qk::quantize_dynamic_rows({given.data(), 2, 2}, {y.data(), 2, 2}, scales.data(),
                                              zeros.data()),
                    y, {0, 255, 1, 255}));
  EXPECT_TRUE(gives(qk::quantize_dynamic_rows({given.data(), 2, 2}, {y.data(), 2, 2}, scales.data(),
                                              zeros.data(), context),
                    scales, {1, 2}));
  EXPECT_EQ(zeros, Ints(2));
}

TEST(Calls, TablesAndSoftmax) {
  // Each is one function, so that its name can be passed as an argument.
  const std::pair<double (*)(double), double> at_one[] = {{qk::sigmoid, 0.7310586},
                                                          {qk::tanh, 0.7615942},
                                                          {qk::hard_swish, 0.6666667},
                                                          {qk::gelu, 0.8413447},
                                                          {qk::gelu_tanh, 0.8411920}};
  for (const auto& [function, value] : at_one) EXPECT_NEAR(function(1.0), value, 1e-6);
  const auto byte_at_one = [](auto function) {
    return qk::lookup_table(qk::Type::uint8, qk::Type::uint8, {{}, {0.01F}}, function)->bytes[1];
  };
  EXPECT_EQ((Bytes{byte_at_one(qk::sigmoid), byte_at_one(qk::tanh), byte_at_one(qk::hard_swish),
                   byte_at_one(qk::gelu), byte_at_one(qk::gelu_tanh)}),
            (Bytes{73, 76, 67, 84, 84}));

  Bytes y(4);
  const qk::Result<qk::LookupTable> table =
      qk::lookup_table(qk::Type::int8, qk::Type::uint8, {}, [](double v) { return v * v; });
  EXPECT_TRUE(gives(qk::qlookup({w, {4}}, *table, {y.data(), {4}}), y, {1, 4, 9, 16}));
  EXPECT_TRUE(gives(qk::qlookup({w, {4}}, *table, {y.data(), {4}}, context), y, {1, 4, 9, 16}));
  EXPECT_TRUE(
      gives(qk::qsoftmax({w, {2, 2}}, {y.data(), {2, 2}}, {{}, {0.01F}}), y, {27, 73, 27, 73}));
  EXPECT_TRUE(gives(qk::qsoftmax({w, {2, 2}}, {y.data(), {2, 2}}, {{}, {0.01F}, 0}, context), y,
                    {12, 12, 88, 88}));
}

TEST(Calls, Pools) {
  const qk::PoolParams params{{{2, 1}}};
  const qk::Result<qk::Size2> size = qk::pool_output_size(params, {2, 2});
  EXPECT_TRUE(size.ok() && size->height == 1 && size->width == 2);
  Bytes y(2);
  const qk::ConstImage in{x.data(), 1, 2, 2, 1};
  const qk::Image out{y.data(), 1, 1, 2, 1};
  EXPECT_TRUE(gives(qk::max_pool(in, out, params), y, {3, 4}));
  EXPECT_TRUE(gives(qk::max_pool(in, out, params, context), y, {3, 4}));
  EXPECT_TRUE(gives(qk::average_pool(in, out, params), y, {2, 3}));
  EXPECT_TRUE(gives(qk::average_pool(in, out, params, context), y, {2, 3}));
  EXPECT_TRUE(
      gives(qk::global_average_pool({w, 1, 2, 1, 2}, {y.data(), 1, 1, 1, 2}, {}), y, {2, 3}));
  EXPECT_TRUE(gives(qk::global_average_pool({w, 1, 2, 1, 2}, {y.data(), 1, 1, 1, 2}, {}, context),
                    y, {2, 3}));
}

TEST(Calls, Matmul) {
  Bytes y(4);
  Bytes scratch;
  const qk::Result<std::size_t> alone = qk::matmul_workspace_size({2, 2}, {2, 2});
  const qk::Result<std::size_t> shared = qk::matmul_workspace_size({2, 2}, {2, 2}, 4);
  ASSERT_TRUE(alone.ok() && shared.ok() && *alone <= *shared);
  const qk::ConstTensor a{x.data(), {2, 2}};
  EXPECT_TRUE(gives(qk::qmatmul(a, {w, {2, 2}}, {y.data(), {2, 2}}, {}), y, {7, 10, 15, 22}));
  EXPECT_TRUE(gives(
      qk::qmatmul(a, {w, {2, 2}, {1, 2}}, {y.data(), {2, 2}}, {}, {{}, memory_in(scratch, *alone)}),
      y, {5, 11, 11, 25}));
}

TEST(Calls, Dense) {
  const qk::PackedWeights empty;
  EXPECT_TRUE(empty.isa() == qk::Isa::portable && empty.output_channels() == 0 &&
              empty.size_bytes() == 0 && *empty.algorithm() == '\0');
  const qk::DenseDesc desc{2, 2};
  const qk::PackedWeights weights = *qk::pack_dense(w, desc);
  EXPECT_TRUE(weights.isa() == qk::active_isa() && weights.output_channels() == 2 &&
              *weights.algorithm() != '\0');
  EXPECT_TRUE(weights.size_bytes() > 0 && weights.size_bytes() <= *qk::packed_dense_size(desc));

  Bytes y(4);
  const qk::ConstMatrix in{x.data(), 2, 2};
  const qk::Matrix out{y.data(), 2, 2};
  const auto run = [&](const qk::Result<qk::OutputStage>& stage) {
    return stage.ok() ? qk::qdense(in, weights, *stage, out) : stage.status();
  };
  const std::int32_t bias[] = {-6, 1};
  const qk::Type u8 = qk::Type::uint8;
  qk::StageOptions doubled;
  doubled.gain = 2.0F;
  EXPECT_TRUE(gives(run(qk::output_stage(u8, weights, {}, {})), y, {5, 11, 11, 25}));
  EXPECT_TRUE(gives(run(qk::output_stage(u8, weights, {}, {}, bias, qk::relu6)), y, {0, 6, 5, 6}));
  EXPECT_TRUE(
      gives(run(qk::output_stage(u8, weights, {}, {}, bias, {}, doubled)), y, {0, 24, 10, 52}));
  EXPECT_TRUE(gives(run(qk::output_stage<std::uint8_t>(weights, {1.0F, 1}, {})), y, {2, 4, 8, 18}));
  EXPECT_TRUE(gives(run(qk::output_stage<std::uint8_t>(weights, {}, {}, Floats{1, 2}, {})), y,
                    {6, 13, 12, 27}));
  EXPECT_TRUE(gives(run(qk::output_stage<std::uint8_t>(weights, {}, {}, {}, {}, doubled)), y,
                    {10, 22, 22, 50}));
  EXPECT_EQ(qk::qdense(in, weights, qk::OutputStage(), out).code(),
            qk::StatusCode::invalid_argument);
}

TEST(Calls, DenseInTheCallersMemory) {
  const qk::DenseDesc desc{2, 2};
  Bytes memory[3];
  qk::PackOptions pack;
  pack.memory = memory_in(memory[0], *qk::packed_dense_size(desc, pack));
  const qk::Result<qk::PackedWeights> weights = qk::pack_dense(w, desc, pack);
  const qk::ResidualAdd add;
  qk::StageOptions options;
  options.residual = &add;
  EXPECT_GT(qk::output_stage_size(*weights), 0U);
  options.memory = memory_in(memory[1], qk::output_stage_size(*weights, options));
  const auto stage = qk::output_stage<std::uint8_t>(*weights, {}, {}, {}, {}, options);
  EXPECT_LE(*qk::dense_workspace_size(*weights, 2), *qk::dense_workspace_size(*weights, 2, 4));
  const qk::Context own{{}, memory_in(memory[2], *qk::dense_workspace_size(*weights, 2))};
  const qk::ChannelQuantization input{2.0F, 0};
  Bytes y(4);
  EXPECT_TRUE(gives(qk::qdense({x.data(), 2, 2}, *weights, *stage, {y.data(), 2, 2}, own,
                               {&input, {x.data(), 2, 2}}),
                    y, {11, 24, 25, 54}));
}

TEST(Calls, Convolutions) {
  const qk::ConstImage in{x.data(), 1, 2, 2, 1};
  const qk::ChannelQuantization input{2.0F, 0};
  Bytes memory[3];
  Bytes y(1);
  const qk::ConvDesc desc{1, 1, {{2, 2}}};
  const qk::PackOptions pack{memory_in(memory[0], *qk::packed_conv_size(desc))};
  EXPECT_EQ(*qk::packed_conv_size(desc, pack), pack.memory.size);
  qk::Result<qk::PackedWeights> weights = qk::pack_conv(w, desc);
  auto stage = qk::output_stage<std::uint8_t>(*weights, {}, {});
  EXPECT_EQ(qk::conv_output_size(*weights, {5, 7})->width, 6U);
  EXPECT_TRUE(gives(qk::qconv(in, *weights, *stage, {y.data(), 1, 1, 1, 1}), y, {30}));
  weights = qk::pack_conv(w, desc, pack);
  stage = qk::output_stage<std::uint8_t>(*weights, {}, {});
  EXPECT_LE(*qk::conv_workspace_size(*weights, 1, {2, 2}),
            *qk::conv_workspace_size(*weights, 1, {2, 2}, 4));
  qk::Context own{{}, memory_in(memory[1], *qk::conv_workspace_size(*weights, 1, {2, 2}))};
  EXPECT_TRUE(
      gives(qk::qconv(in, *weights, *stage, {y.data(), 1, 1, 1, 1}, own, {&input}), y, {60}));

  y.resize(9);
  const qk::ConvTransposeDesc transposed{desc};
  const qk::PackOptions spread{memory_in(memory[2], *qk::packed_conv_transpose_size(transposed))};
  EXPECT_EQ(*qk::packed_conv_transpose_size(transposed, spread), spread.memory.size);
  weights = qk::pack_conv_transpose(w, transposed);
  stage = qk::output_stage<std::uint8_t>(*weights, {}, {});
  EXPECT_EQ(qk::conv_output_size(*weights, {5, 7})->width, 8U);
  EXPECT_TRUE(gives(qk::qconv_transpose(in, *weights, *stage, {y.data(), 1, 3, 3, 1}), y,
                    {1, 4, 4, 6, 20, 16, 9, 24, 16}));
  weights = qk::pack_conv_transpose(w, transposed, spread);
  stage = qk::output_stage<std::uint8_t>(*weights, {}, {});
  own.workspace = memory_in(memory[1], *qk::conv_workspace_size(*weights, 1, {2, 2}));
  EXPECT_TRUE(
      gives(qk::qconv_transpose(in, *weights, *stage, {y.data(), 1, 3, 3, 1}, own, {&input}), y,
            {2, 8, 8, 12, 40, 32, 18, 48, 32}));
}

}  // namespace
}  // namespace released_calls
