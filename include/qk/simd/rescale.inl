// A Rescale for each lane.
struct Rescaler {
  Ints multiplier;
  Ints right;
  Longs addend;
  Longs negative_addend;
  Ints lift;
  Ints limit;
};

// With `each`, the lanes take consecutive channels, and otherwise all take the first.
template <bool each>
QK_INLINE Ints plane_at(RescalePlanes planes, size_t field) {
  const std::int32_t* at = planes.data + field * planes.stride;
  return each ? load(at) : splat32(*at);
}

template <bool each>
QK_INLINE Rescaler rescaler_at(RescalePlanes planes) {
  return {plane_at<each>(planes, Rescale::multiplier),
          plane_at<each>(planes, Rescale::right),
          longs_of(plane_at<each>(planes, Rescale::addend_low),
                   plane_at<each>(planes, Rescale::addend_high)),
          longs_of(plane_at<each>(planes, Rescale::negative_addend_low),
                   plane_at<each>(planes, Rescale::negative_addend_high)),
          plane_at<each>(planes, Rescale::lift),
          plane_at<each>(planes, Rescale::limit)};
}

QK_INLINE Rescaler rescaler_for(const Rescale& rescale) {
  return rescaler_at<false>({rescale.of, 1});
}

QK_INLINE Ints lifted(Ints x, const Rescaler& by) {
  const Ints lowest = sub32(bit_xor(by.limit, splat32(-1)), shift_right32(by.lift, 31));
  return mul32(min32(max32(x, lowest), by.limit), by.lift);
}

// Results are within +-2^30.
QK_INLINE Ints rescaled(Ints x, const Rescaler& by, bool lift, bool sign) {
  if (lift) x = lifted(x, by);
  return shift_right_by(sign ? multiply_high(x, by.multiplier, by.addend, by.negative_addend)
                             : multiply_high(x, by.multiplier, by.addend),
                        by.right);
}

// The same for Rescales that takes_quarters, in two thirds of the steps.
struct QuarterRescaler {
  WideFactors multiplier;
  Ints right;
  Ints addend;         // In units of 2^30.
  Ints negative_bits;  // Those in which the addend for negative x differs.
};

template <bool each>
QK_INLINE Ints quarter_addend_at(RescalePlanes planes, Rescale::Field low) {
  return bit_xor(shift_left32(plane_at<each>(planes, low + 1), 2),
                 bit_and(shift_right32(plane_at<each>(planes, low), 30), splat32(3)));
}

template <bool each>
QK_INLINE QuarterRescaler quarter_rescaler_at(RescalePlanes planes) {
  const Ints addend = quarter_addend_at<each>(planes, Rescale::addend_low);
  return {wide_factors(plane_at<each>(planes, Rescale::multiplier)),
          add32(plane_at<each>(planes, Rescale::right), splat32(2)), addend,
          bit_xor(addend, quarter_addend_at<each>(planes, Rescale::negative_addend_low))};
}

// `quarters` is 4 * x.
QK_INLINE Ints rescaled_quarters(Ints quarters, const QuarterRescaler& by, bool sign) {
  const Ints addend =
      sign ? bit_xor(by.addend, bit_and(shift_right32(quarters, 31), by.negative_bits)) : by.addend;
  return shift_right_by(add32(multiply_high(quarters, by.multiplier), addend), by.right);
}

// `doubled` is twice the multiplier, so the product counts whole halves.
QK_INLINE Ints rescaled_in_double(Ints x, const Longs& doubled) {
  const Ints halves = multiply_truncated(x, doubled);
  return shift_right32(add32(add32(halves, splat32(1)), shift_right32(x, 31)), 1);
}
