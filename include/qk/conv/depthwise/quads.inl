inline constexpr Byte sign_flip = dot_format.signed_inputs ? 0x80 : 0;

QK_INLINE PixelPair pixel_pair(const CellRows& rows, const CellCodes& codes, size_t row,
                               size_t pixel) {
  const Byte* pixels[2];
  QK_UNROLL
  for (size_t i = 0; i < 2; ++i) {
    const size_t inside = pixel + i - rows.first;
    pixels[i] = inside < rows.end - rows.first
                    ? rows.x + row * rows.row_step + inside * rows.pixel_step
                    : codes.padding;
  }
  return pair_pixels(pixels[0], pixels[1], codes.flip ^ sign_flip);
}

inline void make_quads(const CellRows& given_rows, const CellCodes& given_codes) {
  const CellRows rows = given_rows;  // Stores cannot alias a local copy.
  const CellCodes codes = given_codes;
  const Byte flip = codes.flip ^ sign_flip;
  auto* cell = static_cast<Byte*>(rows.cells);
  const size_t last = 2 * rows.cell_count;
  for (size_t row = 0; row < rows.count; ++row) {
    PixelPair earlier = pixel_pair(rows, codes, row, 0);
    for (size_t pixel = 2; pixel <= last;) {
      if (pixel < rows.first || pixel + 1 >= rows.end) {
        const PixelPair later = pixel_pair(rows, codes, row, pixel);
        store_quads(cell, earlier, later);
        earlier = later;
        pixel += 2;
        cell += cell_bytes;
        continue;
      }
      size_t at = row * rows.row_step + (pixel - rows.first) * rows.pixel_step;
      for (const size_t end = lesser(last + 1, rows.end - 1); pixel < end;
           pixel += 2, at += 2 * rows.pixel_step, cell += cell_bytes) {
        const PixelPair later = pair_pixels(rows.x + at, rows.x + at + rows.pixel_step, flip);
        store_quads(cell, earlier, later);
        earlier = later;
      }
    }
  }
}

struct Taps {
  using Sums = Ints;
  static constexpr size_t cell_gap = 2;

  QK_INLINE static Ints start(const CellProduct& p, size_t channel) {
    const Ints zero = bit_xor(load_u8_as32(p.codes->padding + channel), splat32(p.codes->flip));
    return mul32(sub32(splat32(sign_flip), zero), load(p.weight_sums + channel));
  }
  QK_INLINE static Sums empty(const CellProduct& p, size_t channel) { return start(p, channel); }
  QK_INLINE static Sums add(Sums sums, Ints weights, const Byte* cell) {
    return add_quads(sums, load(cell), weights);
  }
  QK_INLINE static Sums first(Ints from, Ints weights, const Byte* cell) {
    return add(from, weights, cell);
  }
  QK_INLINE static Ints finish(Sums sums) { return sums; }
};

#include "qk/conv/depthwise/windows.inl"

inline constexpr DepthwiseKernels quad_kernels{make_quads, multiply_cells};
