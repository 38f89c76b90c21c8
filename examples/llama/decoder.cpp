#include "decoder.hpp"

#include <algorithm>
#include <cmath>

#include "qk/float_matmul.hpp"
#include "qk/float_step.hpp"
#include "qk/norm.hpp"
#include "qk/quantize_rows.hpp"
#include "qk/rotary.hpp"

namespace llama {
namespace {

constexpr std::size_t activation_block = 32;  // Of every GGUF type.
constexpr qk::FloatStep residual{qk::FloatFunction::identity, qk::FloatCombine::add};
constexpr qk::FloatStep swiglu{qk::FloatFunction::silu, qk::FloatCombine::multiply};

// A view into the rows of a projection.
qk::Tensor heads_in(std::vector<float>& rows, std::size_t heads, std::size_t tokens,
                    std::size_t size) {
  return {rows.data(), {heads, tokens, size}, {size, heads * size, 1}};
}

}  // namespace

Decoder::Decoder(const Model& model, std::size_t capacity, std::size_t batch,
                 const qk::ParallelFor& parallel)
    : model_(model), context_{parallel} {
  const qk::KvCacheDesc cache{model.kv_heads, model.key_size, model.value_size, capacity};
  const std::size_t threads = parallel.concurrency;
  std::size_t scratch = std::max(checked(qk::cached_attention_workspace_size(cache, threads)),
                                 checked(qk::float_matmul_workspace_size(threads)));
  const auto make_room = [&](const Linear& linear) {
    if (linear.floats.empty())
      scratch = std::max(scratch,
                         checked(qk::block_dense_workspace_size(*linear.blocks, batch, threads)));
  };
  make_room(model.head());
  for (const Layer& layer : model.layers) {
    caches_.push_back(checked(qk::kv_cache(cache)));
    for (const Linear* linear :
         {&layer.q, &layer.k, &layer.v, &layer.mix, &layer.gate, &layer.up, &layer.down})
      make_room(*linear);
  }
  workspace_.resize(scratch);
  context_.workspace = {workspace_.data(), scratch};

  const std::size_t pairs = model.frequencies.size();
  cosines_.resize(capacity * pairs);
  sines_.resize(capacity * pairs);
  check(qk::rotary_tables({cosines_.data(), capacity, pairs}, {sines_.data(), capacity, pairs},
                          {1.0F, model.frequencies.data()}, context_));

  stream_.resize(batch * model.width);
  normalized_.resize(batch * model.width);
  q_.resize(batch * model.heads * model.key_size);
  k_.resize(batch * model.kv_heads * model.key_size);
  v_.resize(batch * model.kv_heads * model.value_size);
  mixed_.resize(batch * model.heads * model.value_size);
  hidden_.resize(batch * model.hidden);
  codes_.resize(std::max({stream_.size(), mixed_.size(), hidden_.size()}));
  scales_.resize(codes_.size() / activation_block + batch);
}

void Decoder::run(const std::size_t* ids, std::size_t count, std::size_t wanted, float* logits) {
  const std::size_t width = model_.width;
  for (std::size_t i = 0; i < count; ++i) embed(ids[i], &stream_[i * width]);
  qk::Matrix x{stream_.data(), count, width};
  for (std::size_t index = 0; index < model_.layers.size(); ++index) {
    const Layer& layer = model_.layers[index];
    Input input = normalize(x, layer.attention_gain);
    remember(layer, caches_[index], input);
    // Of the other tokens, the last layer needs only the keys and values.
    if (index + 1 == model_.layers.size()) {
      x = {stream_.data() + (count - wanted) * width, wanted, width};
      input = normalize(x, layer.attention_gain);
    }
    multiply(input, layer.q, q_.data());
    attend(layer, caches_[index], x);

    input = normalize(x, layer.feed_forward_gain);
    multiply(input, layer.up, hidden_.data());
    multiply(input, layer.gate, hidden_.data(), swiglu);
    multiply(share(hidden_.data(), x.rows, model_.hidden), layer.down,
             static_cast<float*>(x.data.address), residual);
  }
  multiply(normalize(x, model_.output_gain), model_.head(), logits);
}

void Decoder::embed(std::size_t id, float* row) const {
  const Linear& table = model_.embedding;
  check(table.floats.empty() ? qk::read_block_rows(*table.blocks, id, {row, 1, table.inputs})
                             : qk::float_step({&table.floats[id], {table.inputs}, {table.outputs}},
                                              {row, {table.inputs}}, {}));
}

Decoder::Input Decoder::share(const float* x, std::size_t rows, std::size_t columns) {
  const qk::Matrix codes{codes_.data(), rows, columns};
  check(qk::quantize_blocks({x, rows, columns}, codes, scales_.data(), activation_block, context_));
  return {{x, rows, columns}, {codes, scales_.data(), activation_block}};
}

Decoder::Input Decoder::normalize(const qk::Matrix& x, const std::vector<float>& gain) {
  check(qk::rms_norm(x, {normalized_.data(), x.rows, x.columns}, {gain, 0.0F, model_.epsilon},
                     context_));
  return share(normalized_.data(), x.rows, x.columns);
}

void Decoder::multiply(const Input& x, const Linear& linear, float* y, const qk::FloatStep& step) {
  const std::size_t rows = x.floats.rows;
  const bool combines = step.combine != qk::FloatCombine::none;
  const float* const bias = linear.bias.empty() ? nullptr : linear.bias.data();
  if (linear.floats.empty()) {
    const qk::Matrix result{y, rows, linear.outputs};
    return check(qk::block_dense(x.codes, *linear.blocks, result,
                                 {bias, step, combines ? result : qk::Matrix{}}, context_));
  }
  if (combines) products_.resize(rows * linear.outputs);
  const qk::Tensor result{y, {rows, linear.outputs}};
  const qk::Tensor product{combines ? products_.data() : y, result.shape};
  check(qk::float_matmul({x.floats.data, {rows, linear.inputs}},
                         {linear.floats.data(), {linear.inputs, linear.outputs}}, product,
                         {1.0F, bias}, context_));
  if (combines) check(qk::float_step(product, result, result, step, context_));
}

void Decoder::remember(const Layer& layer, qk::KvCache& cache, const Input& x) {
  const qk::Tensor keys = heads_in(k_, model_.kv_heads, x.floats.rows, model_.key_size);
  multiply(x, layer.k, k_.data());
  multiply(x, layer.v, v_.data());
  turn(keys, cache.length());
  check(qk::kv_append(cache, keys, heads_in(v_, model_.kv_heads, x.floats.rows, model_.value_size),
                      context_));
}

void Decoder::attend(const Layer& layer, const qk::KvCache& cache, const qk::Matrix& x) {
  const qk::Tensor queries = heads_in(q_, model_.heads, x.rows, model_.key_size);
  const float scale = 1 / std::sqrt(static_cast<float>(model_.key_size));
  turn(queries, cache.length() - x.rows);
  check(qk::cached_attention(queries, cache,
                             heads_in(mixed_, model_.heads, x.rows, model_.value_size),
                             {scale, /*causal=*/true}, context_));
  multiply(share(mixed_.data(), x.rows, layer.mix.inputs), layer.mix,
           static_cast<float*>(x.data.address), residual);
}

void Decoder::turn(const qk::Tensor& heads, std::size_t first_position) {
  const std::size_t pairs = model_.frequencies.size();
  const std::size_t positions = cosines_.size() / pairs;
  qk::RotaryParams params{{cosines_.data(), positions, pairs},
                          {sines_.data(), positions, pairs},
                          qk::RotaryPairing::neighbours};
  params.first_position = first_position;
  check(qk::rotary_embedding(heads, heads, params, context_));
  // Spreading each head's outliers keeps the products of queries and keys, and suits an 8-bit
  // cache.
  std::size_t rotation = 1024;
  while (model_.key_size % rotation != 0) rotation /= 2;
  const qk::Matrix rows{heads.data, heads.shape[1], heads.shape[0] * model_.key_size};
  if (rotation >= 16) check(qk::rotate_rows(rows, rows, rotation, context_));
}

}  // namespace llama
