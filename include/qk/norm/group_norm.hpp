// Group and instance normalization. Each channel's pixels are summed as a row is, and a group adds
// its channels' totals in order. So the bytes do not depend on the layout, though the kernels do:
//
//   NCHW   a channel is a row, and LayerNorm's kernels take it
//   NHWC   a channel is a column, and takes a lane of a strip
//   other  strips of one channel
#pragma once

#include "qk/norm/statistics.hpp"

namespace qk::detail {
inline namespace QK_BUILD {

class GroupNormRun {
 public:
  // The views are not empty.
  GroupNormRun(const Strided& x, const Strided& y, size_t axis, size_t groups,
               const NormParams& params, Isa isa)
      : x_(x),
        y_(y),
        axis_(axis),
        groups_(groups),
        group_channels_(x.shape[axis] / groups),
        pixels_(x.elements / x.shape[0] / x.shape[axis]),
        params_(params),
        averager_(group_channels_ * pixels_, params.epsilon),
        codes_(output_codes(y.type, params.y, {})),
        kernels_(*norm_kernels_for(isa)),
        code_kernels_(*row_code_kernels_for(isa)) {
    find_lines();
  }

  void run(const Context& context) const {
    size_t together = clamped<size_t>(strip_ / group_channels_, 1, groups_);
    // A strip of whole registers has no tails.
    const size_t whole = panel_width / common_divisor(group_channels_, panel_width);
    if (!by_rows_ && together < groups_ && together >= whole) together -= together % whole;
    const size_t parts = divide_up(groups_, together);
    run_ranges(context, x_.shape[0] * parts, x_.elements / 2, [&](Range own, size_t /*worker*/) {
      const QuietFloats quiet;
      Scratch scratch{};
      for (size_t unit = own.begin; unit < own.end; ++unit) {
        const size_t first = unit % parts * together;
        normalize(unit / parts,
                  {first * group_channels_, lesser(first + together, groups_) * group_channels_},
                  scratch);
      }
    });
  }

 private:
  struct Scratch {
    PieceBuffer buffer;
    StripSums sums;
    StripNormalization constants;
  };

  // Some channels of some pixels of one line.
  struct Part {
    size_t image;
    Range channels;
    Range pixels;
  };

  // A line is the most pixels that are evenly spaced in both views.
  void find_lines() {
    bool joins = true;
    for (size_t axis = x_.rank; axis-- > 1 && joins;) {
      if (axis == axis_ || x_.shape[axis] == 1) continue;
      if (line_ == 1) pixel_axis_ = axis;
      joins = x_.strides[axis] == line_ * x_.strides[pixel_axis_] &&
              y_.strides[axis] == line_ * y_.strides[pixel_axis_];
      if (joins) line_ *= x_.shape[axis];
    }
    const auto is_contiguous = [&](size_t axis) {
      return x_.strides[axis] == size_of(x_.type) && y_.strides[axis] == size_of(y_.type);
    };
    by_rows_ = pixels_ > 1 && line_ == pixels_ && is_contiguous(pixel_axis_);
    strip_ = by_rows_ ? rows_per_sweep(pixels_) : is_contiguous(axis_) ? norm_strip : 1;
  }

  [[nodiscard]] FloatRows locate(const Strided& view, const Part& part) const {
    Byte* data =
        view.data + part.image * view.strides[0] + part.channels.begin * view.strides[axis_];
    if (line_ == pixels_) {
      data += part.pixels.begin * view.strides[pixel_axis_];
    } else {
      for (size_t axis = view.rank, pixel = part.pixels.begin; axis-- > 1;) {
        if (axis == axis_) continue;
        data += pixel % view.shape[axis] * view.strides[axis];
        pixel /= view.shape[axis];
      }
    }
    if (by_rows_) return {data, view.strides[axis_], part.channels.size(), part.pixels.size()};
    return {data, view.strides[pixel_axis_], part.pixels.size(), part.channels.size()};
  }

  // Calls visit(part, its real values) for all pixels, in parts that end with each piece.
  template <class Visit>
  QK_INLINE void for_each_part(size_t image, Range channels, PieceBuffer& buffer,
                               const Visit& visit) const {
    const bool buffers = x_.type != Type::float32 || y_.type != Type::float32;
    const size_t most = buffers && !by_rows_ ? piece_columns / channels.size() : piece_columns;
    for (Range pixels{0, 0}; pixels.end < pixels_;) {
      const size_t first = pixels.end;
      const size_t in_line = line_ == pixels_ ? line_ - first : line_ - first % line_;
      pixels = {first,
                first + lesser(lesser(most, in_line), piece_columns - first % piece_columns)};
      const Part part{image, channels, pixels};
      FloatRows reals = locate(x_, part);
      if (x_.type != Type::float32) {
        const RealRows codes = real_rows(reals, x_.type, params_.x);
        reals = buffer.rows(reals.rows, reals.columns);
        kernels_.to_reals(codes, nullptr, reals);
      }
      visit(part, reals);
    }
  }

  // Adds up each group of `channels`: the values, or else the squared distances from its mean.
  void sum(size_t image, Range channels, const float* means, double* group_totals,
           Scratch& scratch) const {
    for (size_t first = channels.begin; first < channels.end; first += strip_) {
      const Range strip{first, lesser(first + strip_, channels.end)};
      float* const centres = means != nullptr ? scratch.constants.means : nullptr;
      double totals[norm_strip];
      for (size_t i = 0; i < strip.size(); ++i) {
        totals[i] = 0.0;
        if (means != nullptr) centres[i] = means[group_of(i, channels)];
      }
      for_each_part(image, strip, scratch.buffer, [&](const Part& part, const FloatRows& reals) {
        if (by_rows_) return kernels_.sum_rows(reals, centres, totals);
        kernels_.sum_columns(reals, part.pixels.begin % piece_columns, centres, scratch.sums);
        if (part.pixels.end % piece_columns == 0 || part.pixels.end == pixels_)
          kernels_.total_columns(scratch.sums, strip.size(), totals);
      });
      for (size_t i = 0; i < strip.size(); ++i) {
        double& total = group_totals[group_of(i, channels)];
        total = exact_add(total, totals[i]);
      }
    }
  }

  // Of a strip's channel, among those of `channels`. They are one group, or else one strip.
  [[nodiscard]] QK_INLINE size_t group_of(size_t index, Range channels) const {
    if (channels.size() == group_channels_) return 0;
    return static_cast<unsigned>(index) / static_cast<unsigned>(group_channels_);
  }

  void normalize(size_t image, Range channels, Scratch& scratch) const {
    const size_t groups = channels.size() / group_channels_;
    double totals[norm_strip];
    float means[norm_strip];
    float inverses[norm_strip];
    for (size_t i = 0; i < groups; ++i) totals[i] = 0.0;
    sum(image, channels, nullptr, totals, scratch);
    for (size_t i = 0; i < groups; ++i) {
      means[i] = averager_.mean(totals[i]);
      totals[i] = 0.0;
    }
    sum(image, channels, means, totals, scratch);
    for (size_t i = 0; i < groups; ++i) inverses[i] = averager_.inverse_deviation(totals[i]);

    StripNormalization& by = scratch.constants;
    for (size_t first = channels.begin; first < channels.end; first += strip_) {
      const Range strip{first, lesser(first + strip_, channels.end)};
      for (size_t i = 0; i < strip.size(); ++i) {
        by.means[i] = means[group_of(i, channels)];
        by.inverses[i] = inverses[group_of(i, channels)];
        by.gains[i] = params_.gain[first + i];
        by.shifts[i] = params_.shift[first + i];
      }
      for_each_part(image, strip, scratch.buffer, [&](const Part& part, const FloatRows& reals) {
        write(reals, by, locate(y_, part), scratch.buffer);
      });
    }
  }

  void write(const FloatRows& reals, const StripNormalization& by, const FloatRows& y,
             PieceBuffer& buffer) const {
    const FloatRows out = y_.type == Type::float32 ? y : buffer.rows(y.rows, y.columns);
    if (by_rows_) {
      kernels_.normalize_rows(
          reals, {by.means, by.inverses, {by.gains, false, 1}, {by.shifts, false, 1}}, out);
    } else {
      kernels_.normalize_columns(reals, by, out);
    }
    if (y_.type != Type::float32) encode_rows(code_kernels_, out, params_.y.scale, codes_, y);
  }

  const Strided& x_;
  const Strided& y_;
  size_t axis_;
  size_t groups_;
  size_t group_channels_;
  size_t pixels_;
  const NormParams& params_;
  Averager averager_;
  OutputCodes codes_;
  const NormKernels& kernels_;
  const RowCodeKernels& code_kernels_;
  size_t line_ = 1;
  size_t pixel_axis_ = 0;  // Along a line.
  bool by_rows_ = false;
  size_t strip_ = 1;  // The channels that a kernel takes at a time.
};

inline Fault normalize_groups(const ConstTensor& x, const Tensor& y, ChannelGroups groups,
                              const NormParams& params, Isa isa, const Context& context) {
  QK_TRY(check_epsilon(params.epsilon));
  QK_TRY(check_real_type("x", x.data.type, params.x));
  QK_TRY(check_real_type("y", y.data.type, params.y));
  Strided in{};
  Strided out{};
  QK_TRY(resolve_unary(x, y, in, out));
  size_t axis = 0;
  QK_TRY(resolve_axis(groups.axis, in.rank, axis));
  if (axis == 0)
    return invalid("axis", "% is the batch's, and cannot be the channels'", groups.axis);
  const size_t channels = in.shape[axis];
  if (groups.count != 0 && channels % groups.count != 0)
    return invalid("groups", "% do not divide the % channels", groups.count, channels);
  Strided gain;
  Strided shift;
  QK_TRY(resolve_norm_factors("gain", params.gain, channels, gain));
  QK_TRY(resolve_norm_factors("shift", params.shift, channels, shift));
  QK_TRY(check_apart(out, gain));
  QK_TRY(check_apart(out, shift));
  if (out.elements == 0) return {};
  GroupNormRun(in, out, axis, groups.count != 0 ? groups.count : channels, params, isa)
      .run(context);
  return {};
}

}  // namespace QK_BUILD
}  // namespace qk::detail
