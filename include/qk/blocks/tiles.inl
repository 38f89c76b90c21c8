// Several rows by an unpacked strip. Each block makes integer sums, and adds them to float sums.
// Where the integers fill the registers, the floats stay in memory. AVX-512 stores more slowly than
// it loads, so there a tile goes in two halves, whose floats stay in registers.

inline constexpr bool holds_floats = lanes == 16;

template <size_t rows>
struct FloatSums {
  float* results;
  Floats held[holds_floats ? rows : 1][strip_vectors];

  QK_INLINE explicit FloatSums(float* first) : results(first) {
    QK_UNROLL
    for (size_t i = 0; holds_floats && i < rows * strip_vectors; ++i)
      held[i / strip_vectors][i % strip_vectors] =
          load_floats(at(i / strip_vectors, i % strip_vectors));
  }
  QK_INLINE void add(size_t row, size_t v, Floats terms, Floats row_scale) {
    if constexpr (holds_floats) {
      held[row][v] = add_product(held[row][v], terms, row_scale);
    } else {
      store(at(row, v), add_product(load_floats(at(row, v)), terms, row_scale));
    }
  }
  QK_INLINE void put_back() const {
    QK_UNROLL
    for (size_t i = 0; holds_floats && i < rows * strip_vectors; ++i)
      store(at(i / strip_vectors, i % strip_vectors), held[i / strip_vectors][i % strip_vectors]);
  }
  [[nodiscard]] QK_INLINE float* at(size_t row, size_t v) const {
    return results + row * block_sums_stride + v * lanes;
  }
};

template <size_t steps, size_t rows>
struct Tile {
  static constexpr size_t record_bytes = 4 * steps + record_fields;

  Ints sums[rows][strip_vectors];

  QK_INLINE void start(const Byte* starts) {
    QK_UNROLL
    for (size_t row = 0; row < rows; ++row) {
      QK_UNROLL
      for (size_t v = 0; v < strip_vectors; ++v)
        sums[row][v] = splat_from(starts + row * record_bytes);
    }
  }

  QK_INLINE void add_plane(const Byte* codes, const Byte* records) {
    QK_UNROLL
    for (size_t step = 0; step < steps; ++step) {
      Ints weights[strip_vectors];
      QK_UNROLL
      for (size_t v = 0; v < strip_vectors; ++v)
        weights[v] = load(codes + step * strip_bytes + v * vector_bytes);
      QK_UNROLL
      for (size_t row = 0; row < rows; ++row) {
        const Ints inputs = splat_from(records + row * record_bytes + 4 * step);
        QK_UNROLL
        for (size_t v = 0; v < strip_vectors; ++v)
          sums[row][v] = add_codes(sums[row][v], weights[v], inputs);
      }
      hold_order();
    }
  }

  // Only for the sets that add in words, whose tiles are small.
  QK_INLINE void widen(Ints plane_value) {
    QK_UNROLL
    for (size_t i = 0; i < rows * strip_vectors; ++i) at(i) = widened(at(i), plane_value);
  }
  QK_INLINE void add_from(const Byte* waiting) {
    QK_UNROLL
    for (size_t i = 0; i < rows * strip_vectors; ++i)
      at(i) = add32(at(i), load(waiting + i * vector_bytes));
  }
  QK_INLINE void store_to(Byte* waiting) {
    QK_UNROLL
    for (size_t i = 0; i < rows * strip_vectors; ++i) store(waiting + i * vector_bytes, at(i));
  }

  // From here on the sums hold floats. Each step works in place, so a format can skip it.
  QK_INLINE void convert() {
    QK_UNROLL
    for (size_t row = 0; row < rows; ++row) {
      QK_UNROLL
      for (size_t v = 0; v < strip_vectors; ++v) sums[row][v] = as_ints(to_floats(sums[row][v]));
    }
  }
  QK_INLINE void scale(const float* scales) {
    QK_UNROLL
    for (size_t row = 0; row < rows; ++row) {
      QK_UNROLL
      for (size_t v = 0; v < strip_vectors; ++v)
        sums[row][v] = as_ints(mul(as_floats(sums[row][v]), load_floats(scales + v * lanes)));
    }
  }
  QK_INLINE void shift(const float* shifts, const Byte* fields) {
    hold_order();
    QK_UNROLL
    for (size_t row = 0; row < rows; ++row) {
      QK_UNROLL
      for (size_t v = 0; v < strip_vectors; ++v) {
        sums[row][v] = as_ints(add_product(as_floats(sums[row][v]), load_floats(shifts + v * lanes),
                                           splat_field(fields + row * record_bytes, record_sum)));
      }
    }
    hold_order();
  }
  QK_INLINE void add_to(FloatSums<rows>& results, const Byte* fields) {
    QK_UNROLL
    for (size_t row = 0; row < rows; ++row) {
      const Floats row_scale = splat_field(fields + row * record_bytes, record_scale);
      QK_UNROLL
      for (size_t v = 0; v < strip_vectors; ++v)
        results.add(row, v, as_floats(sums[row][v]), row_scale);
    }
  }

 private:
  QK_INLINE Ints& at(size_t i) { return sums[i / strip_vectors][i % strip_vectors]; }

  // Otherwise compilers start the loads of later steps early, and spill the sums for them.
  QK_INLINE static void hold_order() {
#if QK_GNU
    __asm__ volatile("" ::: "memory");
#endif
  }
};

template <size_t steps, size_t rows>
QK_NOINLINE void multiply_rows(const BlockLayout& layout, const BlockTile& job, size_t first_row) {
  using Sums = Tile<steps, rows>;
  const size_t record_stride = job.rows * Sums::record_bytes;
  const size_t last_plane = adds_in_words && layout.is_wide() ? 1 : 0;
  const size_t passes = layout.slices * (last_plane + 1);
  const Shift shift = layout.kind.shift;
  const Byte* codes = job.weights.codes;
  const float* factors = job.weights.factors;
  const Byte* records = job.records + first_row * Sums::record_bytes;
  FloatSums<rows> results(job.sums + first_row * block_sums_stride);
  alignas(cache_line) Byte room[rows * strip_bytes];
  [[maybe_unused]] Byte* const waiting =
      untraced(room);  // Or GCC would try to keep it in registers too.
  for (size_t left = job.weights.blocks; left != 0; --left, factors += 2 * strip_width) {
    Sums tile;
    if (!adds_in_words) tile.start(records + 4 * steps + record_starts);
    for (size_t pass = 0;;) {
      const size_t plane = pass & last_plane;
      if (adds_in_words) tile.start(records + 4 * steps + record_starts + 4 * plane);
      tile.add_plane(codes, records);
      codes += steps * strip_bytes;
      if constexpr (adds_in_words) {
        static constexpr std::int32_t plane_values[] = {0x00010001, 0x00100010};
        tile.widen(splat_from(plane_values + plane));
        if (pass != 0) tile.add_from(waiting);
      }
      if (++pass == passes) break;
      if constexpr (adds_in_words) tile.store_to(waiting);
      if (plane == last_plane) records += record_stride;
    }
    const Byte* const fields = records + 4 * steps;
    tile.convert();
    if (shift == Shift::zero_point) tile.shift(factors + strip_width, fields);
    tile.scale(factors);
    if (shift == Shift::offset) tile.shift(factors + strip_width, fields);
    tile.add_to(results, fields);
    records += record_stride;
  }
  results.put_back();
}

template <size_t steps>
QK_INLINE void multiply_tile_of(const BlockLayout& layout, const BlockTile& job) {
  if constexpr (tall_tile == 2) {
    for (size_t row = 0; row < job.rows; row += 2) multiply_rows<steps, 2>(layout, job, row);
  } else if constexpr (holds_floats) {
    const size_t half = job.rows > 4 ? 3 : 2;
    for (size_t row = 0; row < job.rows; row += half)
      (half == 3 ? multiply_rows<steps, 3> : multiply_rows<steps, 2>)(layout, job, row);
  } else {
    (job.rows > 4 ? multiply_rows<steps, tall_tile> : multiply_rows<steps, 4>)(layout, job, 0);
  }
}

inline void multiply_tile(const BlockLayout& layout, const BlockTile& job) {
  if (layout.steps == 8) return multiply_tile_of<8>(layout, job);
  multiply_tile_of<4>(layout, job);
}
