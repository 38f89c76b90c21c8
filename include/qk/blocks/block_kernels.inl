namespace block_product {

#include "qk/blocks/decode.inl"

// With six rows, the sums and a step of the weights fill 16 or 32 registers.
inline constexpr size_t strip_vectors = lanes == 8 ? 2 : 4;
inline constexpr size_t strip_width = strip_vectors * lanes;
inline constexpr size_t strip_bytes = 4 * strip_width;
inline constexpr size_t tall_tile = has_true_fma ? block_tile_rows : 2;

QK_INLINE Floats splat_field(const Byte* fields, RecordField field) {
  return as_floats(splat_from(fields + field));
}

// From the sums of a plane's words to those of whole codes.
QK_INLINE Ints widened(Ints words, Ints plane_value) { return total(dot16(words, plane_value)); }

// Adds a slice to the integer sums of one row.
template <class Kind>
QK_INLINE void add_slice(const Kind& codes, const Byte* slice, const Byte* record,
                         Ints (&totals)[2][panel_vectors]) {
  Ints words[Kind::planes][panel_vectors];
  QK_UNROLL
  for (size_t i = 0; adds_in_words && i < Kind::planes * panel_vectors; ++i) {
    words[i / panel_vectors][i % panel_vectors] =
        splat_from(record + 4 * Kind::steps + record_starts + 4 * (i / panel_vectors));
  }
  QK_UNROLL
  for (size_t step = 0; step < Kind::steps; ++step) {
    const Ints inputs = splat_from(record + 4 * step);
    QK_UNROLL
    for (size_t v = 0; v < panel_vectors; ++v) {
      const Ints whole = codes.step(slice + v * vector_bytes, step);
      QK_UNROLL
      for (size_t plane = 0; plane < Kind::planes; ++plane) {
        // A dot product is slow to give its result, so two sums take turns.
        Ints& sums = adds_in_words ? words[plane][v] : totals[step % 2][v];
        sums = add_codes(sums, Kind::plane(whole, plane), inputs);
      }
    }
  }
  QK_UNROLL
  for (size_t i = 0; adds_in_words && i < Kind::planes * panel_vectors; ++i) {
    const size_t plane = i / panel_vectors;
    const size_t v = i % panel_vectors;
    totals[0][v] = add32(totals[0][v], widened(words[plane][v], splat16(plane == 0 ? 1 : 16)));
  }
}

template <class Kind>
QK_NOINLINE void multiply_row_of(const BlockLayout& given, const BlockRow& row) {
  const BlockLayout layout = given;  // Stores cannot alias a local copy.
  const Kind codes{load_rows(given.kind.table, 0)};
  const size_t record_stride = row.record_stride;
  for (size_t panel = 0; panel < row.panels; ++panel) {
    BlockCursor cursor(layout, row.panel + panel * layout.panel_bytes, 0);
    const Byte* record = row.records;
    PanelFloats sums;
    QK_UNROLL
    for (size_t v = 0; v < panel_vectors; ++v) sums[v] = splat(0.0F);
    for (size_t left = layout.blocks; left != 0;
         --left, cursor.advance(layout, streaming_distance)) {
      Ints totals[2][panel_vectors];
      QK_UNROLL
      for (size_t v = 0; v < panel_vectors; ++v) {
        totals[0][v] =
            adds_in_words ? splat32(0) : splat_from(record + 4 * Kind::steps + record_starts);
        totals[1][v] = splat32(0);
      }
      const Byte* slice = cursor.block + layout.factor_bytes;
      size_t slices = layout.slices;
      do {
        Kind::fetch_ahead(slice, streaming_distance);
        add_slice(codes, slice, record, totals);
        slice += Kind::lines * line_bytes;
        record += record_stride;
      } while (--slices != 0);

      const Byte* const fields = record - record_stride + 4 * Kind::steps;
      PanelFloats scales;
      PanelFloats terms;
      cursor.load_scales(layout, scales);
      QK_UNROLL
      for (size_t v = 0; v < panel_vectors; ++v)
        terms[v] = to_floats(add32(totals[0][v], totals[1][v]));
      if (layout.kind.shift == Shift::none) {
        QK_UNROLL
        for (size_t v = 0; v < panel_vectors; ++v) terms[v] = mul(terms[v], scales[v]);
      } else {
        PanelFloats shifts;
        cursor.load_shifts(layout, shifts);
        centre_shifts(layout.kind, scales, shifts);
        const Floats sum = splat_field(fields, record_sum);
        QK_UNROLL
        for (size_t v = 0; v < panel_vectors; ++v) {
          terms[v] = layout.kind.shift == Shift::offset
                         ? add_product(mul(terms[v], scales[v]), shifts[v], sum)
                         : mul(add_product(terms[v], shifts[v], sum), scales[v]);
        }
      }
      QK_UNROLL
      for (size_t v = 0; v < panel_vectors; ++v)
        sums[v] = add_product(sums[v], terms[v], splat_field(fields, record_scale));
    }
    QK_UNROLL
    for (size_t v = 0; v < panel_vectors; ++v)
      store(row.sums + panel * panel_width + v * lanes, sums[v]);
  }
}

template <class Kind>
QK_NOINLINE void unpack_of(const BlockLayout& given, const BlockUnpacking& given_job) {
  const BlockLayout layout = given;
  const BlockUnpacking job = given_job;
  const Kind codes{load_rows(given.kind.table, 0)};
  const size_t planes = job.for_floats ? 1 : Kind::planes;
  for (size_t place = 0; place < strip_width / panel_width; ++place) {
    BlockCursor cursor(layout, job.panel + lesser(place, job.panels - 1) * layout.panel_bytes,
                       job.first_block);
    Byte* to = job.to.codes + place * line_bytes;
    float* factors = job.to.factors + place * panel_width;
    for (size_t left = job.to.blocks; left != 0;
         --left, cursor.advance(layout, unpacking_distance)) {
      const Byte* slice = cursor.block + layout.factor_bytes;
      for (size_t slices = layout.slices; slices != 0; --slices) {
        Kind::fetch_ahead(slice, unpacking_distance);
        QK_UNROLL
        for (size_t v = 0; v < panel_vectors; ++v) {
          Ints whole[Kind::steps];
          QK_UNROLL
          for (size_t step = 0; step < Kind::steps; ++step)
            whole[step] = codes.step(slice + v * vector_bytes, step);
          if (Kind::is_wide && !job.for_floats) {
            QK_UNROLL
            for (size_t step = 0; step < Kind::steps; ++step) {
              if (Kind::planes == 2)
                store(to + (Kind::steps + step) * strip_bytes + v * vector_bytes,
                      Kind::plane(whole[step], 1));
              whole[step] = Kind::plane(whole[step], 0);
            }
          }
          QK_UNROLL
          for (size_t step = 0; step < Kind::steps; ++step)
            store(to + step * strip_bytes + v * vector_bytes, whole[step]);
        }
        slice += Kind::lines * line_bytes;
        to += planes * Kind::steps * strip_bytes;
      }
      PanelFloats scales;
      cursor.load_scales(layout, scales);
      QK_UNROLL
      for (size_t v = 0; v < panel_vectors; ++v) store(factors + v * lanes, scales[v]);
      if (layout.kind.shift != Shift::none) {
        PanelFloats shifts;
        cursor.load_shifts(layout, shifts);
        if (!job.for_floats) centre_shifts(layout.kind, scales, shifts);
        QK_UNROLL
        for (size_t v = 0; v < panel_vectors; ++v)
          store(factors + strip_width + v * lanes, shifts[v]);
      }
      factors += 2 * strip_width;
    }
  }
}

struct Decoder {
  void (*multiply_row)(const BlockLayout&, const BlockRow&);
  void (*unpack)(const BlockLayout&, const BlockUnpacking&);
};

template <class Kind>
inline constexpr Decoder decoder_of{multiply_row_of<Kind>, unpack_of<Kind>};

QK_INLINE Decoder decoder_for(const BlockLayout& layout) {
  const size_t bits = layout.kind.bits;
  if (layout.kind.has_table) return decoder_of<Codes<4, 8, true>>;
  if (bits == 5) return decoder_of<Codes<5, 8>>;
  if (bits == 6) return decoder_of<Codes<6, 4>>;
  if (layout.steps == 8) return bits == 4 ? decoder_of<Codes<4, 8>> : decoder_of<Codes<8, 8>>;
  return bits == 4 ? decoder_of<Codes<4, 4>> : decoder_of<Codes<8, 4>>;
}

inline void multiply_row(const BlockLayout& layout, const BlockRow& row) {
  decoder_for(layout).multiply_row(layout, row);
}
inline void unpack(const BlockLayout& layout, const BlockUnpacking& job) {
  decoder_for(layout).unpack(layout, job);
}

#include "qk/blocks/floats.inl"
#include "qk/blocks/tiles.inl"

}  // namespace block_product

inline constexpr BlockDenseKernels block_dense_kernels{block_product::strip_width,
                                                       adds_in_words,
                                                       signed_codes,
                                                       block_product::multiply_row,
                                                       block_product::unpack,
                                                       block_product::multiply_tile,
                                                       block_product::dequantize,
                                                       block_product::multiply_float_row};
