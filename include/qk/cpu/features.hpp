// From what the CPU and the operating system report to the instruction sets that can run.
#pragma once

#include <cstdint>

#include "qk/cpu/isa_list.hpp"

namespace qk::detail {

struct X86Features {
  std::uint32_t leaf1_ecx;  // Of CPUID.
  std::uint32_t leaf7_ebx;
  std::uint32_t leaf7_ecx;
  std::uint32_t leaf7_edx;
  std::uint32_t leaf7_1_eax;
  std::uint32_t saved_registers;  // XCR0: those that the operating system keeps across a switch.
};

struct ArmFeatures {
  bool dot_product;
  bool i8mm;
};

inline namespace QK_BUILD {

QK_INLINE bool has_all(std::uint32_t bits, std::uint32_t wanted) {
  return (bits & wanted) == wanted;
}

inline unsigned isas_of(const X86Features& cpu) {
  constexpr std::uint32_t fma_xsave_avx = 1U << 12U | 1U << 27U | 1U << 28U;
  constexpr std::uint32_t avx2 = 1U << 5U;
  constexpr std::uint32_t avx_vnni = 1U << 4U;
  constexpr std::uint32_t avx512_f_dq_bw_vl = 1U << 16U | 1U << 17U | 1U << 30U | 1U << 31U;
  constexpr std::uint32_t avx512_vnni = 1U << 11U;
  constexpr std::uint32_t amx_tile_int8 = 1U << 24U | 1U << 25U;
  constexpr std::uint32_t xmm_ymm = 0x6;
  constexpr std::uint32_t masks_zmm = 0xE0;
  constexpr std::uint32_t tiles = 0x60000;

  unsigned isas = bit_of(Isa::portable);
  if (!has_all(cpu.leaf1_ecx, fma_xsave_avx) || !has_all(cpu.leaf7_ebx, avx2) ||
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
  return isas | bit_of(Isa::amx);
}

inline unsigned isas_of(const ArmFeatures& cpu) {
  return bit_of(Isa::portable) | bit_of(Isa::neon) |
         (cpu.dot_product ? bit_of(Isa::neon_dot) : 0U) |
         (cpu.dot_product && cpu.i8mm ? bit_of(Isa::neon_i8mm) : 0U);
}

// The best of `isas` within `cap`. A cap from another CPU family leaves only the portable path.
// `may_use_tiles` is called only if AMX would be the answer, because it changes the process.
template <class Permission>
Isa best_isa(unsigned isas, Isa cap, const Permission& may_use_tiles) {
  Isa best = Isa::portable;
  for (const Isa isa : all_isas) {
    if (isa <= cap && (isa >= Isa::neon) == (cap >= Isa::neon) && (isas & bit_of(isa)) != 0 &&
        (isa != Isa::amx || may_use_tiles())) {
      best = isa;
    }
  }
  return best;
}

}  // namespace QK_BUILD
}  // namespace qk::detail
