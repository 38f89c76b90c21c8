namespace block_activations {

// The bits of the largest magnitude, or of 2^-100, in some lane. It reads whole bundles.
QK_INLINE Ints ranges_in(const Byte* x, size_t count) {
  Ints largest = splat32(27 << 23);
  for (size_t at = 0; at < count; at += vector_bytes) {
    // The loads come in bursts, which the CPU's own prefetcher does not get ahead of.
    QK_UNROLL
    for (size_t i = 0; i < 4 * vector_bytes; i += cache_line)
      prefetch(address_of(x) + 4 * at + 4096 + i);
    Ints magnitudes[4];
    QK_UNROLL
    for (size_t i = 0; i < 4; ++i)
      magnitudes[i] = bit_and(load(x + 4 * at + i * vector_bytes), splat32(INT32_MAX));
    largest = max32(
        largest, max32(max32(magnitudes[0], magnitudes[1]), max32(magnitudes[2], magnitudes[3])));
  }
  return largest;
}

// Lane i gets the largest of register i.
QK_INLINE Ints largest_of_each(Ints (&v)[lanes]) {
  QK_UNROLL
  for (size_t left = lanes / 2; left != 0; left /= 2) {
    QK_UNROLL
    for (size_t i = 0; i < left; ++i)
      v[i] = max32(even_lanes(v[2 * i], v[2 * i + 1]), odd_lanes(v[2 * i], v[2 * i + 1]));
  }
  return v[0];
}

// Up to `lanes` blocks of `count` floats, so that one division serves them all.
QK_INLINE void quantize_some(const Byte* x, size_t blocks, size_t count, Byte* codes,
                             Byte* scales) {
  Ints ranges[lanes];
  QK_UNROLL
  for (size_t i = 0; i < lanes; ++i) {
    ranges[i] = i < blocks ? ranges_in(x + 4 * i * count, count) : ranges[0];
  }
  const Ints range = largest_of_each(ranges);
  const Ints not_finite = shift_right32(sub32(splat32(0x7F7FFFFF), range), 31);
  store_some(scales, bit_or(as_ints(div(as_floats(range), splat(127.0F))), not_finite), 4 * blocks);
  float multipliers[lanes];
  std::int32_t kept[lanes];
  store(multipliers, div(splat(127.0F), as_floats(range)));
  store(kept, bit_xor(not_finite, splat32(-1)));
  const Encoder encoder{splat16(128), splat8(0), splat8(255), splat8(0x80)};
  for (size_t i = 0; i < blocks; ++i, x += 4 * count, codes += count) {
    for (size_t at = 0; at < count; at += vector_bytes) {
      Ints steps[4];
      QK_UNROLL
      for (size_t v = 0; v < 4; ++v)
        steps[v] = round_small_to_ints(
            mul(load_floats(x + 4 * at + v * vector_bytes), splat(multipliers[i])));
      store_some(codes + at,
                 bit_and(unscramble(encode_by_halves<false>(steps, encoder)), splat32(kept[i])),
                 count - at);
    }
  }
}

inline void quantize(const Byte* x, size_t depth, size_t block, Byte* codes, Byte* scales) {
  constexpr size_t usual = 32;  // As a constant, it takes the loops and tests out of each block.
  size_t first = 0;
  for (; block == usual && first + lanes * usual <= depth;
       first += lanes * usual, scales += vector_bytes)
    quantize_some(x + 4 * first, lanes, usual, codes + first, scales);
  Byte padded[4 * largest_block];
  while (first < depth) {
    const size_t count = lesser(block, depth - first);
    const Byte* from = x + 4 * first;
    size_t blocks = lesser(lanes, (depth - first) / count);
    if (count % vector_bytes != 0) {
      std::memcpy(padded, from, 4 * count);
      std::memset(padded + 4 * count, 0, 4 * (round_up(count, vector_bytes) - count));
      from = padded;
      blocks = 1;
    }
    quantize_some(from, blocks, count, codes + first, scales);
    first += blocks * count;
    scales += 4 * blocks;
  }
}

// Copies the codes of a slice, with zeros after the first `count`, and may write a register past
// them. Each 16 bits of the result are the sum of the codes in those bits of all lanes.
template <size_t length>
QK_INLINE std::uint32_t copy_slice(const Byte* from, size_t count, size_t readable, Byte* to) {
  Ints sums = splat32(0);
  QK_UNROLL
  for (size_t at = 0; at < length; at += vector_bytes) {
    const size_t left = count - lesser(count, at);
    Ints codes = splat32(0);
    if (left != 0) codes = load_some(from + at, readable - at);
    if (left < vector_bytes) codes = bit_and(codes, leading_ones(left));
    store(to + at, codes);
    const Ints raised = bit_xor(codes, splat8(0x80));
    sums = add16(sums, add16(bit_and(raised, splat16(0xFF)), high_bytes(raised)));
  }
  return static_cast<std::uint32_t>(sum32(sums));
}

// The fields that are of a whole block, whose codes add up to `total`.
QK_INLINE void write_totals(const RowRecords& row, std::int32_t total, size_t scale,
                            Byte* first_fields, Byte* last_fields) {
  const std::int32_t start = -row.centres[0] * total;
  const auto sum = static_cast<float>(total);
  if (!row.in_words) std::memcpy(first_fields + record_starts, &start, 4);
  std::memcpy(last_fields + record_scale, row.scales + 4 * scale, 4);
  std::memcpy(last_fields + record_sum, &sum, 4);
}

template <size_t length>
inline void make_records_of(const BlockLayout& given, const RowRecords& given_row) {
  constexpr auto raised_by = static_cast<std::int32_t>(64 * greater(length, vector_bytes));
  const RowRecords row = given_row;  // Stores cannot alias local copies.
  const size_t depth = given.depth;
  const size_t block = given.block;
  const size_t slices = given.slices;
  const size_t shares_scale = given.activation_block() != block ? 1 : 0;
  Byte* to = row.to;
  size_t first = 0;
  size_t index = 0;
  // The usual blocks, of one whole slice, need little of the loop below.
  for (; block == length && !row.in_words && first + greater(length, vector_bytes) <= depth;
       first += length, ++index, to += row.stride) {
    const std::uint32_t both =
        copy_slice<length>(row.codes + first, length, greater(length, vector_bytes), to);
    write_totals(row, static_cast<std::int32_t>((both & 0xFFFFU) + (both >> 16U)) - 2 * raised_by,
                 index >> shares_scale, to + length, to + length);
  }
  for (; first < depth; first += block, ++index) {
    const size_t end = lesser(first + block, depth);
    Byte* const first_fields = to + length;
    Byte* fields = first_fields;
    std::int32_t total = 0;
    for (size_t slice = 0, at = first; slice < slices; ++slice, to += row.stride) {
      const size_t count = lesser(length, end - at);
      const std::uint32_t both = copy_slice<length>(row.codes + at, count, depth - at, to);
      at += count;
      const std::int32_t low = static_cast<std::int32_t>(both & 0xFFFFU) - raised_by;
      const std::int32_t high = static_cast<std::int32_t>(both >> 16U) - raised_by;
      total += low + high;
      fields = to + length;
      QK_UNROLL
      for (size_t i = 0; i < 2; ++i) {
        const std::uint32_t start = static_cast<std::uint16_t>(-row.centres[i] * low) |
                                    static_cast<std::uint32_t>(-row.centres[i] * high) << 16U;
        std::memcpy(fields + record_starts + 4 * i, &start, 4);
      }
    }
    write_totals(row, total, index >> shares_scale, first_fields, fields);
  }
}

inline void make_records(const BlockLayout& layout, const RowRecords& row) {
  (layout.steps == 8 ? make_records_of<32> : make_records_of<16>)(layout, row);
}

}  // namespace block_activations

inline constexpr ActivationKernels activation_kernels{block_activations::quantize,
                                                      block_activations::make_records};
