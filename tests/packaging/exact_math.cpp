// For the reference under Wine. MinGW-w64 10's fmaf rounds more than once, and its roundf takes
// 0.49999997 to 1. The kernels use neither.
#include <immintrin.h>

extern "C" __attribute__((target("fma"))) float fmaf(float a, float b, float c) {
  return _mm_cvtss_f32(_mm_fmadd_ss(_mm_set_ss(a), _mm_set_ss(b), _mm_set_ss(c)));
}

// In double, adding the half is exact wherever a float has a fraction that matters.
extern "C" __attribute__((target("sse4.1"))) float roundf(float x) {
  const __m128d moved = _mm_set_sd(x + __builtin_copysign(0.5, x));
  return static_cast<float>(_mm_cvtsd_f64(_mm_round_pd(moved, _MM_FROUND_TO_ZERO)));
}
