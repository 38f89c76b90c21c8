// A transformer's encoder block, with 8-bit weights and activations quantized row by row:
//
//   x += output(attention(qkv(layer_norm(x))))
//   x += down(gelu(up(layer_norm(x))))
//
// It runs on every instruction set, on several thread counts, and with the batch split in several
// ways, and checks that all give one digest.
//   g++ -std=c++17 -O2 -pthread -I include -I <xsimd>/include examples/encoder_block.cpp
#include <algorithm>
#include <cinttypes>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <qk/attention.hpp>
#include <qk/float_step.hpp>
#include <qk/norm.hpp>
#include <qk/qdense.hpp>
#include <qk/quantize_rows.hpp>
#include <qk/thread_pool.hpp>
#include <random>
#include <utility>
#include <vector>

namespace {

constexpr std::size_t heads = 4;
constexpr std::size_t head_size = 16;
constexpr std::size_t width = heads * head_size;
constexpr std::size_t hidden = 4 * width;
constexpr std::size_t rotation = 64;  // Spreads outliers before rounding.
constexpr std::size_t tokens = 40;    // Of each text, with its padding.
constexpr std::size_t texts = 4;
constexpr std::int32_t lengths[texts] = {40, 7, 33, 18};
constexpr std::uint64_t expected_digest = 0xAB569BE3A9C554A5;

void expect_ok(const qk::Status& status) {
  if (status.ok()) return;
  std::fprintf(stderr, "%s\n", status.message());
  std::exit(1);
}

template <class T>
T value_of(qk::Result<T> result) {
  expect_ok(result.status());
  return *std::move(result);
}

// Below 1/4 in magnitude. The standard fixes this generator's numbers, but not a distribution's.
std::vector<float> random_values(std::size_t count, std::minstd_rand& random) {
  std::vector<float> values(count);
  for (float& value : values)
    value = static_cast<float>(static_cast<int>(random() % 2048) - 1024) / 4096;
  return values;
}

// The input of a layer.
struct Codes {
  std::size_t rows;
  std::size_t columns;
  std::vector<std::uint8_t> values = std::vector<std::uint8_t>(rows * columns);
  std::vector<float> scales = std::vector<float>(rows);
  std::vector<std::int32_t> zero_points = std::vector<std::int32_t>(rows);

  qk::Matrix matrix() { return {values.data(), rows, columns}; }
  qk::RowQuantization request() { return {scales.data(), zero_points.data(), false, rotation}; }
};

class Linear {
 public:
  Linear(std::size_t inputs, std::size_t outputs, qk::FloatStep step, std::minstd_rand& random)
      : adds_(step.combine == qk::FloatCombine::add) {
    const std::vector<float> w = random_values(outputs * inputs, random);
    const std::vector<float> bias = random_values(outputs, random);
    std::vector<std::int8_t> codes(w.size());
    std::vector<float> scales(outputs);
    expect_ok(qk::quantize_weights({w.data(), outputs, inputs}, {codes.data(), outputs, inputs},
                                   scales.data(), {0, rotation}));
    weights_ = value_of(qk::pack_dense(codes.data(), {outputs, inputs, {scales}}));
    qk::StageOptions options;
    options.float_step = qk::stage_step(step);
    options.dynamic = true;
    stage_ = value_of(qk::output_stage<float>(weights_, {}, {}, bias, {}, options));
  }

  // A layer whose step adds takes y as its residual.
  void operator()(Codes& x, float* y, const qk::Context& context) const {
    const qk::Matrix result{y, x.rows, weights_.output_channels()};
    const qk::ChannelQuantization by_row{x.scales, x.zero_points};
    qk::DenseExtras extras;
    extras.input = &by_row;
    if (adds_) extras.residual = result;
    expect_ok(qk::qdense(x.matrix(), weights_, stage_, result, context, extras));
  }

 private:
  bool adds_;
  qk::PackedWeights weights_;
  qk::OutputStage stage_;
};

class EncoderBlock {
 public:
  explicit EncoderBlock(std::minstd_rand& random)
      : qkv_(width, 3 * width, {}, random),
        output_(width, width, residual, random),
        up_(width, hidden, {qk::FloatFunction::gelu}, random),
        down_(hidden, width, residual, random) {}

  // x is [batch, tokens, width], and is replaced with the result.
  void operator()(float* x, std::size_t batch, const std::int32_t* key_counts,
                  const qk::Context& context) const {
    const std::size_t rows = batch * tokens;
    Codes narrow{rows, width};
    Codes wide{rows, hidden};
    std::vector<float> floats(rows * hidden);
    const auto normalize = [&] {
      const qk::RowQuantization request = narrow.request();
      qk::NormExtras extras;
      extras.rows = &request;
      expect_ok(qk::layer_norm({x, rows, width}, narrow.matrix(), {}, context, extras));
    };

    normalize();
    qkv_(narrow, floats.data(), context);
    // The heads are views into the rows, so nothing is transposed.
    const auto heads_in = [&](float* first, std::size_t row) {
      return qk::Tensor{
          first, {batch, heads, tokens, head_size}, {tokens * row, head_size, row, 1}};
    };
    float* const q = floats.data();
    std::vector<float> mixed(rows * width);
    qk::AttentionParams params;
    params.scale = 0.25F;
    params.key_counts = key_counts;
    expect_ok(qk::attention(heads_in(q, 3 * width), heads_in(q + width, 3 * width),
                            heads_in(q + 2 * width, 3 * width), heads_in(mixed.data(), width),
                            params, context));
    expect_ok(
        qk::quantize_rows({mixed.data(), rows, width}, narrow.matrix(), narrow.request(), context));
    output_(narrow, x, context);

    normalize();
    up_(narrow, floats.data(), context);
    expect_ok(
        qk::quantize_rows({floats.data(), rows, hidden}, wide.matrix(), wide.request(), context));
    down_(wide, x, context);
  }

 private:
  static constexpr qk::FloatStep residual{qk::FloatFunction::identity, qk::FloatCombine::add};

  Linear qkv_;
  Linear output_;
  Linear up_;
  Linear down_;
};

// FNV-1a of all texts' results, when `batch` of them run at a time.
std::uint64_t digest_of_run(std::size_t threads, std::size_t batch) {
  std::minstd_rand random(1);
  const EncoderBlock block(random);
  std::vector<float> x = random_values(texts * tokens * width, random);
  qk::ThreadPool pool(threads);
  for (std::size_t first = 0; first < texts; first += batch)
    block(&x[first * tokens * width], std::min(batch, texts - first), lengths + first,
          {pool.parallel_for()});

  std::uint64_t digest = 0xCBF29CE484222325;
  const auto* bytes = reinterpret_cast<const unsigned char*>(x.data());
  for (std::size_t i = 0; i < x.size() * sizeof(float); ++i)
    digest = (digest ^ bytes[i]) * 0x100000001B3;
  return digest;
}

}  // namespace

int main() {
  constexpr std::pair<std::size_t, std::size_t> runs[] = {{1, 4}, {1, 1}, {2, 3}, {5, 4}};
  bool same = true;
  for (const qk::Isa isa : qk::all_isas) {
    if (!qk::isa_available(isa)) continue;
    expect_ok(qk::set_max_isa(isa));
    for (const auto& [threads, batch] : runs) {
      const std::uint64_t digest = digest_of_run(threads, batch);
      std::printf("%016" PRIX64 "  %s, %zu threads, batches of %zu\n", digest, qk::isa_name(isa),
                  threads, batch);
      same = same && digest == expected_digest;
    }
  }
  return same ? 0 : 1;
}
