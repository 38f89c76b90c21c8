// Multiplying bytes, on the instruction sets whose dot products add into 32 bits.
#pragma once

#include <cstdint>

#include "qk/product/byte_rows.hpp"
#include "qk/product/dots/dot_kernels.hpp"
#include "qk/product/words/word_kernels.hpp"

namespace qk::detail {
inline namespace QK_BUILD {

QK_INLINE PanelFormat dot_format_for(Isa isa, size_t depth) {
  const DotKernels& kernels = *best_dot_kernels(isa);
  return {kernels.format.group, 1, kernels.padded_depth(depth)};
}

// Multiply-adds in a cycle.
QK_INLINE size_t dot_rate(Isa isa) {
  return word_kernels_for(isa)->rate * best_dot_kernels(isa)->format.speedup;
}

// Rows whose sums wait for the output stage at once: whole tiles on every instruction set.
QK_INLINE size_t rows_with_sums(const DotKernels& kernels) { return kernels.is_amx ? 32 : 48; }

// Shallow rows stay in the first-level cache. Deep ones take up to half of the second, so that the
// weights stream through the rest less often.
inline size_t most_dot_rows(Isa isa, size_t depth, size_t l2_size) {
  const size_t unit = rows_with_sums(*best_dot_kernels(isa));
  return unit * clamped<size_t>((depth <= 256 ? 16384 : l2_size / 2) / (depth + 1) / unit, 1, 6);
}

struct DotScratch {
  size_t sums;
  ByteRowScratch rows;
  size_t total;
};

QK_INLINE DotScratch dot_scratch(size_t padded_depth, size_t most_rows) {
  Carver carver{};
  return {carver.take<std::int32_t>(48 * strip_width),
          // AMX reads whole tiles of rows, also from a block that ends inside one.
          take_byte_row_scratch(carver, padded_depth, round_up(most_rows, 32)), carver.size};
}

class DotMethod {
 public:
  QK_INLINE explicit DotMethod(ProductTask& task)
      : task_(task),
        kernels_(best_dot_kernels(task.isa())),
        depth_(kernels_->padded_depth(task.shape().depth)),
        at_(dot_scratch(depth_, task.product.most_rows)),
        rows_{task, at_.rows, static_cast<Byte>(kernels_->format.signed_inputs ? 0x80 : 0)} {
    if (kernels_->is_amx && (task.rows.size() < fewest_amx_rows || depth_ <= deepest_without_amx))
      kernels_ = dot_kernels_for(task.isa());
  }

  static ProductPace pace(Isa isa) {
    const DotKernels& kernels = *best_dot_kernels(isa);
    return {kernels.row_unit, dot_rate(isa), 2 * kernels.format.speedup,
            2 * kernels.format.speedup};
  }

  static void take_rows(ProductTask& task) {
    const DotMethod method(task);
    method.rows_.take(method.depth_, method.kernels_->is_amx);
  }

  static void multiply(ProductTask& task, Range columns, Target target) {
    const DotMethod method(task);
    if (method.kernels_->is_amx && !task.holds_tiles) method.kernels_->configure_amx();
    task.holds_tiles = task.holds_tiles || method.kernels_->is_amx;
    for (size_t column = columns.begin; column < columns.end; column += strip_width) {
      method.multiply_strip(column, lesser(strip_width, columns.end - column), target);
      target.data += strip_width * size_of(task.product.output->stage->type);
    }
  }

  static void end_task(ProductTask& task) {
    if (task.holds_tiles) best_dot_kernels(task.isa())->release_amx();
  }

 private:
  QK_INLINE void multiply_strip(size_t column, size_t width, Target target) const {
    const Output& output = *task_.product.output;
    const Stage& stage = *output.stage;
    const Panels& panels = task_.product.panels;
    const size_t channel = task_.channel_of(column);
    const size_t panel_bytes = depth_ * panel_width;
    const bool to_codes = !kernels_->is_amx && is_plain(stage, output.input_scales) &&
                          (width & (kernels_->output_unit - 1)) == 0;
    static constexpr std::int32_t zeros[strip_width] = {};
    alignas(cache_line) std::int32_t starts[strip_width];
    if (to_codes) {
      const std::int32_t excess = rows_.excess();
      zero_point_kernels_for(task_.isa())
          ->subtract(
              {stage.bias + channel, 0, starts, 0, 1, strip_width, &excess, panels.sums + channel});
    }
    PlainOutput plain{stage.multipliers + channel, stage.codes, target};
    StripProduct strip;
    strip.row_stride = task_.taken_stride;
    strip.row_bytes = depth_;
    strip.panels = panels.data + task_.panel_of(column) * panel_bytes;
    strip.panel_bytes = panel_bytes;
    strip.width = width;
    strip.starts = to_codes ? starts : zeros;
    strip.starts_stride = 0;
    strip.sums = task_.at<std::int32_t>(at_.sums);
    strip.sums_stride = strip_width;
    strip.output = to_codes ? &plain : nullptr;
    strip.ahead = address_of(strip.panels) + divide_up(width, panel_width) * panel_bytes;

    const size_t rows = task_.rows.size();
    const size_t at_once = to_codes && !rows_.has_row_terms() ? rows : rows_with_sums(*kernels_);
    strip.ahead_bytes = strip_panels * panel_bytes;
    if (rows > at_once) strip.ahead_bytes /= divide_up(rows, at_once);
    for (size_t row = 0; row < rows; row += at_once, strip.ahead += strip.ahead_bytes) {
      strip.rows = task_.taken + row * strip.row_stride;
      strip.row_count = lesser(at_once, rows - row);
      const SumBlock block{strip.sums, strip_width, strip.row_count, channel, width};
      if (to_codes && rows_.has_row_terms()) {
        SumBlock whole_strip = block;
        whole_strip.width = strip_width;
        rows_.subtract_row_terms(starts, 0, whole_strip, row);
        strip.starts = strip.sums;
        strip.starts_stride = strip_width;
      }
      plain.y.data = target.data + row * target.stride;
      kernels_->multiply(strip);
      if (!to_codes) rows_.write(block, row, 0, target);
    }
  }

  ProductTask& task_;
  const DotKernels* kernels_;
  size_t depth_;  // Padded.
  DotScratch at_;
  ByteRows rows_;
};

inline constexpr ProductMethod dot_method{DotMethod::pace, DotMethod::take_rows,
                                          DotMethod::multiply, DotMethod::end_task};

}  // namespace QK_BUILD
}  // namespace qk::detail
