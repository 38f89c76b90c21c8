// The instruction sets that qk can name.
#pragma once

#include "qk/cpu/built_isas.hpp"

namespace qk {

enum class Isa { portable, avx2, avx_vnni, avx512, avx512_vnni, amx, neon, neon_dot, neon_i8mm };

// Within a CPU family, from the least to the most capable.
inline constexpr Isa all_isas[] = {Isa::portable, Isa::avx2,        Isa::avx_vnni,
                                   Isa::avx512,   Isa::avx512_vnni, Isa::amx,
                                   Isa::neon,     Isa::neon_dot,    Isa::neon_i8mm};

namespace detail {
inline constexpr const char* isa_names[] = {"portable", "avx2",        "avx_vnni",
                                            "avx512",   "avx512_vnni", "amx",
                                            "neon",     "neon_dot",    "neon_i8mm"};

QK_INLINE constexpr unsigned bit_of(Isa isa) { return 1U << static_cast<unsigned>(isa); }

// Whether `isa` includes `base`, of the same family. Some CPUs have AVX-512 without AVX-VNNI.
QK_INLINE constexpr bool builds_on(Isa isa, Isa base) {
  return base == Isa::avx_vnni ? isa == base : isa >= base;
}

// The set of QK_BASE_SETS that `isa` builds on.
QK_INLINE constexpr Isa base_of(Isa isa) {
  return isa >= Isa::neon ? Isa::neon : isa >= Isa::avx2 ? Isa::avx2 : isa;
}
}  // namespace detail

}  // namespace qk
