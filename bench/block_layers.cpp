#include "block_layers.hpp"

#include <cmath>
#include <cstdint>
#include <map>
#include <numeric>
#include <vector>

#include "arguments.hpp"
#include "qk/reference/blocks.hpp"

namespace bench {
namespace {

struct GgufFormat {
  qk::GgufType type;
  std::size_t record_depths;
  std::vector<std::size_t> exponent_bytes;  // Those that set a record's magnitude.
};

const GgufFormat* gguf_format(const Problem& p) {
  using Type = qk::GgufType;
  static const std::map<std::string, GgufFormat> formats{
      {"q4_0", {Type::q4_0, 32, {1}}},     {"q4_1", {Type::q4_1, 32, {1, 3}}},
      {"q5_0", {Type::q5_0, 32, {1}}},     {"q5_1", {Type::q5_1, 32, {1, 3}}},
      {"q8_0", {Type::q8_0, 32, {1}}},     {"q4_k", {Type::q4_k, 256, {1, 3}}},
      {"q5_k", {Type::q5_k, 256, {1, 3}}}, {"q6_k", {Type::q6_k, 256, {209}}},
      {"iq4_nl", {Type::iq4_nl, 32, {1}}}, {"mxfp4", {Type::mxfp4, 32, {0}}}};
  return p.format.rfind("nbits", 0) == 0 ? nullptr : &formats.at(p.format);
}

qk::GgufDesc gguf_desc(const Problem& p) {
  return {gguf_format(p)->type, p.output_channels, p.input_channels, p.weights.data(),
          p.weights.size()};
}

qk::BlockDesc nbits_desc(const Problem& p) {
  const qk::BlockElement codes =
      p.format.at(5) == '4' ? qk::BlockElement::uint4 : qk::BlockElement::uint8;
  return qk::as_matmul_nbits(
      {p.output_channels,
       p.input_channels,
       std::stoul(p.format.substr(7)),
       {p.weights.data(), p.weights.size(), codes},
       {p.channel_scales.data(), 4 * p.channel_scales.size(), qk::BlockElement::float32}});
}

}  // namespace

// No kernel's time depends on the codes, so they are uniform.
void draw_block_weights(Problem& p, std::mt19937& random) {
  const GgufFormat* format = gguf_format(p);
  const std::size_t count = p.output_channels * p.input_channels;
  p.weights = Bytes(format != nullptr       ? value_of(qk::gguf_size(gguf_desc(p)))
                    : p.format.at(5) == '4' ? count / 2
                                            : count);
  for (std::size_t i = 0; i < p.weights.size(); ++i)
    p.weights.data()[i] = static_cast<std::uint8_t>(random());
  if (format == nullptr) {
    p.channel_scales.resize(count / nbits_desc(p).block_size);
    for (float& scale : p.channel_scales)
      scale = std::uniform_real_distribution<float>(0.01F, 0.02F)(random);
  } else {
    const std::size_t record = p.weights.size() / (count / format->record_depths);
    for (std::size_t at = 0; at < p.weights.size(); at += record) {
      for (const std::size_t byte : format->exponent_bytes)
        p.weights.data()[at + byte] = format->type == qk::GgufType::mxfp4 ? 120 : 0x20;
    }
  }
  // Rounding the activations moves an output by far less than a twentieth of its sigma.
  std::vector<float> channel(p.input_channels);
  require_ok(qk::read_block_rows(pack_block_weights(p), 0, {channel.data(), 1, channel.size()}));
  p.y_q.scale =
      std::sqrt(std::inner_product(channel.begin(), channel.end(), channel.begin(), 0.0F)) / 20;
}

qk::BlockWeights pack_block_weights(const Problem& p) {
  return value_of(gguf_format(p) != nullptr ? qk::pack_gguf(gguf_desc(p))
                                            : qk::pack_blocks(nbits_desc(p)));
}

void exact_block_dense(const Problem& p, Bytes& output) {
  const qk::ConstMatrix x{p.x.data<float>(), p.batch, p.input_channels};
  const qk::Matrix y{output.data<float>(), p.batch, p.output_channels};
  const qk::BlockDenseParams params{nullptr, {}, {}, p.keep_floats};
  if (gguf_format(p) != nullptr)
    return qk::detail::reference::block_dense(x, gguf_desc(p), y, params);
  qk::detail::reference::block_dense(x, nbits_desc(p), y, params);
}

}  // namespace bench
