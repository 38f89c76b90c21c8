// This file uses no standard containers: their inline functions would be shared between its builds,
// which is the very fault under test.
#include "link_operators.hpp"

#include <cstddef>

#include "qk/qk.hpp"

namespace link_test {
namespace {

constexpr std::size_t side = 6;
constexpr std::size_t pixels = side * side;
constexpr std::size_t channels = 20;
constexpr std::size_t count = pixels * channels;
constexpr qk::Window window{{3, 3}, {1, 1}, {1, 1}, {1, 1, 1, 1}};

void fill(std::uint8_t* bytes, std::size_t size) {
  for (std::size_t i = 0; i < size; ++i) bytes[i] = static_cast<std::uint8_t>(i * i * 7 + i / 3);
}

qk::Isa active_isa() { return qk::active_isa(); }

qk::PackedWeights pack() {
  std::uint8_t weights[9 * channels * channels];
  fill(weights, sizeof weights);
  return *qk::pack_conv(weights, {channels, channels, window, {0.01F, 128}});
}

std::uint64_t run_all(const qk::PackedWeights& weights) {
  std::uint8_t x[count];
  std::uint8_t y[count] = {};
  float reals[count];
  fill(x, count);
  const qk::Quantization in{0.05F, 120};
  const qk::Quantization out{0.09F, 100};
  const qk::ConstImage x_image{x, 1, side, side, channels};
  const qk::Image y_image{y, 1, side, side, channels};
  const qk::ConstTensor x_tensor{x, {pixels, channels}};
  const qk::Tensor y_tensor{y, {pixels, channels}};
  const qk::Tensor real_tensor{reals, {pixels, channels}};

  std::uint64_t hash = 1;
  bool ok = is_shared(shared_pool()) && shared_pool().parallel_for().concurrency == 2;
  const auto note = [&](const qk::Status& status) {
    ok = ok && status.ok();
    for (const std::uint8_t byte : y) hash = hash * 1099511628211U + byte;
  };
  const auto stage_for = [&](const qk::PackedWeights& packed) {
    return *qk::output_stage<std::uint8_t>(packed, in, {0.7F, 100}, {}, qk::relu);
  };

  note(qk::qconv(x_image, weights, stage_for(weights), y_image));
  const qk::ConvDesc each_channel{channels, channels, window, {0.01F, 128}, channels};
  const auto depthwise = qk::pack_conv(x, each_channel);
  note(qk::qconv(x_image, *depthwise, stage_for(*depthwise), y_image));
  const auto transposed = qk::pack_conv_transpose(x, {each_channel});
  note(qk::qconv_transpose(x_image, *transposed, stage_for(*transposed), y_image));
  const auto dense = qk::pack_dense(x, {channels, channels, {0.01F, 128}});
  note(qk::qdense({x, pixels, channels}, *dense, stage_for(*dense), {y, pixels, channels}));
  note(qk::qmatmul(x_tensor, {x, {channels, channels}}, y_tensor, {in, in, {2.0F, 128}}));
  note(qk::qadd(x_tensor, y_tensor, y_tensor, {in, out, out}));
  note(qk::qmul(x_tensor, y_tensor, y_tensor, {in, out, out}));
  note(qk::requantize(x_tensor, y_tensor, {in, out}));
  note(qk::dequantize(x_tensor, real_tensor, {in}));
  note(qk::quantize(real_tensor, y_tensor, {out}));
  note(qk::quantize_dynamic(real_tensor, y_tensor).status());
  note(qk::max_pool(x_image, y_image, {window, in, out}));
  note(qk::average_pool(x_image, y_image, {window, in, out}));
  note(qk::global_average_pool(x_image, {y, 1, 1, 1, channels}, {in, out}));
  note(qk::qsoftmax(x_tensor, y_tensor, {in, {0x1p-8F, 0}}));
  const auto table = qk::lookup_table(qk::Type::uint8, qk::Type::uint8, {in, out}, qk::gelu);
  note(qk::qlookup(x_tensor, *table, y_tensor));
  return ok ? hash : 0;
}

}  // namespace

const Operators QK_LINKED_FILE{active_isa, pack, run_all};

}  // namespace link_test
