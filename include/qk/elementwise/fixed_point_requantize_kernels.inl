// `count` is a multiple of a register, and the planes are read from element `first` on.
template <bool varies>
inline void requantize_registers(const FixedPointConversion& given, size_t first, const Byte* x,
                                 Byte* y, size_t count) {
  using Field = FixedPointConversion::Field;
  const FixedPointConversion c = given;  // Stores to y cannot alias a local copy.
  const std::int32_t* const own = c.planes.data;
  const size_t stride = c.planes.stride;
  const Encoder encoder =
      encoder_for(varies ? OutputCodes{0, c.y_flip, 0, 255}
                         : OutputCodes{own[Field::y_zero * stride], c.y_flip,
                                       static_cast<Byte>(own[Field::y_low * stride]),
                                       static_cast<Byte>(own[Field::y_high * stride])});
  const Rescaler by = rescaler_at<false>(c.planes);
  const Ints zero = plane_at<false>(c.planes, Field::x_zero);
  for (size_t at = 0; at < count; at += vector_bytes) {
    Ints steps[4];
    QK_UNROLL
    for (size_t v = 0; v < 4; ++v) {
      const size_t i = at + v * lanes;
      const Ints codes = c.x_type == Type::int32  ? load(x + 4 * i)
                         : c.x_type == Type::int8 ? load_s8_as32(x + i)
                                                  : load_u8_as32(x + i);
      if constexpr (varies) {
        const RescalePlanes planes{own + first + i, stride};
        steps[v] = rescaled(sub32(codes, plane_at<true>(planes, Field::x_zero)),
                            rescaler_at<true>(planes), c.needs.lift, true);
        steps[v] = add32(steps[v], plane_at<true>(planes, Field::y_zero));
        steps[v] = min32(max32(steps[v], plane_at<true>(planes, Field::y_low)),
                         plane_at<true>(planes, Field::y_high));
      } else {
        steps[v] = rescaled(sub32(codes, zero), by, c.needs.lift, c.needs.sign);
      }
    }
    store(y + at, encode(steps, encoder));
  }
}

inline void requantize_any_count(const FixedPointConversion& c, const Byte* x, Byte* y,
                                 size_t count) {
  const auto kernel = c.varies ? requantize_registers<true> : requantize_registers<false>;
  const size_t rest = count % vector_bytes;
  const size_t whole = count - rest;
  kernel(c, 0, x, y, whole);
  if (rest == 0) return;
  Tail<4 * vector_bytes> tail(x + whole * size_of(c.x_type), rest * size_of(c.x_type));
  kernel(c, whole, tail.bytes, tail.bytes, vector_bytes);
  std::memcpy(y + whole, tail.bytes, rest);
}

inline constexpr FixedPointRequantizeKernels fixed_point_requantize_kernels{requantize_any_count};
