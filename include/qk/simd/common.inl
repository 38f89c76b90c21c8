inline constexpr size_t vector_bytes = 4 * lanes;
inline constexpr size_t panel_vectors = panel_width / lanes;
// The registers of channels that the 16-bit products take at a time.
inline constexpr size_t tile_vectors = lesser<size_t>(2, panel_vectors);

// Loads up to `count` bytes, and zeros after them.
template <class Element>
QK_INLINE Ints load_some(const Element* from, size_t count) {
  if (count >= vector_bytes) return load(from);
  if constexpr (has_masks) {
    return load_first(from, count);
  } else {
    Byte bytes[vector_bytes] = {};
    copy_short(bytes, static_cast<const Byte*>(static_cast<const void*>(from)), count);
    return load(bytes);
  }
}

template <class Vector>
QK_INLINE void store_some(void* to, Vector v, size_t count) {
  if (count >= vector_bytes) return store(to, v);
  if constexpr (has_masks) {
    store_first(to, v, count);
  } else {
    Byte bytes[vector_bytes];
    store(bytes, v);
    copy_short(static_cast<Byte*>(to), bytes, count);
  }
}

// Ones in the first `count` bytes, of at most a register.
QK_INLINE Ints leading_ones(size_t count) {
  static constexpr std::int64_t ones_then_zeros[16] = {-1, -1, -1, -1, -1, -1, -1, -1};
  return load(reinterpret_cast<const Byte*>(ones_then_zeros) + 64 - count);
}

// The last few elements of an array, padded to a whole step of a loop.
template <size_t capacity>
struct Tail {
  Byte bytes[capacity];

  QK_INLINE Tail(const void* from, size_t count) : bytes{} { std::memcpy(bytes, from, count); }
};

// OutputCodes in registers.
struct Encoder {
  Ints zero;
  Ints low;
  Ints high;
  Ints flip;
};

QK_INLINE Encoder encoder_for(const OutputCodes& codes) {
  return {splat16(codes.zero), splat8(codes.low), splat8(codes.high), splat8(codes.flip)};
}

// Unsigned codes for two registers of 16-bit steps above the zero point, packed by halves.
QK_INLINE Ints saturate_words(Ints first, Ints second, const Encoder& encoder) {
  return pack_u8(add16_saturating(first, encoder.zero), add16_saturating(second, encoder.zero));
}

// From unsigned codes to stored bytes.
QK_INLINE Ints clamp_codes(Ints codes, const Encoder& encoder) {
  return bit_xor(min_u8(max_u8(codes, encoder.low), encoder.high), encoder.flip);
}

// Stored bytes for four registers of steps above the zero point, packed by halves.
template <bool clamps = true>
QK_INLINE Ints encode_by_halves(const Ints (&steps)[4], const Encoder& encoder) {
  const Ints codes =
      saturate_words(pack_s16(steps[0], steps[1]), pack_s16(steps[2], steps[3]), encoder);
  return clamps ? clamp_codes(codes, encoder) : bit_xor(codes, encoder.flip);
}

// Whether codes need nothing but saturation to uint8. That is the usual case, and saves a fifth of
// the work in the lightest kernels.
QK_INLINE bool only_saturates(const OutputCodes& codes) {
  return codes.flip == 0 && codes.low == 0 && codes.high == 255;
}

QK_INLINE Ints saturate_by_halves(const Ints (&codes)[4]) {
  return pack_u8(pack_s16(codes[0], codes[1]), pack_s16(codes[2], codes[3]));
}

QK_INLINE Ints encode(const Ints (&steps)[4], const Encoder& encoder) {
  return unscramble(encode_by_halves(steps, encoder));
}

QK_INLINE Floats finite(Floats v) { return clamp(v, splat(-FLT_MAX), splat(FLT_MAX)); }

// Each round moves the lowest bit of a value's lane to the top of its register's number.
QK_INLINE void transpose_lanes(Ints (&v)[lanes]) {
  QK_UNROLL
  for (size_t round = 1; round < lanes; round *= 2) {
    Ints next[lanes];
    QK_UNROLL
    for (size_t i = 0; i < lanes / 2; ++i) {
      next[i] = even_lanes(v[2 * i], v[2 * i + 1]);
      next[i + lanes / 2] = odd_lanes(v[2 * i], v[2 * i + 1]);
    }
    QK_UNROLL
    for (size_t i = 0; i < lanes; ++i) v[i] = next[i];
  }
}

// Turns four registers of four 32-bit values into their transpose. By halves.
QK_INLINE void transpose_fours(Ints (&v)[4]) {
  QK_UNROLL
  for (size_t round = 0; round < 2; ++round) {
    const Ints was[4] = {v[0], v[1], v[2], v[3]};
    QK_UNROLL
    for (size_t i = 0; i < 4; ++i) {
      v[i] = i % 2 == 0 ? zip_low32(was[i / 2], was[i / 2 + 2])
                        : zip_high32(was[i / 2], was[i / 2 + 2]);
    }
  }
}
