// From what the CPU and the operating system report to the instruction sets that can run.
#pragma once

#include <cstdint>

#include "qk/cpu/isa_list.hpp"

namespace qk::detail {
inline namespace QK_RELEASE {

struct X86Features {
  std::uint32_t leaf1_ecx;  // Of CPUID.
  std::uint32_t leaf7_ebx;
  std::uint32_t leaf7_ecx;
  std::uint32_t leaf7_edx;
  std::uint32_t leaf7_1_eax;
  std::uint32_t saved_registers;  // XCR0: those that the operating system keeps across a switch.
  std::uint32_t leaf1d_eax;       // The last palette, or layout of tile registers.
  std::uint32_t leaf1d_1_ebx;     // Palette 1: its number of tiles, and the bytes of a row.
  std::uint32_t leaf1d_1_ecx;     // Its rows.
  std::uint32_t leaf1e_ebx;       // The rows and the bytes of a row that a product can take.
};

struct ArmFeatures {
  bool dot_product;
  bool i8mm;
};

}  // namespace QK_RELEASE

inline namespace QK_BUILD {

QK_INLINE bool has_all(std::uint32_t bits, std::uint32_t wanted) {
  return (bits & wanted) == wanted;
}

// The kernels use 8 tiles of 16 rows of 64 bytes. Some virtual machines report AMX but no palette,
// and there the first tile instruction would fault.
inline bool tiles_suit(const X86Features& cpu) {
  return cpu.leaf1d_eax >= 1 && cpu.leaf1d_1_ebx >> 16U >= 8 &&
         (cpu.leaf1d_1_ebx & 0xFFFFU) >= 64 && (cpu.leaf1d_1_ecx & 0xFFFFU) >= 16 &&
         (cpu.leaf1e_ebx & 0xFFU) >= 16 && (cpu.leaf1e_ebx >> 8U & 0xFFFFU) >= 64;
}

inline constexpr std::uint32_t masks_zmm = 0xE0;  // Of XCR0.

// macOS leaves AVX-512 out of a thread's XCR0 until that thread uses it, so its kernel's word
// counts instead. Before Darwin 21.3, which is macOS 12.2, a signal could corrupt the mask
// registers.
inline X86Features on_macos(X86Features cpu, bool reports_avx512, const char* darwin_release) {
  unsigned numbers[2] = {};
  for (unsigned& number : numbers) {
    for (; *darwin_release >= '0' && *darwin_release <= '9'; ++darwin_release)
      number = 10 * number + static_cast<unsigned>(*darwin_release - '0');
    if (*darwin_release == '.') ++darwin_release;
  }
  const bool keeps_masks = numbers[0] > 21 || (numbers[0] == 21 && numbers[1] >= 3);
  cpu.saved_registers &= ~masks_zmm;
  if (reports_avx512 && keeps_masks) cpu.saved_registers |= masks_zmm;
  return cpu;
}

inline unsigned isas_of(const X86Features& cpu) {
  constexpr std::uint32_t fma_xsave_avx_f16c = 1U << 12U | 1U << 27U | 1U << 28U | 1U << 29U;
  constexpr std::uint32_t avx2 = 1U << 5U;
  constexpr std::uint32_t avx_vnni = 1U << 4U;
  constexpr std::uint32_t avx512_f_dq_bw_vl = 1U << 16U | 1U << 17U | 1U << 30U | 1U << 31U;
  constexpr std::uint32_t avx512_vnni = 1U << 11U;
  constexpr std::uint32_t amx_tile_int8 = 1U << 24U | 1U << 25U;
  constexpr std::uint32_t xmm_ymm = 0x6;
  constexpr std::uint32_t tiles = 0x60000;

  unsigned isas = bit_of(Isa::portable);
  if (!has_all(cpu.leaf1_ecx, fma_xsave_avx_f16c) || !has_all(cpu.leaf7_ebx, avx2) ||
      !has_all(cpu.saved_registers, xmm_ymm)) {
    return isas;
  }
  isas |= bit_of(Isa::avx2);
  if (has_all(cpu.leaf7_1_eax, avx_vnni)) isas |= bit_of(Isa::avx_vnni);
  if (!has_all(cpu.leaf7_ebx, avx512_f_dq_bw_vl) || !has_all(cpu.saved_registers, masks_zmm)) {
    return isas;
  }
  isas |= bit_of(Isa::avx512);
  if (!has_all(cpu.leaf7_ecx, avx512_vnni)) return isas;
  isas |= bit_of(Isa::avx512_vnni);
  if (!has_all(cpu.leaf7_edx, amx_tile_int8) || !has_all(cpu.saved_registers, tiles)) return isas;
  return tiles_suit(cpu) ? isas | bit_of(Isa::amx) : isas;
}

inline unsigned isas_of(const ArmFeatures& cpu) {
  return bit_of(Isa::portable) | bit_of(Isa::neon) |
         (cpu.dot_product ? bit_of(Isa::neon_dot) : 0U) |
         (cpu.dot_product && cpu.i8mm ? bit_of(Isa::neon_i8mm) : 0U);
}

// Those of `isas`, which are bits, that `cap` allows.
inline unsigned capped_isas(unsigned isas, Isa cap) {
  for (const Isa isa : all_isas) {
    if (!is_within(isa, cap)) isas &= ~bit_of(isa);
  }
  return isas;
}

// `may_use_tiles` is called only if a set with tiles would be the answer, because it changes the
// process.
template <class Permission>
Isa best_isa(unsigned isas, const Permission& may_use_tiles) {
  for (;;) {
    Isa best = Isa::portable;
    for (const Isa isa : all_isas) {
      if ((isas & bit_of(isa)) != 0 && row_of(isa).rank > row_of(best).rank) best = isa;
    }
    if (!row_of(best).has_tiles || may_use_tiles()) return best;
    isas &= ~bit_of(best);
  }
}

}  // namespace QK_BUILD
}  // namespace qk::detail
