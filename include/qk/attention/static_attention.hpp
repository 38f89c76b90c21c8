// Attention on 8-bit operands. Each block of queries goes through the kernels of the separate
// operators, so the bytes are theirs.
#pragma once

#include <cstring>

#include "qk/attention/query_blocks.hpp"
#include "qk/core/lookup_table.hpp"
#include "qk/elementwise/add_kernels.hpp"
#include "qk/elementwise/convert_kernels.hpp"
#include "qk/elementwise/lookup_kernels.hpp"
#include "qk/matmul/matmul.hpp"
#include "qk/softmax/softmax.hpp"

namespace qk::detail {
inline namespace QK_BUILD {

// One of the two products, without its operands.
struct StaticProduct {
  Type a_type;
  Type b_type;
  ChannelQuantization a;
  ChannelQuantization b;
  float gain;
  Stage stage;
};

struct StaticAttention : TensorAttention {
  StaticProduct products[2];
  const Byte* table;  // Or null.
  bool adds_mask;
  bool signed_before_mask;
  bool integer_softmax;
  AddFactors mask_factors;
  Conversion dequantize;  // Its x_type is float32 if the scores are.
  Conversion quantize;
  SoftmaxConstants softmax;
  Isa isa;
};

inline constexpr size_t most_score_rows = 144;
inline constexpr size_t score_group = 16;  // Rows of scores are padded to a multiple of this.

// Each block packs the keys and values anew, so blocks are as tall as the second-level cache lets
// them be, and of equal height.
inline size_t static_attention_rows(const StaticAttention& call) {
  constexpr size_t unit = 12;
  const size_t most = unit * clamped<size_t>(65536 / unit / (call.kv.keys + 1), 4,
                                             (call.causal ? 48 : most_score_rows) / unit);
  const size_t queries = greater<size_t>(call.queries(), 1);
  return round_up(divide_up(queries, divide_up(queries, most)), unit);
}

// Offsets into a worker's scratch. The total is never less for greater sizes.
struct StaticAttentionScratch {
  size_t floats;
  size_t codes;
  size_t mask_row;
  size_t products[2];
  size_t total;
};

inline StaticAttentionScratch static_attention_scratch(const KeyValueShape& kv) {
  const size_t stride = round_up(kv.keys, score_group);
  const size_t scores =
      lesser(most_score_rows * stride, greater(65536 + most_score_rows * score_group, 48 * stride));
  Carver carver{};
  return {carver.take<float>(scores),
          carver.take<Byte>(scores),
          carver.take<float>(stride),
          {carver.take<Byte>(matmul_scratch(kv.key_size).total),
           carver.take<Byte>(matmul_scratch(kv.keys).total)},
          carver.size};
}

class StaticAttentionWorker {
 public:
  StaticAttentionWorker(const StaticAttention& call, Byte* scratch)
      : call_(call), scratch_(scratch), at_(static_attention_scratch(call.kv)) {}

  void attend(const QueryBlock& block) const {
    const size_t count = block.queries.size();
    const size_t keys = call_.visible(block.head.entry, block.queries.end - 1);
    const size_t stride = round_up(keys, score_group);
    Byte* const floats = scratch_ + at_.floats;
    const Plane codes{scratch_ + at_.codes, stride, 1};

    if (keys != 0) {
      const bool float_scores = call_.dequantize.x_type == Type::float32;
      const Plane scores = float_scores ? Plane{floats, 4 * stride, 4} : codes;
      const Plane k = plane_of(call_.k, block.kv_head);
      for (size_t row = 0; row < count && stride != keys; ++row) {
        fill(scores.data + row * scores.row_stride + keys * scores.column_stride, 0,
             (stride - keys) * scores.column_stride);
      }
      multiply(0, plane_of(call_.q, block.head, block.queries.begin),
               {k.data, k.column_stride, k.row_stride}, scores, {count, call_.kv.key_size, keys});
      if (call_.table != nullptr)
        lookup_kernels_for(call_.isa)->look_up(call_.table, codes.data, codes.data, count * stride);
      if (call_.adds_mask) add_mask(codes, block);
      if (call_.integer_softmax) {
        integer_softmax(codes, block);
      } else {
        float_softmax(codes, block);
      }
      for (size_t row = 0; row < count && block.visible(call_, row) != keys; ++row) {
        fill(codes.data + row * stride + block.visible(call_, row), encode(0, call_.quantize.codes),
             keys - block.visible(call_, row));
      }
    }
    multiply(1, codes, plane_of(call_.v, block.kv_head),
             plane_of(call_.y, block.head, block.queries.begin),
             {count, keys, call_.kv.value_size});
  }

 private:
  struct Sizes {
    size_t rows;
    size_t depth;
    size_t width;
  };

  QK_INLINE static Strided matrix_of(Plane plane, Type type, size_t rows, size_t columns) {
    return {plane.data,     type, 2, {rows, columns}, {plane.row_stride, plane.column_stride},
            rows * columns, 0};
  }

  void multiply(size_t which, Plane a, Plane b, Plane y, Sizes sizes) const {
    const StaticProduct& product = call_.products[which];
    Matmul matmul{};
    matmul.a = {
        matrix_of(a, product.a_type, sizes.rows, sizes.depth), &product.a, sizes.rows, 1, {}};
    matmul.b = {
        matrix_of(b, product.b_type, sizes.depth, sizes.width), &product.b, sizes.width, 1, {}};
    matmul.y = matrix_of(y, product.stage.type, sizes.rows, sizes.width);
    matmul.depth = sizes.depth;
    matmul.gain = product.gain;
    matmul.rounding = Rounding::ort;
    matmul.stage = product.stage;
    matmul.isa = call_.isa;
    MatmulWorker(matmul, scratch_ + at_.products[which])
        .multiply(0, {0, sizes.rows}, {0, sizes.width});
  }

  void add_mask(Plane codes, const QueryBlock& block) const {
    const Plane mask = plane_of(call_.mask, block.head, block.queries.begin);
    const AddKernels& kernels = *add_kernels_for(call_.isa);
    for (size_t row = 0; row < block.queries.size(); ++row) {
      Byte* const scores = codes.data + row * codes.row_stride;
      Byte* line = mask.data + row * mask.row_stride;
      if (mask.column_stride != 1) {
        copy_elements<1>({scratch_ + at_.mask_row, 0, 1}, {line, 0, mask.column_stride}, 1,
                         block.visible(call_, row));
        line = scratch_ + at_.mask_row;
      }
      kernels.add(call_.mask_factors,
                  {scores, line, call_.signed_before_mask, call_.mask.type == Type::int8}, scores,
                  block.visible(call_, row));
    }
  }

  // Rows that see the same keys go together.
  void integer_softmax(Plane codes, const QueryBlock& block) const {
    for (size_t first = 0, end = 0; first < block.queries.size(); first = end) {
      const size_t keys = block.visible(call_, first);
      while (end < block.queries.size() && block.visible(call_, end) == keys) ++end;
      if (keys == 0) continue;
      const Strided run = matrix_of({codes.data + first * codes.row_stride, codes.row_stride, 1},
                                    Type::uint8, end - first, keys);
      SoftmaxRun(run, run, 1, call_.softmax, call_.isa).run({});
    }
  }

  void float_softmax(Plane codes, const QueryBlock& block) const {
    const ConvertKernels& kernels = *convert_kernels_for(call_.isa);
    Byte* const floats = scratch_ + at_.floats;
    const size_t count = block.queries.size() * codes.row_stride;
    if (call_.dequantize.x_type != Type::float32)
      kernels.to_floats(call_.dequantize, codes.data, floats, count);
    softmax_of_block(call_, call_.isa, block, {floats, 4 * codes.row_stride, 4},
                     scratch_ + at_.mask_row);
    kernels.to_codes(call_.quantize, floats, codes.data, count);
  }

  const StaticAttention& call_;
  Byte* scratch_;
  StaticAttentionScratch at_;
};

}  // namespace QK_BUILD
}  // namespace qk::detail
