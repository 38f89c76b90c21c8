// The loops around the kernels of block-scaled weights:
//
//   for each task's rows             quantized, and made into records
//     for each span of columns       whose sums wait in scratch for the bias and the step
//       for each strip
//         for each part of the depth     unpacked, to stay in the first-level cache
//           for each tile of rows
//
// Activations that stay floats meet dequantized parts in the float product's kernels instead.
#pragma once

#include <cstring>

#include "qk/blocks/block_kernels.hpp"
#include "qk/elementwise/float_step_kernels.hpp"
#include "qk/float_product/float_product.hpp"

namespace qk::detail {
inline namespace QK_BUILD {

struct BlockCall {
  const BlockLayout* layout;
  const Byte* packed;
  size_t rows;
  Plane x;             // Floats, or codes if there are scales.
  const Byte* scales;  // Or null.
  bool stays_float;
  const float* bias;
  FloatStep step;
  Plane operand;
  Plane y;
  Isa isa;
};

inline constexpr size_t unpacked_bytes = largest_block * widest_block_strip;

QK_INLINE size_t record_bytes_of(const BlockLayout& layout) {
  return 4 * layout.steps + record_fields;
}

// The records of one row.
QK_INLINE size_t row_record_bytes(const BlockLayout& layout) {
  return capped_product(layout.blocks, layout.slices * record_bytes_of(layout));
}

// Each task unpacks the weights anew, so it takes many rows, unless their records leave the cache.
QK_INLINE size_t most_block_rows(const BlockLayout& layout) {
  return 12 * clamped<size_t>((size_t{1} << 20U) / 12 / (row_record_bytes(layout) + 1), 4, 12);
}

// Offsets into a worker's scratch.
struct BlockScratch {
  size_t codes;
  size_t factors;
  size_t floats;
  size_t sums;
  size_t row_codes;
  size_t row_scales;
  size_t records;
  size_t total;
};

inline BlockScratch block_scratch(const BlockLayout& layout, size_t call_rows) {
  const size_t rows = lesser(call_rows, most_block_rows(layout));
  Carver carver{};
  BlockScratch scratch{};
  scratch.codes = carver.take<Byte>(unpacked_bytes + cache_line);
  scratch.factors = carver.take<float>(2 * unpacked_bytes / smallest_block);
  scratch.floats = carver.take<float>(unpacked_bytes);
  scratch.sums = carver.take<float>((rows + 1) * block_sums_stride);
  scratch.row_codes = carver.take<Byte>(layout.depth);
  scratch.row_scales = carver.take<float>(layout.blocks);
  scratch.records = carver.take<Byte>(capped_product(rows, row_record_bytes(layout)) + cache_line);
  scratch.total = carver.size;
  return scratch;
}

// Tiles have 6 or 4 rows, and only the last may lack one.
QK_INLINE size_t next_tile_rows(size_t left) {
  return left == 7 || left == 8 ? 4 : lesser(left, block_tile_rows);
}

// One task of a call.
class BlockWorker {
 public:
  BlockWorker(const BlockCall& call, Range rows, Byte* scratch)
      : call_(call),
        layout_(*call.layout),
        kernels_(*block_dense_kernels_for(call.isa)),
        rows_(rows),
        scratch_(scratch),
        at_(block_scratch(layout_, call.rows)) {}

  void multiply(Range columns) const {
    const QuietFloats quiet;
    if (!call_.stays_float && layout_.depth != 0) make_records();
    for (size_t first = columns.begin; first < columns.end; first += block_span) {
      const Range span{first, lesser(first + block_span, columns.end)};
      if (streams()) {
        stream(span);
      } else {
        for (size_t row = 0; row < round_up(rows_.size(), 2); ++row)
          std::memset(sums(row), 0, 4 * round_up(span.size(), kernels_.strip_width));
        for (size_t at = 0; at < span.size(); at += kernels_.strip_width) multiply_strip(span, at);
      }
      write(span);
    }
  }

 private:
  // Two rows do better to decode the weights twice than to unpack them.
  [[nodiscard]] QK_INLINE bool streams() const { return rows_.size() <= 2 && !call_.stays_float; }

  [[nodiscard]] QK_INLINE float* sums(size_t row) const {
    return reinterpret_cast<float*>(scratch_ + at_.sums) + row * block_sums_stride;
  }
  // Those of the tile that starts at `row`.
  [[nodiscard]] QK_INLINE Byte* records(size_t row) const {
    return scratch_ + at_.records + row * row_record_bytes(layout_);
  }
  [[nodiscard]] QK_INLINE const Byte* panel_of(size_t column) const {
    return call_.packed + layout_.panel_at(column / panel_width);
  }

  void make_records() const {
    const ActivationKernels& kernels = *activation_kernels_for(call_.isa);
    const size_t block = layout_.activation_block();
    const size_t record_bytes = record_bytes_of(layout_);
    const std::int32_t centre = layout_.kind.centre;
    RowRecords job{scratch_ + at_.row_codes,
                   scratch_ + at_.row_scales,
                   kernels_.adds_in_words,
                   {centre, 0},
                   nullptr,
                   0};
    if (layout_.is_wide() && kernels_.signed_codes) job.centres[0] = centre - 128;
    if (layout_.is_wide() && kernels_.adds_in_words) {
      job.centres[0] = centre % 16;
      job.centres[1] = centre / 16;
    }
    for (size_t first = 0, count = 0; first < rows_.size(); first += count) {
      count = next_tile_rows(rows_.size() - first);
      job.stride = count * record_bytes;
      for (size_t i = 0; i < count; ++i) {
        const size_t row = rows_.begin + first + i;
        const Byte* const x = call_.x.data + row * call_.x.row_stride;
        if (call_.scales == nullptr) {
          kernels.quantize(x, layout_.depth, block, scratch_ + at_.row_codes,
                           scratch_ + at_.row_scales);
        } else {
          job.codes = x;
          job.scales = call_.scales + 4 * row * divide_up(layout_.depth, block);
        }
        job.to = records(first) + i * record_bytes;
        kernels.make_records(layout_, job);
      }
    }
    std::memset(records(rows_.size()), 0, record_bytes);
  }

  void stream(Range span) const {
    const size_t panels = divide_up(span.size(), panel_width);
    const size_t together = rows_.size() == 1 ? panels : 1;
    const size_t record_bytes = record_bytes_of(layout_);
    for (size_t panel = 0; panel < panels; panel += together) {
      for (size_t row = 0; row < rows_.size(); ++row) {
        kernels_.multiply_row(
            layout_,
            {panel_of(span.begin + panel * panel_width), together, records(0) + row * record_bytes,
             rows_.size() * record_bytes, sums(row) + panel * panel_width});
      }
    }
  }

  // With few rows, short parts let the weights arrive while the tiles run.
  [[nodiscard]] size_t blocks_in_part() const {
    const size_t planes = kernels_.adds_in_words && layout_.is_wide() ? 2 : 1;
    const size_t depths = call_.stays_float || rows_.size() <= 4 * block_tile_rows
                              ? largest_block
                              : unpacked_bytes / planes / kernels_.strip_width;
    return depths / layout_.padded_block();
  }

  void multiply_strip(Range span, size_t at) const {
    BlockUnpacking part{
        panel_of(span.begin + at),
        divide_up(span.size() - at, panel_width),
        0,
        call_.stays_float,
        {scratch_ + at_.codes, reinterpret_cast<float*>(scratch_ + at_.factors), 0}};
    const size_t most = blocks_in_part();
    for (; part.first_block < layout_.blocks; part.first_block += most) {
      part.to.blocks = lesser(most, layout_.blocks - part.first_block);
      kernels_.unpack(layout_, part);
      if (call_.stays_float) {
        multiply_floats(part, at);
        continue;
      }
      const size_t skipped = part.first_block * layout_.slices * record_bytes_of(layout_);
      for (size_t first = 0, count = 0; first < rows_.size(); first += count) {
        count = next_tile_rows(rows_.size() - first);
        kernels_.multiply_tile(
            layout_, {part.to, records(first) + count * skipped, count, sums(first) + at});
      }
    }
  }

  void multiply_floats(const BlockUnpacking& part, size_t at) const {
    const size_t first = part.first_block * layout_.block;
    FloatTiles tiles{};
    tiles.a = plane_from(call_.x, rows_.begin, first);
    tiles.depth = lesser(part.to.blocks * layout_.block, layout_.depth - first);
    if (rows_.size() == 1)
      return kernels_.multiply_float_row(layout_, part.to, tiles.depth, tiles.a.data, sums(0) + at);
    const FloatKernels& kernels = *float_kernels_for(call_.isa);
    Byte* const floats = scratch_ + at_.floats;
    kernels_.dequantize(layout_, part.to, tiles.depth, reinterpret_cast<float*>(floats));
    tiles.b = {floats, 4 * kernels_.strip_width, 4 * kernels.strip_width};
    tiles.sums = reinterpret_cast<Byte*>(sums(0) + at);
    tiles.sums_stride = 4 * block_sums_stride;
    tiles.rows = rows_.size();
    tiles.width = kernels_.strip_width;
    tiles.continues = true;
    kernels.multiply(tiles);
  }

  void write(Range span) const {
    const FloatStep& step = call_.step;
    const bool only_clamps =
        step.function == FloatFunction::identity && step.combine == FloatCombine::none;
    const Plane waiting{reinterpret_cast<Byte*>(sums(0)), 4 * block_sums_stride, 4};
    const Plane y = plane_from(call_.y, rows_.begin, span.begin);
    const float* const bias = call_.bias != nullptr ? call_.bias + span.begin : nullptr;
    float_kernels_for(call_.isa)->finish(
        float_finish(1.0F, bias, only_clamps ? step.activation : Activation{}), waiting,
        only_clamps ? y : waiting, rows_.size(), span.size());
    if (only_clamps) return;
    const Plane operand = step.combine == FloatCombine::none
                              ? waiting
                              : plane_from(call_.operand, rows_.begin, span.begin);
    float_step_kernels_for(call_.isa)->apply(
        step, {waiting.data, waiting.row_stride, operand.data, operand.row_stride, y.data,
               y.row_stride, rows_.size(), span.size()});
  }

  const BlockCall& call_;
  const BlockLayout& layout_;
  const BlockDenseKernels& kernels_;
  Range rows_;
  Byte* scratch_;
  BlockScratch at_;
};

// y is not empty.
inline Fault run_block_dense(const BlockCall& call, const Context& context) {
  // In pairs of rows: quantizing costs as much as these columns, and unpacking as these rows.
  constexpr size_t row_setup = 32;
  constexpr size_t column_setup = 3;
  const BlockLayout& layout = *call.layout;
  const size_t bytes_each = block_scratch(layout, call.rows).total;
  Block workspace;
  QK_TRY(workspace.acquire("workspace", capped_product(bytes_each, concurrency_of(context)),
                           context.workspace));
  const size_t width = block_dense_kernels_for(call.isa)->strip_width;
  const size_t strips = divide_up(layout.outputs, width);
  const size_t pairs = divide_up(call.rows, 2);
  const size_t workers = useful_workers(
      context, capped_product(call.rows + 2 * column_setup,
                              capped_product(layout.outputs, layout.depth / 32 + 1)));
  const Grid grid = split_grid(
      {pairs, most_block_rows(layout) / 2, layout.outputs, width, row_setup, column_setup}, strips,
      workers);
  run_tasks(context, workers, grid.tasks(), [&](size_t task, size_t worker) {
    const Range down = share_of(pairs, grid.row_parts, task / grid.column_parts);
    const Range across = share_of(strips, grid.column_parts, task % grid.column_parts);
    BlockWorker(call, {2 * down.begin, lesser(2 * down.end, call.rows)},
                workspace.at(worker * bytes_each))
        .multiply({across.begin * width, lesser(across.end * width, layout.outputs)});
  });
  return {};
}

}  // namespace QK_BUILD
}  // namespace qk::detail
