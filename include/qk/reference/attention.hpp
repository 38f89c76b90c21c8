// Attention in its three forms, one query at a time.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "qk/attention.hpp"
#include "qk/kv_cache.hpp"
#include "qk/qattention.hpp"
#include "qk/reference/binary.hpp"
#include "qk/reference/convert.hpp"
#include "qk/reference/dense.hpp"
#include "qk/reference/float_product.hpp"
#include "qk/reference/masked_softmax.hpp"
#include "qk/reference/softmax.hpp"

namespace qk::detail::reference {

// The `count` rows of one head from `first` on, as a matrix. It broadcasts as offset_in does.
template <class Void>
BasicTensor<Void> rows_of(const BasicTensor<Void>& tensor, Index first, std::size_t count,
                          std::size_t columns) {
  const auto step = [&](std::size_t axis) {
    Index next = first;
    ++next.at[axis];
    return offset_in(tensor, next) - offset_in(tensor, first);
  };
  const std::size_t size = tensor.data.type == Type::float32 ? 4 : 1;
  auto* const address =
      static_cast<char*>(const_cast<void*>(static_cast<const void*>(tensor.data.address)));
  return {{count_of(tensor.shape) != 0 ? address + size * offset_in(tensor, first) : nullptr,
           tensor.data.type},
          {count, columns},
          {step(2), step(3)}};
}

// One query, and all that it sees, as matrices.
struct Query {
  ConstTensor q, k, v;
  ConstTensor mask;  // With no axes if there is none.
  Tensor y;
  std::size_t keys;

  [[nodiscard]] bool has_float_mask() const {
    return mask.shape.size() != 0 && mask.data.type == Type::float32;
  }
  [[nodiscard]] ConstTensor k_transposed() const {
    return {k.data, {k.shape[1], k.shape[0]}, {k.strides[1], k.strides[0]}};
  }
};

inline float float_at(const ConstTensor& matrix, std::size_t row, std::size_t column) {
  const bool packed = matrix.strides.size() == 0;
  return read_as<float>(matrix.data.address,
                        packed ? row * matrix.shape[1] + column
                               : row * matrix.strides[0] + column * matrix.strides[1]);
}

template <class Visit>
void visit_queries(const ConstTensor& q, const ConstTensor& k, const ConstTensor& v,
                   const Tensor& y, const AttentionParams& params, Visit visit) {
  const auto length = [](const ConstTensor& tensor, std::size_t axis) {
    return axis + tensor.shape.size() < 4 ? 1 : tensor.shape[axis + tensor.shape.size() - 4];
  };
  visit_indices({length(q, 0), length(q, 1), length(q, 2), 1}, [&](const Index& at) {
    const Index first_key{4, {at.at[0], at.at[1] / (length(q, 1) / length(k, 1))}};
    auto seen = static_cast<std::int64_t>(length(k, 2));
    if (params.causal) seen -= static_cast<std::int64_t>(length(q, 2) - 1 - at.at[2]);
    if (params.key_counts != nullptr)
      seen = std::min<std::int64_t>(seen, params.key_counts[at.at[0]]);
    const auto keys = static_cast<std::size_t>(std::max<std::int64_t>(seen, 0));
    visit(Query{
        rows_of(q, at, 1, length(q, 3)), rows_of(k, first_key, keys, length(k, 3)),
        rows_of(v, first_key, keys, length(v, 3)),
        params.mask.data.address != nullptr ? rows_of(params.mask, at, 1, keys) : ConstTensor{},
        rows_of(y, at, 1, length(y, 3)), keys});
  });
}

inline void softmax_of_scores(const Tensor& row, const Query& query, float scale) {
  reference::masked_softmax(
      row, row, {scale, false, {}, query.has_float_mask() ? query.mask : ConstTensor{}});
}

inline void attention(const ConstTensor& q, const ConstTensor& k, const ConstTensor& v,
                      const Tensor& y, const AttentionParams& params) {
  visit_queries(q, k, v, y, params, [&](const Query& query) {
    std::vector<float> scores(query.keys);
    const Tensor row{scores.data(), {1, query.keys}};
    reference::float_matmul(query.q, query.k_transposed(), row, {});
    softmax_of_scores(row, query, params.scale);
    reference::float_matmul(row, query.v, query.y, {});
  });
}

inline void qattention(const ConstTensor& q, const ConstTensor& k, const ConstTensor& v,
                       const Tensor& y, const QAttentionParams& params) {
  visit_queries(q, k, v, y, params.attention, [&](const Query& query) {
    std::vector<float> floats(query.keys);
    std::vector<std::uint8_t> codes(query.keys);
    const auto row = [&](const AttentionIntermediate& kind) {
      void* const address =
          kind.type == Type::float32 ? static_cast<void*>(floats.data()) : codes.data();
      return Tensor{{address, kind.type}, {1, query.keys}};
    };
    AttentionIntermediate now = params.scores;
    reference::qmatmul(query.q, query.k_transposed(), row(now),
                       {params.q, params.k, now.quantization, {}, params.gain});
    if (params.table != nullptr) {
      for (std::uint8_t& code : codes) code = params.table->bytes[code];
      now = {params.table->y_type, params.table->y};
    }
    if (query.mask.shape.size() != 0 && !query.has_float_mask()) {
      reference::qadd(row(now), query.mask, row(params.masked_scores),
                      {now.quantization, params.mask, params.masked_scores.quantization});
      now = params.masked_scores;
    }
    const AttentionIntermediate& p = params.probabilities;
    if (params.integer_softmax) {
      reference::qsoftmax(row(now), row(p), {now.quantization, p.quantization});
    } else {
      if (now.type != Type::float32) reference::dequantize(row(now), row({}), {now.quantization});
      softmax_of_scores(row({}), query, params.attention.scale);
      reference::quantize(row({}), row(p), {p.quantization});
    }
    reference::qmatmul(row(p), query.v, query.y, {p.quantization, params.v, params.y});
  });
}

// Integers up to `levels` in magnitude, and their step.
struct Symmetric {
  std::vector<std::int64_t> codes;
  float step;
};

inline Symmetric symmetric(const std::vector<float>& values, float levels) {
  Symmetric result{std::vector<std::int64_t>(values.size()), NAN};
  float range = 0x1p-100F;
  for (const float value : values) {
    if (!std::isfinite(value)) return result;
    range = (std::max)(range, std::abs(value));
  }
  for (std::size_t i = 0; i < values.size(); ++i)
    result.codes[i] = std::llrint(f32(values[i] * f32(levels / range)));
  result.step = f32(range / levels);
  return result;
}

inline Symmetric symmetric_row(const ConstTensor& matrix, std::size_t row, float levels) {
  std::vector<float> values(matrix.shape[1]);
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = float_at(matrix, row, i);
  return symmetric(values, levels);
}

// Takes the keys from `first` on, up to 512, into a query's results.
inline void attend_to_span(const Query& query, float scale, std::size_t first, float& largest,
                           float& total, std::vector<float>& results) {
  const std::size_t size = query.q.shape[1];
  const Symmetric q = symmetric_row(
      query.q, 0, static_cast<float>(std::min<std::size_t>(32767, INT32_MAX / (127 * size))));
  std::vector<float> terms;
  std::vector<Symmetric> values;
  for (std::size_t key = first; key < (std::min)(query.keys, first + 512); ++key) {
    const Symmetric k = symmetric_row(query.k, key, 127.0F);
    std::int64_t sum = 0;
    for (std::size_t i = 0; i < size; ++i) sum += q.codes[i] * k.codes[i];
    terms.push_back(f32(static_cast<float>(sum) * f32(k.step * f32(q.step * scale))));
    if (query.has_float_mask()) terms.back() = f32(terms.back() + float_at(query.mask, 0, key));
    values.push_back(symmetric_row(query.v, key, 127.0F));
  }
  const float before = largest;
  for (const float score : terms) largest = score > largest ? score : largest;
  for (float& term : terms) term = exp_value(f32(term - largest));
  const float decay = exp_value(f32(before - largest));
  total = fused(total, decay, static_cast<float>(row_sum(terms)));
  for (std::size_t i = 0; i < terms.size(); ++i) terms[i] = f32(terms[i] * values[i].step);
  const Symmetric weights = symmetric(terms, 32767.0F);
  for (std::size_t place = 0; place < results.size(); ++place) {
    std::int64_t sum = 0;
    for (std::size_t i = 0; i < terms.size(); ++i) sum += weights.codes[i] * values[i].codes[place];
    results[place] = fused(static_cast<float>(sum), weights.step, f32(results[place] * decay));
  }
}

// k and v are all that was appended to the cache.
inline void cached_attention(const ConstTensor& q, const ConstTensor& k, const ConstTensor& v,
                             const Tensor& y, const AttentionParams& params) {
  visit_queries(q, k, v, y, params, [&](const Query& query) {
    std::vector<float> results(query.y.shape[1]);
    float largest = -largest_float;
    float total = 0.0F;
    for (std::size_t first = 0; first < query.keys; first += 512)
      attend_to_span(query, params.scale, first, largest, total, results);
    const float factor = f32(1.0F / (total < 1.0F ? 1.0F : total));
    for (std::size_t place = 0; place < results.size(); ++place)
      write_as(query.y.data.address, place, same_nan(f32(results[place] * factor)));
  });
}

}  // namespace qk::detail::reference
