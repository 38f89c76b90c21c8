// The weights of a Llama decoder.
#pragma once

#include <memory>
#include <vector>

#include "common/weight_cache.hpp"
#include "gguf.hpp"
#include "qk/block_dense.hpp"

namespace llama {

// A matrix is either block-scaled, or floats as [input][output].
struct Linear {
  std::size_t inputs = 0;
  std::size_t outputs = 0;
  std::shared_ptr<const qk::BlockWeights> blocks;
  std::vector<float> floats;
  std::vector<float> bias;
};

struct Layer {
  std::vector<float> attention_gain, feed_forward_gain;
  Linear q, k, v, mix, gate, up, down;
};

struct Model {
  // A cache must have identified the file, and must outlive the model.
  explicit Model(Gguf& file, common::WeightCache* cache = nullptr);

  [[nodiscard]] const Linear& head() const { return output.outputs != 0 ? output : embedding; }

  std::size_t width, hidden, heads, kv_heads, key_size, value_size, context_length;
  float epsilon;
  std::vector<float> frequencies;  // Of the rotary pairs.
  Linear embedding, output;        // The output is empty if it is tied to the embedding.
  std::vector<Layer> layers;
  std::vector<float> output_gain;
};

}  // namespace llama
