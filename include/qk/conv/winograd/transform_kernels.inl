QK_INLINE void transform_line(const Ints (&d)[4], Ints (&out)[4]) {
  out[0] = sub16(d[0], d[2]);
  out[1] = add16(d[1], d[2]);
  out[2] = sub16(d[2], d[1]);
  out[3] = sub16(d[1], d[3]);
}

QK_INLINE void transform_line(const Ints (&d)[6], Ints (&out)[6]) {
  const Ints even = sub16(d[4], d[2]);
  const Ints odd = sub16(d[3], d[1]);
  const Ints even4 = sub16(d[4], shift_left16(d[2], 2));
  const Ints odd4 = sub16(d[3], shift_left16(d[1], 2));
  const Ints odd2 = add16(odd, odd);
  out[0] = add16(shift_left16(sub16(d[0], d[2]), 2), even);
  out[1] = add16(even4, odd4);
  out[2] = sub16(even4, odd4);
  out[3] = add16(even, odd2);
  out[4] = sub16(even, odd2);
  out[5] = sub16(sub16(d[5], d[3]), add16(odd2, odd2));
}

QK_INLINE void restore_line(const Ints (&m)[4], Ints (&out)[2]) {
  out[0] = add32(add32(m[0], m[1]), m[2]);
  out[1] = sub32(sub32(m[1], m[2]), m[3]);
}

// Positions 1 and 2 count twice and position 5 four times, to make up for their smaller weights.
QK_INLINE void restore_line(const Ints (&m)[6], Ints (&out)[4]) {
  const Ints near_sum = add32(m[1], m[2]);
  const Ints near_difference = sub32(m[1], m[2]);
  const Ints far_sum = add32(m[3], m[4]);
  const Ints far_difference = sub32(m[3], m[4]);
  const Ints near_sum2 = add32(near_sum, near_sum);
  const Ints near_difference2 = add32(near_difference, near_difference);
  const Ints far_difference2 = add32(far_difference, far_difference);
  out[0] = add32(add32(m[0], far_sum), near_sum2);
  out[1] = add32(near_difference2, far_difference2);
  out[2] = add32(near_sum2, shift_left32(far_sum, 2));
  out[3] = add32(near_difference2, shift_left32(add32(far_difference2, m[5]), 2));
}

template <size_t side>
inline void transform_input(const InputPatch& given) {
  constexpr size_t span = side + 2;
  const InputPatch patch = given;  // Stores cannot alias a local copy.
  const Ints flip = splat16(patch.flip);
  // Subtracting 128 from every code changes position (1, 1) alone: the other lines sum to zero.
  const Ints centre = splat16(side == 2 ? 4 * 128 : 36 * 128);
  for (size_t next = 0; next < patch.channels; next += 2 * lanes) {
    const size_t channel = lesser(next, patch.channels - 2 * lanes);
    Ints columns[span][span];
    Ints line[span];
    Ints result[span];
    for (size_t row = 0; row < span; ++row) {
      QK_UNROLL
      for (size_t i = 0; i < span; ++i) {
        line[i] = bit_xor(load_u8_as16(patch.pixels[row * span + i] + channel), flip);
      }
      transform_line(line, result);
      QK_UNROLL
      for (size_t i = 0; i < span; ++i) columns[i][row] = result[i];
    }
    for (size_t column = 0; column < span; ++column) {
      transform_line(columns[column], result);
      if (column == 1) result[1] = sub16(result[1], centre);
      QK_UNROLL
      for (size_t i = 0; i < span; ++i) {
        store(patch.rows + (i * span + column) * patch.position_stride + channel, result[i]);
      }
    }
  }
}

template <size_t side>
QK_INLINE Ints remove_factor(Ints scaled) {
  constexpr std::int32_t inverse_of_9 = 954437177;  // Modulo 2^32.
  return side == 2 ? shift_right32(scaled, 2)
                   : shift_right32(mul32(scaled, splat32(inverse_of_9)), 6);
}

template <size_t side>
QK_INLINE void restore_patch(const std::int32_t* sums, size_t position_stride, std::int32_t* out,
                             size_t line_stride, size_t pixel_stride) {
  constexpr size_t span = side + 2;
  Ints rows[side][span];
  Ints line[span];
  Ints result[side];
  QK_UNROLL
  for (size_t column = 0; column < span; ++column, sums += position_stride) {
    const std::int32_t* at = untraced(sums);
    QK_UNROLL
    for (size_t i = 0; i < span; ++i) line[i] = load(at + i * span * position_stride);
    restore_line(line, result);
    QK_UNROLL
    for (size_t i = 0; i < side; ++i) rows[i][column] = result[i];
  }
  QK_UNROLL
  for (size_t row = 0; row < side; ++row, out += line_stride) {
    restore_line(rows[row], result);
    QK_UNROLL
    for (size_t i = 0; i < side; ++i) store(out + i * pixel_stride, remove_factor<side>(result[i]));
  }
}

template <size_t side>
inline void transform_output(const OutputPatches& given) {
  const OutputPatches p = given;
  for (size_t patch = 0; patch < p.count; ++patch) {
    for (size_t channel = 0; channel < p.width; channel += lanes) {
      restore_patch<side>(p.sums + patch * p.stride + channel, p.position_stride,
                          p.pixels + patch * side * p.stride + channel, p.count * side * p.stride,
                          p.stride);
    }
  }
}

template <size_t vectors>
inline void multiply_narrow_band(const NarrowBand& given) {
  constexpr size_t pairs = narrow_band_inputs / 2;
  const NarrowBand p = given;
  for (size_t position = 0; position < p.positions; ++position) {
    Ints weights[pairs][vectors];
    QK_UNROLL
    for (size_t i = 0; i < pairs * vectors; ++i) {
      weights[i / vectors][i % vectors] =
          in_register(load(p.weights + (position * pairs + i / vectors) * 4 * panel_width +
                           i % vectors * vector_bytes));
    }
    const std::int16_t* row = p.rows + position * p.rows_position_stride;
    std::int32_t* out = p.sums + position * p.sums_position_stride;
    for (size_t left = p.patches; left != 0; left -= 2) {
      QK_UNROLL
      for (size_t patch = 0; patch < 2; ++patch, row += p.row_stride, out += panel_width) {
        PairSums sums[vectors];
        QK_UNROLL
        for (size_t i = 0; i < pairs * vectors; ++i) {
          const Ints inputs = splat_from(row + i / vectors * 2);
          const Ints w = weights[i / vectors][i % vectors];
          sums[i % vectors] =
              i < vectors ? dot16(inputs, w) : add_dot16(sums[i % vectors], inputs, w);
        }
        QK_UNROLL
        for (size_t v = 0; v < vectors; ++v) store(out + v * lanes, total(sums[v]));
      }
    }
  }
}

template <size_t vectors = panel_vectors / 2>
constexpr auto narrow_band_kernel() -> void (*)(const NarrowBand&) {
  if constexpr (vectors != 0) return multiply_narrow_band<vectors>;
  return nullptr;
}

inline constexpr WinogradKernels winograd_kernels{{transform_input<2>, transform_output<2>},
                                                  {transform_input<4>, transform_output<4>},
                                                  narrow_band_kernel()};
