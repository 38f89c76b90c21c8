// An Ending<vectors, plain> is for tiles that are so many registers wide. With `plain`, a stage of
// codes has no offsets or slopes. It is made from a TileOutput and its first column. The tiles
// leave no registers for its constants, so they are read from memory. It has:
//   begin(sums)          Its first step, on one register, which also frees that for the next tile.
//   write(begun, rows)   The rest, for whole bundles. It moves the rows on.

// The rows of y and of the residual that come next.
struct TileRows {
  Target y;
  Target residual;
  size_t width;

  template <size_t vectors>
  QK_INLINE void write_codes(Ints by_halves) {
    const Ints codes = unscramble(by_halves);
    QK_UNROLL
    for (size_t piece = 0; piece < 4 / vectors; ++piece, y.data += y.stride)
      store_piece<vectors>(y.data, codes, piece, width);
  }
};

// The steps of a bounded stage in ort rounding.
template <size_t vectors, bool plain>
struct FloatSteps {
  BundleFactors factors;
  Steps steps;
  Encoder encoder;

  QK_INLINE FloatSteps(const TileOutput& output, size_t first)
      : steps(steps_of(*output.stage)), encoder(encoder_for(output.stage->codes)) {
    const Stage& stage = *output.stage;
    const float* offsets = stage.offsets + output.channel + first;
    const float* slopes = steps.slopes ? stage.slopes + output.channel + first : offsets;
    QK_UNROLL
    for (size_t i = 0; i < 4; ++i) {
      factors.multipliers[i] = load_floats(output.multipliers + first + i % vectors * lanes);
      if (plain) continue;
      factors.offsets[i] = load_floats(offsets + i % vectors * lanes);
      factors.slopes[i] = load_floats(slopes + i % vectors * lanes);
    }
  }

  QK_INLINE static Floats begin(Ints sums) { return to_floats(sums); }

  template <size_t count>
  QK_INLINE void encode(const Floats (&sums)[count], Ints (&codes)[count / 4]) const {
    encode_bundles<count / 4>(sums, factors, plain ? Steps{false, false, steps.clamps} : steps,
                              encoder, codes);
  }
};

template <size_t vectors, bool plain>
struct CodeEnding : FloatSteps<vectors, plain> {
  QK_INLINE CodeEnding(const TileOutput& output, size_t first)
      : FloatSteps<vectors, plain>(output, first) {}

  template <size_t count>
  QK_INLINE void write(const Floats (&sums)[count], TileRows& rows) const {
    Ints codes[count / 4];
    this->encode(sums, codes);
    QK_UNROLL
    for (const Ints bundle : codes) rows.write_codes<vectors>(bundle);
  }
};

// A tile is at most a bundle wide, and a whole number of them tall.
template <class Ending, size_t rows, size_t panels>
QK_NOINLINE void finish_tiles(const StripProduct& p, const TileRun& run, const TileOutput& output) {
  constexpr size_t vectors = panels * panel_vectors;
  constexpr size_t count = rows * vectors;
  static_assert(4 % vectors == 0 && count % 4 == 0);
  TileWalk<rows, panels> walk(p, run, rows - 1, panels - 1);
  const Ending ending(output, run.column);
  TileRows to{
      {output.y.data + run.column * size_of(output.stage->type), output.y.stride}, {}, run.width};
  const std::int32_t* starts = p.starts + run.column;
  const std::int32_t* by_row = output.by_row;
  const Byte* a = p.rows;
  for (size_t left = run.rows.end; left != 0; left -= rows, a += rows * p.row_stride) {
    Ints sums[vectors][rows];
    QK_UNROLL
    for (size_t i = 0; i < count; ++i) sums[i / rows][i % rows] = load(starts + i / rows * lanes);
    if (QK_RARELY(by_row != nullptr)) {
      QK_UNROLL
      for (size_t i = 0; i < count; ++i) {
        Ints& sum = sums[i % vectors][i / vectors];
        sum = sub32(sum, mul32(splat32(by_row[i / vectors]),
                               load(output.by_column + run.column + i % vectors * lanes)));
      }
      by_row += rows;
    }
    walk.template multiply<prefetches_in({rows, panels}, step_bytes, true)>(sums, a);
    decltype(Ending::begin(sums[0][0])) begun[count];
    QK_UNROLL
    for (size_t i = 0; i < count; ++i) begun[i] = Ending::begin(sums[i % vectors][i / vectors]);
    to.y.data = untraced(to.y.data);
    forgotten(&ending)->write(begun, to);
  }
}

// As finishing.hpp draws it. Each step has few instructions to spare, so this is for the usual case
// only: a whole interleaved strip, without terms by row.
template <class Ending>
QK_NOINLINE void finish_overlapped(const StripProduct& p, const TileRun& run,
                                   const TileOutput& output) {
  constexpr size_t rows = overlapped_tile.rows;
  constexpr size_t weight_step = 4 * vector_bytes;
  const Ending constants(output, 0);
  const Ending* ending = &constants;
  TileRows to{output.y, output.residual, strip_width};
  const StripProduct own = p;  // Stores cannot alias a local copy.
  const size_t row_offsets[rows] = {0, own.row_stride, 2 * own.row_stride};
  constexpr size_t panel_offsets[4] = {0, vector_bytes, 2 * vector_bytes, 3 * vector_bytes};
  std::uintptr_t ahead = run.ahead;
  const size_t ahead_step = run.ahead_step;
  decltype(Ending::begin(Ints{})) begun[rows][4] = {};
  // The bytes of a row that each bundle ends beside.
  size_t part = own.row_bytes / step_bytes / rows * step_bytes;
  size_t last_part = own.row_bytes - (rows - 1) * part;
  const Byte* first = own.rows;
  // The first turn has nothing to end, and the last multiplies a little of its rows again.
  for (size_t left = run.rows.end, ends = 0;; ends = 1) {
    const Byte* a = first;
    const Byte* w = forgotten(own.panels);
    Ints sums[4][rows];
    QK_UNROLL
    for (size_t i = 0; i < 4 * rows; ++i)
      sums[i / rows][i % rows] = load(own.starts + i / rows * lanes);
    QK_UNROLL
    for (size_t row = 0; row < rows; ++row) {
      const Byte* const end = a + (row + 1 < rows ? part : last_part);
      ending = forgotten(ending);
      if (!QK_RARELY(ends == 0)) ending->write(begun[row], to);
      do {
        if (row == 1) {
          prefetch(ahead);
          ahead += ahead_step;
        }
        multiply_step(sums, a, row_offsets, w, panel_offsets);
        w += weight_step;
        a += step_bytes;
      } while (a != end);
    }
    if (left == 0) return;
    QK_UNROLL
    for (size_t i = 0; i < 4 * rows; ++i) begun[i / 4][i % 4] = Ending::begin(sums[i % 4][i / 4]);
    left -= rows;
    if (left == 0) part = last_part = step_bytes;
    if (left != 0) first += rows * own.row_stride;
  }
}

template <template <size_t, bool> class Ending, size_t... index>
inline constexpr FinishingTile finishing_list[] = {
    {finishing_shapes[index],
     finish_tiles<Ending<finishing_shapes[index].panels * panel_vectors, false>,
                  finishing_shapes[index].rows, finishing_shapes[index].panels>}...};

template <template <size_t, bool> class Ending, size_t... index>
constexpr FinishingTiles list_finishing_tiles(std::index_sequence<index...> /*shapes*/) {
  FinishingTiles all{finishing_list<Ending, index...>, sizeof...(index), step_bytes, nullptr};
  if constexpr (lanes == panel_width) all.overlapped = finish_overlapped<Ending<4, true>>;
  return all;
}

template <template <size_t, bool> class Ending>
inline constexpr FinishingTiles finishing_tiles = list_finishing_tiles<Ending>(
    std::make_index_sequence<sizeof finishing_shapes / sizeof finishing_shapes[0]>());
