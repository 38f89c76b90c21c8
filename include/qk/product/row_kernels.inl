// A mover takes `width` codes at a time, and makes `growth` bytes of each.

struct Widener {
  static constexpr size_t width = 2 * lanes;
  static constexpr size_t growth = 2;
  Ints flip;
  Ints zero;

  QK_INLINE void move(const Byte* from, Byte* to) const {
    store(to, sub16(bit_xor(load_u8_as16(from), flip), zero));
  }
};

// Half a register is less likely to straddle cache lines.
struct ShortWidener {
  static constexpr size_t width = 8;
  static constexpr size_t growth = 2;
  portable::Ints flip;
  portable::Ints zero;

  QK_INLINE void move(const Byte* from, Byte* to) const {
    portable::store(to,
                    portable::sub16(portable::bit_xor(portable::load_u8_as16(from), flip), zero));
  }
};

template <size_t bytes>
struct Copier {
  static constexpr size_t width = bytes;
  static constexpr size_t growth = 1;
  Ints flip;
  portable::Ints short_flip;

  QK_INLINE explicit Copier(Byte bits) : flip(splat8(bits)), short_flip(portable::splat8(bits)) {}

  QK_INLINE void move(const Byte* from, Byte* to) const {
    if (bytes == vector_bytes) return store(to, bit_xor(load(from), flip));
    portable::store(to, portable::bit_xor(portable::load(from), short_flip));
  }
};

template <class Mover>
QK_INLINE void move_runs(const Runs& given, const Mover& mover) {
  constexpr size_t width = Mover::width;
  const Runs r = given;  // Stores cannot alias a local copy.
  const size_t reach = (r.lines - 1) * r.from_line_step + (r.count - 1) * r.from_step + width;
  const bool may_read_past =
      r.readable_end != nullptr && r.readable_end - r.from >= signed_size(reach);
  if (Mover::growth == 1 && width > 16 && r.lines > 2 && r.length <= width && may_read_past) {
    // Row by row, so that stores to one cache line follow each other.
    for (size_t row = 0; row < r.count; ++row) {
      const Byte* from = r.from + row * r.from_step;
      Byte* to = r.to + row * r.to_step;
      size_t left = r.lines;
      for (; left >= 3; left -= 3, from += 3 * r.from_line_step, to += 3 * r.to_line_step) {
        QK_UNROLL
        for (size_t i = 0; i < 3; ++i)
          mover.move(from + i * r.from_line_step, to + i * r.to_line_step);
      }
      for (; left != 0; --left, from += r.from_line_step, to += r.to_line_step)
        mover.move(from, to);
    }
    return;
  }
  for (size_t line = 0; line < r.lines; ++line) {
    const Byte* from = r.from + line * r.from_line_step;
    Byte* to = r.to + line * r.to_line_step;
    size_t left = r.count;
    if (r.length > width) {
      const size_t last = r.length - width;
      for (; left != 0; --left, from += r.from_step, to += r.to_step) {
        for (size_t i = 0; i < last; i += width) mover.move(from + i, to + i * Mover::growth);
        mover.move(from + last, to + last * Mover::growth);
      }
    } else if (r.length == width || may_read_past) {
      // A shorter loop is a fifth slower wherever it happens to straddle a cache line.
      for (; left >= 4; left -= 4, from += 4 * r.from_step, to += 4 * r.to_step) {
        QK_UNROLL
        for (size_t i = 0; i < 4; ++i) mover.move(from + i * r.from_step, to + i * r.to_step);
      }
      for (; left != 0; --left, from += r.from_step, to += r.to_step) mover.move(from, to);
    } else {
      for (; left != 0; --left, from += r.from_step, to += r.to_step) {
        Byte bytes[32] = {};
        copy_short(bytes, from, r.length);
        mover.move(bytes, to);
      }
    }
  }
}

inline void widen_runs(const Runs& runs) {
  if constexpr (vector_bytes > 16) {
    if (runs.length <= ShortWidener::width)
      return move_runs(runs, ShortWidener{portable::splat16(runs.codes.flip),
                                          portable::splat16(runs.codes.zero)});
  }
  move_runs(runs, Widener{splat16(runs.codes.flip), splat16(runs.codes.zero)});
}

// Half a register is less likely to straddle cache lines.
inline void copy_runs(const Runs& runs) {
  if (vector_bytes > 16 && runs.length <= 16) return move_runs(runs, Copier<16>(runs.codes.flip));
  move_runs(runs, Copier<vector_bytes>(runs.codes.flip));
}

inline constexpr RunKernels run_kernels{widen_runs, copy_runs};
