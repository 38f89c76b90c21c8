/// @file
/// The instruction sets that qk can name, as the rows of one table.
#pragma once

#include <cstddef>

#include "qk/cpu/built_isas.hpp"

namespace qk {

/// An instruction set. A new one goes last, so a value says nothing of its family or of how capable
/// it is.
enum class Isa {
  portable,
  avx2,
  avx_vnni,
  avx512,
  avx512_vnni,
  amx,
  neon,
  neon_dot,
  neon_i8mm,
  wasm_simd128
};

inline namespace QK_RELEASE {
/// Every instruction set, available or not.
inline constexpr Isa all_isas[] = {Isa::portable,    Isa::avx2,        Isa::avx_vnni, Isa::avx512,
                                   Isa::avx512_vnni, Isa::amx,         Isa::neon,     Isa::neon_dot,
                                   Isa::neon_i8mm,   Isa::wasm_simd128};
}  // namespace QK_RELEASE

namespace detail {
inline namespace QK_RELEASE {

enum class CpuFamily { any, x86, arm, wasm };

struct IsaRow {
  const char* name;
  CpuFamily family;
  Isa parent;      // Every CPU with this set has that one, whose kernels serve where this has none.
  int rank;        // Within a family, the highest that is available and within the cap is chosen.
  bool has_tiles;  // Which need the operating system's permission.
};

// In the order of Isa.
// clang-format off
inline constexpr IsaRow isa_table[] = {
    {"portable",     CpuFamily::any,  Isa::portable,     0, false},
    {"avx2",         CpuFamily::x86,  Isa::portable,    10, false},
    {"avx_vnni",     CpuFamily::x86,  Isa::avx2,        20, false},
    {"avx512",       CpuFamily::x86,  Isa::avx2,        30, false},  // Some CPUs lack avx_vnni.
    {"avx512_vnni",  CpuFamily::x86,  Isa::avx512,      40, false},
    {"amx",          CpuFamily::x86,  Isa::avx512_vnni, 50, true},
    {"neon",         CpuFamily::arm,  Isa::portable,    10, false},
    {"neon_dot",     CpuFamily::arm,  Isa::neon,        20, false},
    {"neon_i8mm",    CpuFamily::arm,  Isa::neon_dot,    30, false},
    {"wasm_simd128", CpuFamily::wasm, Isa::portable,    10, false},
};
// clang-format on

inline constexpr std::size_t isa_count = sizeof isa_table / sizeof isa_table[0];
static_assert(isa_count == sizeof all_isas / sizeof all_isas[0]);

QK_INLINE constexpr bool is_known(Isa isa) { return static_cast<std::size_t>(isa) < isa_count; }
QK_INLINE constexpr const IsaRow& row_of(Isa isa) { return isa_table[static_cast<int>(isa)]; }
QK_INLINE constexpr unsigned bit_of(Isa isa) { return 1U << static_cast<unsigned>(isa); }

// Whether `base` is `isa`, or its parent, or that one's parent, and so on.
QK_INLINE constexpr bool builds_on(Isa isa, Isa base) {
  while (isa != base && isa != Isa::portable) isa = row_of(isa).parent;
  return isa == base;
}

// The nearest of `sets`, which are bits, that `isa` builds on. Portable if there is none.
QK_INLINE constexpr Isa nearest_of(unsigned sets, Isa isa) {
  while ((sets & bit_of(isa)) == 0 && isa != Isa::portable) isa = row_of(isa).parent;
  return isa;
}

// nearest_of for every set, found at compile time, because small calls look up many kernels.
class NearestSets {
 public:
  QK_INLINE constexpr explicit NearestSets(unsigned sets) {
    for (const Isa isa : all_isas)
      nibbles_ |= static_cast<unsigned long long>(nearest_of(sets, isa))
                  << 4 * static_cast<unsigned>(isa);
  }
  [[nodiscard]] QK_INLINE constexpr Isa of(Isa isa) const {
    return static_cast<Isa>(nibbles_ >> 4 * static_cast<unsigned>(isa) & 15U);
  }

 private:
  static_assert(isa_count <= 16);
  unsigned long long nibbles_ = 0;
};

QK_INLINE constexpr Isa base_of(Isa isa) {
  constexpr NearestSets bases(QK_BASE_SETS);
  return bases.of(isa);
}

// Whether `cap` allows `isa`. A cap from another family allows only the portable set.
QK_INLINE constexpr bool is_within(Isa isa, Isa cap) {
  return isa == Isa::portable ||
         (row_of(isa).family == row_of(cap).family && row_of(isa).rank <= row_of(cap).rank);
}

}  // namespace QK_RELEASE
}  // namespace detail
}  // namespace qk
