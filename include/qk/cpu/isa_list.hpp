// The instruction sets that qk can name.
#pragma once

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
}

}  // namespace qk
