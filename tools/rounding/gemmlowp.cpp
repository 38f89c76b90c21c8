// gemmlowp's multiplication by a Q31 multiplier and a shift, for gemmlowp.py.
#include <gemmlowp/fixedpoint/fixedpoint.h>

#include <cstdint>

struct Pair {
  std::int32_t multiplier;
  std::int32_t shift;
};

extern "C" void multiply(std::int32_t* values, int count, const Pair* pairs, int pair_count) {
  for (int i = 0; i < count; ++i) {
    const Pair& by = pairs[i % pair_count];
    const std::int32_t lifted = by.shift > 0 ? values[i] * (1 << by.shift) : values[i];
    values[i] = gemmlowp::RoundingDivideByPOT(
        gemmlowp::SaturatingRoundingDoublingHighMul(lifted, by.multiplier),
        by.shift < 0 ? -by.shift : 0);
  }
}
