// Attention on floats. A worker packs a head's keys and values once for all its blocks of queries.
#pragma once

#include "qk/attention/query_blocks.hpp"
#include "qk/float_product/float_product.hpp"

namespace qk::detail {
inline namespace QK_BUILD {

// Offsets into a worker's scratch. The total is never less for greater sizes.
struct FloatAttentionScratch {
  size_t keys;
  size_t values;
  size_t scores;
  size_t mask_row;
  size_t sums;
  size_t total;
};

// Whole tiles of every shape.
inline constexpr size_t float_attention_rows = 24;

// An odd number of cache lines spreads rows that are read together over the cache's sets.
QK_INLINE size_t score_stride(size_t keys) {
  return (divide_up(keys, most_float_lanes) | 1) * most_float_lanes;
}

inline FloatAttentionScratch float_attention_scratch(const KeyValueShape& kv) {
  const size_t value_width = round_up(kv.value_size, widest_float_strip);
  Carver carver{};
  return {carver.take<float>(capped_product(round_up(kv.keys, widest_float_strip), kv.key_size)),
          carver.take<float>(capped_product(kv.keys, value_width)),
          carver.take<float>(capped_product(float_attention_rows, score_stride(kv.keys))),
          carver.take<float>(kv.keys),
          carver.take<float>(capped_product(float_attention_rows, value_width)),
          carver.size};
}

class FloatAttentionWorker {
 public:
  FloatAttentionWorker(const TensorAttention& call, Isa isa, Byte* scratch)
      : call_(call), kernels_(*float_kernels_for(isa)), isa_(isa) {
    const KeyValueShape& kv = call.kv;
    const FloatAttentionScratch at = float_attention_scratch(kv);
    keys_ = packed_strips(kernels_, scratch + at.keys, kv.key_size, kv.keys);
    values_ = packed_strips(kernels_, scratch + at.values, kv.keys, kv.value_size);
    scores_ = {scratch + at.scores, 4 * score_stride(kv.keys), 4};
    mask_row_ = scratch + at.mask_row;
    sums_ = {scratch + at.sums, 4 * round_up(kv.value_size, most_float_lanes), 4};
  }

  void attend(const QueryBlock& block) {
    pack(block.kv_head);
    const size_t rows = block.queries.size();
    FloatTiles tiles{};
    tiles.a = plane_of(call_.q, block.head, block.queries.begin);
    tiles.b = keys_;
    tiles.ahead = keys_.strip_stride;
    tiles.sums = scores_.data;
    tiles.sums_stride = scores_.row_stride;
    tiles.rows = rows;
    tiles.depth = call_.kv.key_size;
    tiles.width = block.visible(call_, rows - 1);
    kernels_.multiply(tiles);
    softmax_of_block(call_, isa_, block, scores_, mask_row_);
    weigh_values(block);
    kernels_.finish(float_finish(1.0F, nullptr, {}), sums_,
                    plane_of(call_.y, block.head, block.queries.begin), rows, call_.kv.value_size);
  }

 private:
  void pack(Head head) {
    if (head.entry == packed_.entry && head.index == packed_.index) return;
    packed_ = head;
    const size_t count = call_.visible(head.entry, call_.queries() - 1);
    const Plane k = plane_of(call_.k, head);
    kernels_.pack({k.data, k.column_stride, k.row_stride}, call_.kv.key_size, count, keys_);
    kernels_.pack(plane_of(call_.v, head), count, call_.kv.value_size, values_);
  }

  // A hidden value must not even meet a zero, since it may be infinite. So under a causal mask,
  // the block, each tile and each row go on from where the larger part had to stop.
  void weigh_values(const QueryBlock& block) const {
    constexpr size_t keys_at_once = 256;  // A strip of their values stays in the first-level cache.
    constexpr size_t tile_rows = 6;
    const size_t rows = block.queries.size();
    const auto visible = [&](size_t row) { return block.visible(call_, row); };
    for (size_t key = 0; key < visible(0) || key == 0; key += keys_at_once)
      add_values({0, rows}, {key, lesser(key + keys_at_once, visible(0))}, key != 0);
    if (visible(rows - 1) == visible(0)) return;
    for (size_t first = 0; first < rows; first += tile_rows) {
      const Range tile{first, lesser(first + tile_rows, rows)};
      add_values(tile, {visible(0), visible(first)}, true);
      for (size_t row = first + 1; row < tile.end; ++row)
        add_values({row, row + 1}, {visible(first), visible(row)}, true);
    }
  }

  void add_values(Range rows, Range keys, bool continues) const {
    if (continues && keys.size() == 0) return;
    FloatTiles tiles{};
    tiles.a = plane_from(scores_, rows.begin, keys.begin);
    tiles.b = values_;
    tiles.b.data += keys.begin * values_.depth_stride;
    tiles.sums = plane_from(sums_, rows.begin, 0).data;
    tiles.sums_stride = sums_.row_stride;
    tiles.rows = rows.size();
    tiles.depth = keys.size();
    tiles.width = call_.kv.value_size;
    tiles.continues = continues;
    tiles.ahead = 16 * values_.depth_stride;
    kernels_.multiply(tiles);
  }

  const TensorAttention& call_;
  const FloatKernels& kernels_;
  Isa isa_;
  Byte* mask_row_;
  FloatStrips keys_{};
  FloatStrips values_{};
  Plane scores_{};
  Plane sums_{};
  Head packed_{too_large, 0};
};

}  // namespace QK_BUILD
}  // namespace qk::detail
