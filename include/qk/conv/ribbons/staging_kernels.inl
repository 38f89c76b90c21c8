QK_INLINE void pad_pixels(const StagedLines& lines, Byte* to, size_t count) {
  for (size_t at = 0, bytes = count * lines.pixel_bytes, from = 0; at < bytes;) {
    store(to + at, load(lines.padding + from));
    const size_t step = lesser(vector_bytes, lines.padding_bytes - from);
    at += step;
    from = from + step == lines.padding_bytes ? 0 : from + step;
  }
}

// `count` pieces of `width` bytes.
QK_INLINE void copy_pieces(const StagedLines& lines, Byte* to, const Byte* from, size_t count,
                           size_t width) {
  const Ints flip = splat8(lines.flip);
  const size_t step = lines.pixel_step;
  const size_t pixel_bytes = lines.pixel_bytes;
  if (width > 2 * vector_bytes) {
    const size_t last = width - vector_bytes;
    for (size_t i = 0; i < count; ++i, to += pixel_bytes) {
      for (size_t at = 0; at < last; at += vector_bytes)
        store(to + at, bit_xor(load(from + i * step + at), flip));
      store(to + last, bit_xor(load(from + i * step + last), flip));
    }
  } else if (width > vector_bytes) {
    const size_t last = width - vector_bytes;
    for (size_t i = 0; i < count; ++i, to += pixel_bytes) {
      store(to, bit_xor(load(from + i * step), flip));
      store(to + last, bit_xor(load(from + i * step + last), flip));
    }
  } else if (width == vector_bytes) {
    for (size_t i = 0; i < count; ++i)
      store(to + i * pixel_bytes, bit_xor(load(from + i * step), flip));
  } else if constexpr (has_masks) {
    for (size_t i = 0; i < count; ++i)
      store(to + i * pixel_bytes, bit_xor(load_some(from + i * step, width), flip));
  } else {
    for (size_t i = 0; i < count; ++i) copy_short(to + i * pixel_bytes, from + i * step, width);
    const size_t bytes = (count - 1) * pixel_bytes + width;
    for (size_t at = 0; lines.flip != 0 && at < bytes; at += vector_bytes)
      store(to + at, bit_xor(load(to + at), flip));
  }
}

inline void copy_lines(const StagedLines& given) {
  const StagedLines lines = given;  // Stores cannot alias a local copy.
  const bool joined = lines.pixel_step == lines.width && lines.pixel_bytes == lines.width;
  const size_t run_bytes = lines.run_pixels * lines.pixel_bytes;
  const size_t line_pixels = lines.run_count * lines.run_pixels;
  pad_pixels(lines, lines.to, lines.rows_inside.begin * line_pixels);
  Byte* to = lines.to + lines.rows_inside.begin * lines.run_count * run_bytes;
  for (size_t row = 0; row < lines.rows_inside.size(); ++row) {
    for (size_t i = 0; i < lines.run_count; ++i, to += run_bytes) {
      const PixelRun run = lines.runs[i];
      const size_t count = run.inside.size();
      pad_pixels(lines, to, run.inside.begin);
      if (count != 0) {
        copy_pieces(lines, to + run.inside.begin * lines.pixel_bytes,
                    lines.x + row * lines.line_step + run.offset, joined ? 1 : count,
                    joined ? count * lines.width : lines.width);
      }
      pad_pixels(lines, to + run.inside.end * lines.pixel_bytes, lines.run_pixels - run.inside.end);
    }
  }
  pad_pixels(lines, to, (lines.rows - lines.rows_inside.end) * line_pixels);
}

inline void shuffle_pixels(const ShuffledPixels& given) {
  const ShuffledPixels p = given;
  // The last register may reach into the next pixel, so it goes first.
  for (size_t index = p.registers; index-- != 0;) {
    const Shuffle* shuffles = p.shuffles + index * p.sources;
    const Shuffle first = shuffles[0];
    const Ints order = load(first.order);
    bool in_one_load = p.sources == 1;
    for (size_t i = 1; i < vector_bytes / 16; ++i)
      in_one_load = in_one_load && first.places[i] == first.places[0] + 16 * i;
    const Byte* from = p.from;
    Byte* to = p.to + index * vector_bytes;
    if (in_one_load) {
      for (size_t i = 0; i < p.count; ++i, from += p.from_step, to += p.to_step)
        store(to, shuffle8(load(from + first.places[0]), order));
      continue;
    }
    for (size_t i = 0; i < p.count; ++i, from += p.from_step, to += p.to_step) {
      Ints bytes = shuffle8(load_rows_at(from, first.places), order);
      for (size_t source = 1; source < p.sources; ++source) {
        bytes = bit_xor(bytes, shuffle8(load_rows_at(from, shuffles[source].places),
                                        load(shuffles[source].order)));
      }
      store(to, bytes);
    }
  }
}

// Repeats the first `period` values until there are `count`.
QK_INLINE void repeat_values(std::int32_t* values, size_t period, size_t count) {
  for (size_t at = period; at < count; ++at) values[at] = values[at - period];
}

// Lays one array of the request out for each ribbon. `values` begin at its first channel.
inline void spread_factor(const FactorRequest& request, const void* values, RibbonFactor factor) {
  const size_t width = request.channels.size();
  const size_t count = request.ribbons * lanes * request.lane_outputs;
  const auto* from = static_cast<const Byte*>(values);
  if (width < count) {
    if (values != request.spare) std::memcpy(request.spare, values, 4 * width);
    repeat_values(request.spare, width, count);
    from = reinterpret_cast<const Byte*>(request.spare);
  }
  const size_t step = 4 * request.lane_outputs;
  for (size_t ribbon = 0; ribbon < request.ribbons; ++ribbon, from += lanes * step) {
    Ints parts[4];
    QK_UNROLL
    for (size_t i = 0; i < 4; ++i) parts[i] = load_rows(from + step * i, 4 * step);
    // From the order of depthwise sums to that of groups.
    if (request.grouped) transpose_fours(parts);
    Byte* to = request.factors + (ribbon * ribbon_factor_count + factor) * 4 * vector_bytes;
    QK_UNROLL
    for (size_t i = 0; i < 4; ++i) store(to + i * vector_bytes, parts[i]);
  }
}

inline void spread_rescales(const FactorRequest& request) {
  RescalePlanes planes = request.stage->fixed_point.planes;
  planes.data += request.channels.begin;
  spread_factor(request, planes.data + Rescale::multiplier * planes.stride, ribbon_multipliers);
  for (const RibbonFactor factor : {ribbon_addends, ribbon_rights}) {
    for (size_t at = 0; at < round_up(request.channels.size(), vector_bytes); at += lanes) {
      const QuarterRescaler by = quarter_rescaler_at<true>({planes.data + at, planes.stride});
      // The kernels take 2 off for any negative sum, which a multiplier of 0 must not feel.
      store(request.spare + at, factor == ribbon_rights ? by.right : max32(by.addend, splat32(2)));
    }
    spread_factor(request, request.spare, factor);
  }
}

inline void make_factors(const FactorRequest& request) {
  const Stage* stage = request.stage;
  const size_t first = request.channels.begin;
  const size_t width = request.channels.size();
  for (size_t at = 0; at < width; at += vector_bytes) {
    Ints zeros[4];
    QK_UNROLL
    for (size_t i = 0; i < 4; ++i) {
      const size_t channel = first + at + i * lanes;
      const Ints zero = add32(request.by_channel ? load(request.zero_points + channel)
                                                 : splat32(request.zero_points[0]),
                              splat32(request.shift));
      // The inputs keep their zero point, so the sums start at what cancels it.
      store(request.spare + at + i * lanes,
            sub32(stage != nullptr ? load(stage->bias + channel) : splat32(0),
                  mul32(zero, load(request.weight_sums + channel))));
      zeros[i] = bit_and(zero, splat32(0xFF));
    }
    store(request.padding + at, unscramble(saturate_by_halves(zeros)));
  }
  spread_factor(request, request.spare, ribbon_starts);
  if (stage == nullptr) return;
  if (stage->fixed_point.rescale != nullptr) return spread_rescales(request);
  spread_factor(request, stage->multipliers + first, ribbon_multipliers);
  if (stage->has_offsets) spread_factor(request, stage->offsets + first, ribbon_offsets);
  if (stage->slopes != nullptr) spread_factor(request, stage->slopes + first, ribbon_slopes);
}

inline constexpr StagingKernels staging_kernels{copy_lines, shuffle_pixels, make_factors};
