// Detection, and on Arm the instructions that go through the assembler as encodings.
#include "qk/isa.hpp"

qk::Isa probe() { return qk::active_isa(); }

#if QK_BUILT_NEON_I8MM
#include "qk/simd/neon_i8mm.hpp"

int32x4_t dots(int32x4_t v) {
  return qk::detail::neon_i8mm::add_dots<0>(qk::detail::neon_dot::add_dots<1>(v, v, v), v, v);
}
#endif
