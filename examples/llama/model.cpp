#include "model.hpp"

#include <cmath>

#include "qk/rotary.hpp"

namespace llama {
namespace {

std::vector<float> take_vector(Gguf& file, const std::string& name, std::size_t length) {
  return file.read_bytes(file.take(name, 1, length)).transposed_floats();
}

Linear take_linear(Gguf& file, common::WeightCache* cache, const std::string& name,
                   std::size_t inputs, std::size_t outputs) {
  Linear linear{inputs, outputs, {}, {}, {}};
  const Tensor weights = file.take(name + ".weight", outputs, inputs);
  if (weights.is_float()) {
    linear.floats = file.read_bytes(weights).transposed_floats();
  } else {
    const auto pack = [&] {
      Tensor whole = file.read_bytes(weights);
      whole.desc.data = whole.bytes.data();
      return within("tensor " + weights.name, [&] { return checked(qk::pack_gguf(whole.desc)); });
    };
    const auto key = [&] { return cache->key_in_model(name); };
    linear.blocks = common::cached(cache, key, pack);
  }
  if (file.has(name + ".bias")) linear.bias = take_vector(file, name + ".bias", outputs);
  return linear;
}

std::vector<float> take_frequencies(Gguf& file, std::size_t key_size) {
  const std::size_t turned = file.count("llama.rope.dimension_count", key_size);
  require(turned % 2 == 0 && turned <= key_size, "its rotary embeddings turn ", turned,
          " of a head's ", key_size, " elements");
  const std::string scaling = file.text("llama.rope.scaling.type", "linear");
  require(scaling == "linear" || scaling == "none", "rotary scaling '", scaling,
          "' is not supported");
  require(file.number("llama.rope.scaling.attn_factor", 1) == 1,
          "llama.rope.scaling.attn_factor is not supported");
  const double factor =
      file.number("llama.rope.scaling.factor", file.number("llama.rope.scale_linear", 1));
  const double stretch = scaling == "none" || factor == 0 ? 1 : factor;

  std::vector<float> frequencies(turned / 2);
  const auto base = static_cast<float>(file.number("llama.rope.freq_base", 10000));
  within("llama.rope.freq_base",
         [&] { check(qk::rotary_frequencies(base, frequencies.data(), turned / 2)); });
  // Llama 3 stretches each pair by a factor of its own.
  const std::vector<float> each = file.has("rope_freqs.weight")
                                      ? take_vector(file, "rope_freqs.weight", turned / 2)
                                      : std::vector<float>(turned / 2, 1);
  for (std::size_t i = 0; i < each.size(); ++i) {
    require(each[i] * stretch >= 1e-3, "rotary pair ", i, " is stretched by ", each[i] * stretch);
    frequencies[i] = static_cast<float>(frequencies[i] / (each[i] * stretch));
  }
  return frequencies;
}

}  // namespace

Model::Model(Gguf& file, common::WeightCache* cache)
    : width(file.count("llama.embedding_length")),
      hidden(file.count("llama.feed_forward_length")),
      heads(file.count("llama.attention.head_count")),
      kv_heads(file.count("llama.attention.head_count_kv", heads)),
      key_size(file.count("llama.attention.key_length", width / heads)),
      value_size(file.count("llama.attention.value_length", width / heads)),
      context_length(file.count("llama.context_length")),
      epsilon(static_cast<float>(file.number("llama.attention.layer_norm_rms_epsilon"))) {
  require(file.number("llama.expert_count", 0) == 0, "a mixture of experts is not supported");
  require(heads % kv_heads == 0, "its ", heads, " heads are no multiple of its ", kv_heads,
          " key-value heads");
  embedding = take_linear(file, cache, "token_embd", width, file.rows("token_embd.weight"));
  require(embedding.bias.empty(), "tensor token_embd.bias is no part of a Llama decoder");
  for (std::size_t index = 0; index < file.count("llama.block_count"); ++index) {
    const std::string prefix = "blk." + std::to_string(index) + ".";
    Layer& layer = layers.emplace_back();
    layer.attention_gain = take_vector(file, prefix + "attn_norm.weight", width);
    layer.q = take_linear(file, cache, prefix + "attn_q", width, heads * key_size);
    layer.k = take_linear(file, cache, prefix + "attn_k", width, kv_heads * key_size);
    layer.v = take_linear(file, cache, prefix + "attn_v", width, kv_heads * value_size);
    layer.mix = take_linear(file, cache, prefix + "attn_output", heads * value_size, width);
    layer.feed_forward_gain = take_vector(file, prefix + "ffn_norm.weight", width);
    layer.gate = take_linear(file, cache, prefix + "ffn_gate", width, hidden);
    layer.up = take_linear(file, cache, prefix + "ffn_up", width, hidden);
    layer.down = take_linear(file, cache, prefix + "ffn_down", hidden, width);
  }
  output_gain = take_vector(file, "output_norm.weight", width);
  if (file.has("output.weight"))
    output = take_linear(file, cache, "output", width, embedding.outputs);
  frequencies = take_frequencies(file, key_size);
  file.require_all_taken();
}

}  // namespace llama
