// The product of two operands that are both known only at run time. A task packs a span of b's
// columns into panels, prepares an output stage for them, and hands both to the shared product.
// A task with few rows reads b in place.
#pragma once

#include <cstdint>
#include <cstring>

#include "qk/elementwise/strided_copy.hpp"
#include "qk/matmul/unpacked.hpp"
#include "qk/output/fixed_point_kernels.hpp"
#include "qk/output/float_writers.hpp"
#include "qk/output/prepare.hpp"
#include "qk/product/dots/dots.hpp"
#include "qk/product/dots/float_tiles.hpp"
#include "qk/product/dots/option_kernels.hpp"
#include "qk/product/pack_kernels.hpp"
#include "qk/product/words/words.hpp"

namespace qk::detail {
inline namespace QK_BUILD {

// 33,025 * 255 * 255 is the last such product below 2^31.
inline constexpr size_t deepest_matmul = 33025;

inline constexpr size_t widest_span = widest_unpacked;
inline constexpr size_t span_bytes = 131072;  // Of panels, which stay in the second-level cache.
inline constexpr size_t matmul_rows = 96;     // In the product's scratch.

// Arrays by column of a span.
struct SpanColumns {
  static constexpr size_t size = widest_span + channel_slack;

  std::int32_t zeros[size];  // The bias and the offsets.
  std::int32_t sums[size];
  std::int32_t zero_points[size];
  float scales[size];
  float gains[size];
  float multipliers[size];
  std::int32_t rescale_planes[Rescale::fields * size];
};

// The same for every instruction set, and never less for a greater depth.
struct MatmulScratch {
  size_t columns;
  size_t panels;
  size_t ones;
  size_t product;
  size_t total;
};

inline MatmulScratch matmul_scratch(size_t depth) {
  const size_t padded = round_up(depth, 64);
  Carver carver{};
  return {carver.take<SpanColumns>(1),
          carver.take<Byte>(clamped(span_bytes, padded * strip_width, padded * widest_span)),
          carver.take<Byte>(padded),
          carver.take<Byte>(waiting_bytes + greater(dot_scratch(padded, matmul_rows).total,
                                                    word_scratch(padded, matmul_rows).total)),
          carver.size};
}

// One operand, with its batch axes stretched to y's.
struct MatmulOperand {
  Strided view;
  const ChannelQuantization* quantization;
  size_t lines;  // Its rows if it is a, or its columns if it is b.
  // With parameters for each matrix: how many matrices it has, and how many lie between neighbours
  // along each batch axis.
  size_t matrices;
  size_t matrix_steps[max_rank];

  [[nodiscard]] QK_INLINE Plane matrix(size_t entry) const {
    const size_t rank = view.rank;
    return {entry_address(view, rank - 2, entry), view.strides[rank - 2], view.strides[rank - 1]};
  }

  // One value, or one for each line.
  template <class T>
  [[nodiscard]] PerChannel<T> values_for(const PerChannel<T>& all, size_t entry) const {
    if (matrices <= 1 || all.size() == 1) return {all.data(), all.size()};
    size_t index = 0;
    for (size_t axis = view.rank - 2; axis-- > 0; entry /= view.shape[axis])
      index += entry % view.shape[axis] * matrix_steps[axis];
    const size_t each = all.size() / matrices;
    return {all.data() + index * each, each};
  }

  [[nodiscard]] QK_INLINE ChannelQuantization quantization_for(size_t entry) const {
    return {values_for(quantization->scale, entry), values_for(quantization->zero_point, entry)};
  }
};

struct Matmul {
  MatmulOperand a;
  MatmulOperand b;
  Strided y;
  size_t depth;
  float gain;
  Rounding rounding;
  const ChannelFixedPoint* multipliers;  // Or null.
  Stage stage;                           // Without its arrays.
  Isa isa;

  [[nodiscard]] QK_INLINE const ProductMethod& method() const {
    return best_dot_kernels(isa) != nullptr ? dot_method : widening_method;
  }
};

// One worker's part of a call.
class MatmulWorker {
 public:
  MatmulWorker(const Matmul& call, Byte* scratch)
      : call_(call),
        scratch_(scratch),
        at_(matmul_scratch(call.depth)),
        columns_(*reinterpret_cast<SpanColumns*>(scratch + at_.columns)),
        has_dots_(best_dot_kernels(call.isa) != nullptr),
        format_(has_dots_ ? dot_format_for(call.isa, call.depth) : pair_format(call.depth, 1)),
        used_(lesser(widest_span, round_up(call.b.lines, panel_width)) + channel_slack),
        stage_(call.stage) {
    for (void* array :
         {static_cast<void*>(columns_.zeros), static_cast<void*>(columns_.sums),
          static_cast<void*>(columns_.zero_points), static_cast<void*>(columns_.scales),
          static_cast<void*>(columns_.multipliers)}) {
      std::memset(array, 0, 4 * used_);
    }
    stage_.bias = columns_.zeros;
    stage_.offsets = reinterpret_cast<const float*>(columns_.zeros);
    stage_.multipliers = columns_.multipliers;
    stage_.weight_scales = columns_.scales;
    stage_.float_tiles = float_tiles_for(call.isa);
    stage_.write_floats = float_writer_for(call.isa);
    for (size_t i = 0; i < used_ && !is_one(call.gain); ++i) columns_.gains[i] = call.gain;
    if (!is_one(call.gain)) stage_.gains = columns_.gains;
    if (is_fixed_point(call.rounding, stage_.type)) {
      std::memset(columns_.rescale_planes, 0, 4 * Rescale::fields * used_);
      stage_.fixed_point.rescale = fixed_point_stage_kernels_for(call.isa)->rescale;
      stage_.option_kernels = option_kernels_for(call.isa);
      stage_.fixed_point.planes = {columns_.rescale_planes, used_};
    }
    std::memset(scratch + at_.ones, 1, format_.padded_depth);
  }

  void multiply(size_t entry, Range rows, Range columns) {
    const Plane a = call_.a.matrix(entry);
    const Plane b = call_.b.matrix(entry);
    const ChannelQuantization a_codes = call_.a.quantization_for(entry);
    const ChannelQuantization b_codes = call_.b.quantization_for(entry);
    const StridedRows strided{a, call_.depth, *copy_kernels_for(call_.isa)};
    const size_t y_rank = call_.y.rank;

    Output output{};
    output.stage = &stage_;
    output.isa = call_.isa;
    if (a_codes.scale.size() > 1) output.input_scales = {a_codes.scale.data(), true};
    output.height = 1;
    output.width = call_.a.lines;
    output.evenly_spaced = true;
    output.y.pixel_stride = call_.y.strides[y_rank - 2];

    Product product{};
    product.rows.count = call_.a.lines;
    product.rows.zero_points = {a_codes.zero_point.data(), a_codes.zero_point.size() > 1 ? 1U : 0U,
                                0, call_.a.view.type};
    product.rows.matrix = a.data;
    product.rows.stride = a.row_stride;
    if (a.column_stride != 1 && call_.depth > 1) product.rows.gather = gather_strided_rows;
    product.rows.state = &strided;
    product.rows.readable_end = end_if_dense(call_.a.view);
    product.output = &output;
    product.most_rows = matmul_rows;

    const bool few = rows.size() <= most_unpacked_rows(has_dots_) &&
                     unpacked_kernels_taking(call_.isa, b, call_.depth, columns.size()) != nullptr;
    const size_t span = few ? widest_span : packed_span(rows.size(), b);
    for (size_t first = columns.begin; first < columns.end; first += span) {
      const Range own{first, lesser(first + span, columns.end)};
      const Plane part{b.data + first * b.column_stride, b.row_stride, b.column_stride};
      prepare_columns(a_codes.scale[0], b_codes, own);
      product.panels = {
          {call_.depth, 1, own.size()}, scratch_ + at_.panels, columns_.sums, columns_.zero_points};
      output.y.data = entry_address(call_.y, y_rank - 2, entry) + first * size_of(stage_.type);
      if (const UnpackedKernels* kernels =
              few ? unpacked_kernels_taking(call_.isa, b, call_.depth, own.size()) : nullptr) {
        multiply_unpacked(product, *kernels, part, flip_of(call_.b.view.type), rows,
                          scratch_ + at_.product);
        continue;
      }
      pack(part, own.size());
      if (!has_zero_points_) product.panels.zero_points = nullptr;
      if (has_dots_) sum_columns(own.size());
      multiply_part(product, call_.method(), rows, {0, divide_up(own.size(), panel_width)},
                    scratch_ + at_.product);
    }
  }

 private:
  struct StridedRows {
    Plane plane;
    size_t depth;
    const CopyKernels& copies;
  };

  static void gather_strided_rows(const void* state, size_t /*group*/, Range rows,
                                  const RowSink& sink) {
    constexpr size_t side = 64;
    const StridedRows& source = *static_cast<const StridedRows*>(state);
    const Plane& a = source.plane;
    Byte square[side * side];
    RowSink from_square = sink;
    from_square.readable_end = nullptr;
    for (size_t row = 0; row < rows.size(); row += side) {
      for (size_t depth = 0; depth < source.depth; depth += side) {
        const RowPiece piece{row, lesser(side, rows.size() - row), depth,
                             lesser(side, source.depth - depth)};
        copy_bytes(source.copies, {square, side, 1},
                   {a.data + (rows.begin + row) * a.row_stride + depth * a.column_stride,
                    a.row_stride, a.column_stride},
                   piece.count, piece.length);
        from_square.copy(piece, {square, side});
      }
    }
  }

  [[nodiscard]] size_t packed_span(size_t rows, Plane b) const {
    // Few rows use each panel so briefly that it should stay in the first-level cache.
    const size_t bytes = rows < 16 && b.column_stride != 1 ? span_bytes / 4 : span_bytes;
    return strip_width * clamped<size_t>(bytes / strip_width / round_up(call_.depth + 1, 64), 1,
                                         widest_span / strip_width);
  }

  void pack(Plane b, size_t width) const {
    const PackKernels& kernels =
        *(format_.step == 2 ? pair_pack_kernels_for : dot_pack_kernels_for)(call_.isa);
    const size_t depth = call_.depth;
    if (depth == 0) return;
    PanelCopy copy{b.data,
                   b.row_stride,
                   depth,
                   width,
                   static_cast<Byte>(flip_of(call_.b.view.type) ^ 0x80),
                   scratch_ + at_.panels,
                   bytes_of_panel(format_)};
    const size_t written = round_up(depth, format_.step) * panel_width;
    for (size_t i = 0; i * panel_width < copy.width && written != copy.panel_bytes; ++i)
      std::memset(copy.panels + i * copy.panel_bytes + written, 0, copy.panel_bytes - written);
    if (b.row_stride == 1 && b.column_stride != 1) {
      copy.stride = b.column_stride;
      return kernels.from_columns(copy);
    }
    if (b.column_stride == 1 || copy.width == 1) return kernels.from_rows(copy);
    Byte square[strip_width * strip_width];
    for (size_t column = 0; column < copy.width; column += strip_width) {
      for (size_t row = 0; row < depth; row += strip_width) {
        const PanelCopy part{
            square,
            strip_width,
            lesser(strip_width, depth - row),
            lesser(strip_width, copy.width - column),
            copy.flip,
            copy.panels + column / panel_width * copy.panel_bytes + row * panel_width,
            copy.panel_bytes};
        copy_elements<1>(
            {square, strip_width, 1},
            {b.data + row * b.row_stride + column * b.column_stride, b.row_stride, b.column_stride},
            part.depth, part.width);
        kernels.from_rows(part);
      }
    }
  }

  // By multiplying a row of ones, which is as fast as reading the panels.
  void sum_columns(size_t width) const {
    StripProduct p{};
    p.rows = scratch_ + at_.ones;
    p.row_count = 1;
    p.row_bytes = format_.padded_depth;
    p.panel_bytes = bytes_of_panel(format_);
    p.starts = columns_.zeros;
    for (size_t column = 0; column < width; column += strip_width) {
      p.panels = scratch_ + at_.panels + column / panel_width * p.panel_bytes;
      p.width = lesser(strip_width, width - column);
      p.sums = columns_.sums + column;
      multiply_strip(*dot_kernels_for(call_.isa), p);
    }
    if (!has_zero_points_) return;
    const auto depth = static_cast<std::int32_t>(call_.depth);
    zero_point_kernels_for(call_.isa)->subtract(
        {columns_.sums, columns_.sums, 0, 1, width, &depth, columns_.zero_points});
  }

  void prepare_columns(float a_scale, const ChannelQuantization& b, Range columns) {
    const bool varies = !is_per_tensor(b) || !is_per_tensor(call_.multipliers);
    const Prepared wanted{bits_of(a_scale), b.scale.data(), b.zero_point.data(),
                          varies ? columns : Range{0, lesser(widest_span, call_.b.lines)}};
    if (std::memcmp(&wanted, &prepared_, sizeof wanted) == 0) return;
    prepared_ = wanted;
    const bool fixed_point = stage_.fixed_point.rescale != nullptr;
    const std::int32_t shift = call_.b.view.type == Type::uint8 ? 128 : 0;
    has_zero_points_ = false;
    stage_.fits_int32 = true;
    const std::int64_t largest = signed_size(call_.depth) * 255 * 255;
    stage_.fixed_point.needs = {};
    stage_.fixed_point.needs.all_bits = largest > largest_in_quarters;
    float scale = 0.0F;
    float multiplier = 0.0F;
    Rescale rescale{};
    for (size_t i = 0; i < wanted.columns.size(); ++i) {
      const size_t column = wanted.columns.begin + i;
      if (i == 0 || varies) {
        scale = weight_scale(b.scale[column]);
        multiplier = multiplier_of(a_scale, scale, call_.gain, stage_.output_scale);
        stage_.fits_int32 = stage_.fits_int32 && stays_small(largest, multiplier, 0.0F, 1.0F);
        has_zero_points_ = has_zero_points_ || b.zero_point[column] != shift;
        if (fixed_point) rescale = rescale_of(a_scale, scale, column);
      }
      columns_.zero_points[i] = b.zero_point[column] - shift;
      columns_.scales[i] = scale;
      columns_.multipliers[i] = multiplier;
      if (fixed_point) put_rescale(rescale, columns_.rescale_planes + i, used_);
    }
    ignore_sign_if_clamped(stage_);
  }

  Rescale rescale_of(float a_scale, float b_scale, size_t column) {
    RescaleNeeds& needs = stage_.fixed_point.needs;
    if (call_.multipliers != nullptr)
      return rescale_to_codes(of_channel(*call_.multipliers, column), call_.rounding, needs);
    const double ratio = ratio_of_product(a_scale, b_scale, stage_.output_scale, call_.rounding);
    return with_sign_of(b_scale, rescale_to_codes(fixed_point_of(ratio), call_.rounding, needs),
                        needs);
  }

  // What the arrays by column were last filled for.
  struct Prepared {
    std::uintptr_t a_scale_bits;
    const float* scales;
    const std::int32_t* zero_points;
    Range columns;
  };

  const Matmul& call_;
  Byte* scratch_;
  MatmulScratch at_;
  SpanColumns& columns_;
  bool has_dots_;
  PanelFormat format_;
  size_t used_;  // Of each array by column.
  Stage stage_;
  Prepared prepared_{};
  bool has_zero_points_ = false;
};

// y is not empty.
inline void run_matmul(const Matmul& call, const Workers& workers) {
  constexpr size_t packing_cost = 12;  // Of a column, in rows that could be multiplied by it.
  const size_t rows = call.a.lines;
  const ProductShape shape{call.depth, 1, call.b.lines};
  const size_t entries = call.y.elements / (rows * shape.width);
  ProductPace pace = call.method().pace(call.isa);
  pace.column_cost = packing_cost;
  const size_t cycles = capped_product(entries, cycles_of(pace, rows, shape));
  const size_t count = useful_workers(*workers.context, cycles);
  const ProductSplit split(pace, rows, shape,
                           entries >= 8 * count ? 1 : count / common_divisor(count, entries));
  run_ranges(*workers.context, entries * split.tasks(), cycles, [&](Range tasks, size_t worker) {
    MatmulWorker own(call, workers.scratch_of(worker));
    for (size_t task = tasks.begin; task < tasks.end; ++task) {
      const Range panels = split.panels_of(task % split.tasks());
      own.multiply(task / split.tasks(), split.rows_of(task % split.tasks()),
                   {panels.begin * panel_width, lesser(panels.end * panel_width, shape.width)});
    }
  });
}

}  // namespace QK_BUILD
}  // namespace qk::detail
