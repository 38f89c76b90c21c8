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

// `doubled` is twice the multiplier, so the product counts whole halves.
QK_INLINE Ints rescaled_in_double(Ints x, const Longs& doubled) {
  const Ints halves = multiply_truncated(x, doubled);
  return shift_right32(add32(add32(halves, splat32(1)), shift_right32(x, 31)), 1);
}
