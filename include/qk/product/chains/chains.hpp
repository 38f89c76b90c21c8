// Multiplying bytes on CPUs whose byte multiply saturates, given enough rows to fill registers.
// Here registers run along the rows, so that each two columns can take the depth in an order of
// their own, which schedule.hpp finds. The rows are transposed into slices:
//
//             row 0     row 1          row 31
//   slice 0 | 0 1 2 3 | 0 1 2 3 | ... | 0 1 2 3 |
//   slice 1 | 4 5 6 7 | 4 5 6 7 | ... | 4 5 6 7 |
//
// In place of panels, there is a table of starts, [block of depth][group][pair of columns] and one
// more, and then the chains.
#pragma once

#include <cstdint>
#include <cstring>

#include "qk/product/byte_rows.hpp"
#include "qk/product/chains/schedule.hpp"
#include "qk/product/chains/transpose_kernels.hpp"

namespace qk::detail {
inline namespace QK_BUILD {

// All forms must fit the cache together, and making them pays only for enough columns.
QK_INLINE size_t forms_of_slices(const ProductShape& shape) {
  return shape.depth <= 4 * most_slices / slice_form_count && shape.width >= 48 ? slice_form_count
                                                                                : 1;
}

struct ChainLayout {
  size_t slices;
  size_t blocks;
  size_t block_slices;
  size_t group_pairs;
  size_t chains;  // Their offset.
};

QK_INLINE ChainLayout chain_layout(const ProductShape& shape) {
  ChainLayout layout{};
  layout.slices = divide_up(shape.depth, 4);
  layout.blocks = greater<size_t>(1, divide_up(layout.slices, most_slices));
  layout.block_slices =
      layout.blocks == 1 ? layout.slices : divide_up(layout.slices, layout.blocks);
  layout.group_pairs = divide_up(shape.width, 2);
  layout.chains = round_up(4 * (layout.blocks * shape.groups * layout.group_pairs + 1), cache_line);
  return layout;
}

// The room that packing has, beyond which chains could not be the faster product. A shallow
// layer's slices are mostly lone, and for those each list has a spare chain.
QK_INLINE size_t most_chains(const ProductShape& shape, size_t spare = 1) {
  const ChainLayout layout = chain_layout(shape);
  return capped_product(shape.groups * layout.group_pairs,
                        layout.slices * 3 / 4 + layout.blocks + spare);
}

QK_INLINE size_t most_chain_bytes(const ProductShape& shape, size_t spare = 1) {
  return chain_layout(shape).chains + capped_product(most_chains(shape, spare), sizeof(Chain));
}

// Words take 4 instructions for a slice, and at 3.75 they are as fast. They also fill a whole
// register of columns, but take their rows in larger blocks.
inline bool chains_pay(const ProductShape& shape, const Byte* data, size_t bytes) {
  constexpr size_t word_columns = 8;
  constexpr std::uint64_t starting_instructions = 48;  // What a block of rows costs a group.
  const ChainLayout layout = chain_layout(shape);
  const auto* chains = reinterpret_cast<const Chain*>(data + layout.chains);
  std::uint64_t instructions = starting_instructions * shape.groups;
  for (size_t i = 0; i < (bytes - layout.chains) / sizeof(Chain); ++i)
    instructions += chains[i].is_lone() ? 3U : 5U;
  const std::uint64_t word_pairs = shape.groups * round_up(shape.width, word_columns) / 2;
  return 4 * instructions <= 15 * word_pairs * layout.slices;
}

// Returns the bytes used, or 0 if the weights need too many chains.
inline size_t pack_chains(const ProductShape& shape, const PlainColumns& columns, Byte* data) {
  const ChainLayout layout = chain_layout(shape);
  const size_t capacity = most_chains(shape);
  auto* start = reinterpret_cast<std::uint32_t*>(data);
  auto* chains = reinterpret_cast<Chain*>(data + layout.chains);
  ChainScheduler scheduler(forms_of_slices(shape), layout.slices * slice_bytes);
  size_t used = 0;
  for (size_t block = 0; block < layout.blocks && shape.width != 0; ++block) {
    const size_t first = lesser(shape.depth, 4 * block * layout.block_slices);
    const size_t depth = lesser(shape.depth - first, 4 * layout.block_slices);
    for (size_t group = 0; group < shape.groups; ++group) {
      for (size_t column = 0; column < shape.width; column += 2) {
        const std::int8_t* own = columns.of(group * shape.width + column) + first;
        const bool paired = column + 1 < shape.width;
        const size_t count =
            scheduler.schedule(own, paired ? own + columns.stride : nullptr, depth);
        if (used + count > capacity) return 0;
        *start++ = static_cast<std::uint32_t>(used);
        scheduler.write(chains + used);
        used += count;
      }
    }
  }
  *start = static_cast<std::uint32_t>(used);
  return layout.chains + used * sizeof(Chain);
}

struct ChainScratch {
  size_t span;  // Columns whose sums wait while the blocks of depth go by.
  ByteRowScratch rows;
  size_t slices;
  size_t sums;
  size_t sums_by_row;
  size_t total;
};

QK_INLINE ChainScratch chain_scratch(size_t depth) {
  const size_t span = depth <= 4 * most_slices ? 64 : most_transposed_columns;
  Carver carver{};
  return {span,
          take_byte_row_scratch(carver, depth, slice_rows),
          carver.take<Byte>((greater(divide_up(depth, 4), most_slices) + 4) * slice_bytes),
          carver.take<std::int32_t>(span * slice_rows),
          carver.take<std::int32_t>(slice_rows * strip_width),
          carver.size};
}

inline ProductPace chain_pace(Isa /*isa*/) { return {chain_vector_rows, 40, 4, 2}; }

inline void take_slices(ProductTask& task) {
  const size_t depth = task.shape().depth;
  const ChainScratch at = chain_scratch(depth);
  const size_t rows = round_up(task.rows.size(), chain_vector_rows);
  ByteRows{task, at.rows, 0}.take(round_up(depth, 16), rows != task.rows.size());
  transpose_kernels_for(task.isa())
      ->transpose({task.taken, task.taken_stride, rows, round_up(divide_up(depth, 4), 4),
                   task.at<Byte>(at.slices), slice_bytes});
  if (forms_of_slices(task.shape()) == 1) return;
  transpose_kernels_for(task.isa())
      ->add_slice_forms(task.at<Byte>(at.slices), divide_up(depth, 4) * slice_bytes);
}

// For stages that cannot take the sums transposed.
inline void write_chain_sums_by_row(const ByteRows& rows, const SumBlock& block,
                                    std::int32_t* by_row, size_t column, Target target) {
  for (size_t done = 0; done < block.width; done += strip_width) {
    const size_t width = lesser(strip_width, block.width - done);
    transpose_kernels_for(rows.task.isa())
        ->transpose({reinterpret_cast<const Byte*>(block.sums + done * slice_rows), 4 * slice_rows,
                     round_up(width, panel_width), round_up(block.rows, 4),
                     reinterpret_cast<Byte*>(by_row), 4 * strip_width});
    SumBlock part{by_row, strip_width, block.rows, block.channel + done, width};
    rows.write(part, 0, column + done, target);
  }
}

// Only a shallow product would spend much of its time waiting for y. Elsewhere the sums stand in,
// which are in the cache.
QK_INLINE ResultLines lines_to_fetch(const Output& output, size_t row, const SumBlock& block,
                                     const ChainLayout& layout) {
  if (layout.blocks != 1 || !output.evenly_spaced) return {address_of(block.sums), 0, false};
  const size_t size = size_of(output.stage->type);
  return {address_of(output.y.at({0, 0, row})) + block.channel * size, output.y.pixel_stride,
          size == 4};
}

inline void multiply_slices(ProductTask& task, Range columns, Target target) {
  const Output& output = *task.product.output;
  const Byte* data = task.product.panels.data;
  const ChainLayout layout = chain_layout(task.shape());
  const ChainScratch at = chain_scratch(task.shape().depth);
  const ByteRows rows{task, at.rows, 0};
  const bool stays_transposed =
      !rows.has_row_terms() && takes_transposed_sums(*output.stage, output.input_scales);
  auto* const sums = task.at<std::int32_t>(at.sums);
  for (size_t column = columns.begin; column < columns.end; column += at.span) {
    SumBlock block{sums, slice_rows, task.rows.size(), task.channel_of(column),
                   lesser(at.span, columns.end - column)};
    const ResultLines ahead = lines_to_fetch(output, task.rows.begin, block, layout);
    for (size_t index = 0; index < layout.blocks; ++index) {
      const size_t list =
          (index * task.shape().groups + task.group) * layout.group_pairs + column / 2;
      chain_kernels_for(task.isa())
          ->multiply({task.at<Byte>(at.slices) + index * layout.block_slices * slice_bytes,
                      block.rows, reinterpret_cast<const Chain*>(data + layout.chains),
                      reinterpret_cast<const std::uint32_t*>(data) + list,
                      /*channel_pairs=*/divide_up(block.width, 2), sums,
                      /*accumulate=*/index != 0, ahead});
    }
    block.transposed = stays_transposed;
    if (stays_transposed) {
      rows.write(block, 0, column - columns.begin, target);
    } else {
      write_chain_sums_by_row(rows, block, task.at<std::int32_t>(at.sums_by_row),
                              column - columns.begin, target);
    }
  }
}

inline constexpr ProductMethod chain_method{chain_pace, take_slices, multiply_slices};

}  // namespace QK_BUILD
}  // namespace qk::detail
