// a * b + c with one rounding. Unlike add_product, it suits a `c` that is needed again.
QK_INLINE Floats multiply_add(Floats a, Floats b, Floats c) {
  if constexpr (has_true_fma) return fma(a, b, c);
  return add_product(c, a, b);
}

QK_INLINE Floats negative_magnitude(Floats x) {
  return as_floats(bit_or(as_ints(x), splat32(INT32_MIN)));
}
QK_INLINE Floats low_bits_as_exponent(Floats x) { return as_floats(shift_left32(as_ints(x), 23)); }

#include "qk/simd/float_batch.inl"

// From here on, Real is Floats or FloatBatch.

// By Horner's rule, with the highest power first.
template <class Real, size_t count>
QK_INLINE Real polynomial(Real x, const float (&coefficients)[count]) {
  Real sum = splat(coefficients[0]);
  QK_UNROLL
  for (size_t i = 1; i < count; ++i) sum = multiply_add(sum, x, splat(coefficients[i]));
  return sum;
}

// e^x for x from -87.3 to 89, as 2^(n - 1) * 2 e^r with x = n ln 2 + r. The second factor exceeds
// 1, and the first is made from its exponent's bits. So the result is zero or normal, never
// between.
template <class Real>
QK_INLINE Real exp_in_range(Real x) {
  constexpr float twice_exp[] = {0.0165805686F, 0.0837962031F, 0.333352745F,
                                 0.999982953F,  1.9999994F,    2.0F};
  const Floats shifter = splat(12583038.0F);  // 1.5 * 2^23 leaves no fraction, and 126 is the bias.
  const Real shifted = multiply_add(x, splat(1.44269502F), shifter);
  const Real n = sub(shifted, shifter);
  Real r = add_product(x, n, splat(-0.693147182F));
  r = add_product(r, n, splat(1.90465421e-9F));
  return mul(polynomial(r, twice_exp), low_bits_as_exponent(shifted));
}

// e^x for x <= 0, as a softmax needs. It is exactly 1 at 0, and 0 below -86.99.
template <class Real>
QK_INLINE Real exp_nonpositive(Real x) {
  return exp_in_range(max_or_second(splat(-87.3F), x));
}

template <class Real>
QK_INLINE Real exp_of(Real x) {
  return exp_nonpositive(min_or_second(splat(89.0F), x));
}

// x P(x^2) / Q(x^2), with x held within the least `limit` at which that reaches 1.
template <class Real, size_t count>
QK_INLINE Real odd_ratio(Real x, float limit, const float (&p)[count], const float (&q)[count]) {
  x = clamp(x, splat(-limit), splat(limit));
  const Real square = mul(x, x);
  return div(mul(polynomial(square, p), x), polynomial(square, q));
}

template <class Real>
QK_INLINE Real tanh_of(Real x) {
  constexpr float p[] = {1.43329499e-8F, 2.12993291e-5F, 0.00353707513F, 0.134158567F, 1.0F};
  constexpr float q[] = {8.17185764e-7F, 0.000335376681F, 0.0260344781F, 0.467491835F, 1.0F};
  return odd_ratio(x, 8.05323601F, p, q);
}

template <class Real>
QK_INLINE Real erf_of(Real x) {
  constexpr float p[] = {2.28262161e-6F, 0.00027597908F, 0.00303594884F,
                         0.0504971705F,  0.172391698F,   1.12837923F};
  constexpr float q[] = {4.0044757e-5F, 0.00100015639F, 0.01349271F,
                         0.106783926F,  0.486112833F,   1.0F};
  return odd_ratio(x, 3.64717436F, p, q);
}

// From e^-|x|, which cannot overflow, and keeps the precision of small results.
template <class Real>
QK_INLINE Real sigmoid(Real x) {
  const Floats one = splat(1.0F);
  const Real e = exp_nonpositive(negative_magnitude(x));
  return div(if_less(x, splat(0.0F), e, one), add(e, one));
}

// Below -88 the other factor of each of these is 0, which must not meet an infinity.
template <class Real>
QK_INLINE Real finite_below(Real x) {
  return max_or_second(splat(-88.0F), x);
}

template <class Real>
QK_INLINE Real silu(Real x) {
  return mul(finite_below(x), sigmoid(x));
}

// x (1 + t) / 2
template <class Real>
QK_INLINE Real gelu_from(Real x, Real t) {
  const Real half = mul(finite_below(x), splat(0.5F));
  return multiply_add(t, half, half);
}

template <class Real>
QK_INLINE Real gelu(Real x) {
  return gelu_from(x, erf_of(mul(x, splat(0.707106769F))));
}

template <class Real>
QK_INLINE Real gelu_tanh(Real x) {
  const Real factor = multiply_add(mul(x, x), splat(0.0356774069F), splat(0.797884583F));
  return gelu_from(x, tanh_of(mul(x, factor)));
}
