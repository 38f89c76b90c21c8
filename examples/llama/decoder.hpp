// Runs a model on one sequence. A token's logits are the same bytes however the tokens are batched.
#pragma once

#include <cstdint>
#include <vector>

#include "model.hpp"
#include "qk/kv_cache.hpp"

namespace llama {

class Decoder {
 public:
  // For `capacity` tokens in all, and up to `batch` in one pass.
  Decoder(const Model& model, std::size_t capacity, std::size_t batch,
          const qk::ParallelFor& parallel);

  // Takes the next `count` tokens, and writes the logits of the last `wanted` of them.
  void run(const std::size_t* ids, std::size_t count, std::size_t wanted, float* logits);

 private:
  // A layer's input, which is quantized once for all the layers that read it.
  struct Input {
    qk::ConstMatrix floats;
    qk::BlockCodes codes;
  };

  void embed(std::size_t id, float* row) const;
  Input share(const float* x, std::size_t rows, std::size_t columns);
  Input normalize(const qk::Matrix& x, const std::vector<float>& gain);
  // A step that combines takes y as its operand.
  void multiply(const Input& x, const Linear& linear, float* y, const qk::FloatStep& step = {});
  void remember(const Layer& layer, qk::KvCache& cache, const Input& x);
  void attend(const Layer& layer, const qk::KvCache& cache, const qk::Matrix& x);
  void turn(const qk::Tensor& heads, std::size_t first_position);

  const Model& model_;
  qk::Context context_;
  std::vector<qk::KvCache> caches_;
  std::vector<float> cosines_, sines_;
  std::vector<float> stream_, normalized_, q_, k_, v_, mixed_, hidden_, products_, scales_;
  std::vector<std::int8_t> codes_;
  std::vector<char> workspace_;
};

}  // namespace llama
