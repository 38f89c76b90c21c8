// Asking an x86 CPU and its operating system what they support.
#pragma once

#include <cstdint>

#include "qk/core/xsimd.hpp"
#include "qk/cpu/features.hpp"

#if !QK_GNU
#include <intrin.h>
#endif
#if defined(__APPLE__)
#include "qk/cpu/sysctl.hpp"
#endif

namespace qk::detail {
inline namespace QK_BUILD {

struct CpuidLeaf {
  std::uint32_t eax;
  std::uint32_t ebx;
  std::uint32_t ecx;
  std::uint32_t edx;
};

inline CpuidLeaf read_cpuid(int leaf, int subleaf) {
#if QK_GNU
  CpuidLeaf out{};
  // The compiler may be keeping the frame in rbx.
  __asm__("xchg {%%}rbx, %q1\n\tcpuid\n\txchg {%%}rbx, %q1"
          : "=a"(out.eax), "=&r"(out.ebx), "=c"(out.ecx), "=d"(out.edx)
          : "0"(leaf), "2"(subleaf));
  return out;
#else
  int values[4];
  __cpuidex(values, leaf, subleaf);
  return {static_cast<std::uint32_t>(values[0]), static_cast<std::uint32_t>(values[1]),
          static_cast<std::uint32_t>(values[2]), static_cast<std::uint32_t>(values[3])};
#endif
}

inline std::uint32_t read_saved_registers() {
#if QK_GNU
  std::uint32_t low = 0;
  __asm__ volatile("xgetbv" : "=a"(low) : "c"(0) : "edx");
  return low;
#else
  return static_cast<std::uint32_t>(_xgetbv(0));
#endif
}

inline X86Features read_features() {
  constexpr std::uint32_t has_xgetbv = 1U << 27U;
  const std::uint32_t leaf1_ecx = read_cpuid(1, 0).ecx;
  // A leaf past the last would answer with another's values.
  const std::uint32_t last_leaf = read_cpuid(0, 0).eax;
  const CpuidLeaf leaf7 = last_leaf >= 7 ? read_cpuid(7, 0) : CpuidLeaf{};
  const std::uint32_t last_palette = last_leaf >= 0x1E ? read_cpuid(0x1D, 0).eax : 0;
  const CpuidLeaf palette = last_palette >= 1 ? read_cpuid(0x1D, 1) : CpuidLeaf{};
  return {leaf1_ecx,
          leaf7.ebx,
          leaf7.ecx,
          leaf7.edx,
          leaf7.eax >= 1 ? read_cpuid(7, 1).eax : 0,
          has_all(leaf1_ecx, has_xgetbv) ? read_saved_registers() : 0,
          last_palette,
          palette.ebx,
          palette.ecx,
          last_palette >= 1 ? read_cpuid(0x1E, 0).ebx : 0};
}

QK_INLINE unsigned sets_built_on(Isa base) {
  unsigned sets = 0;
  for (const Isa isa : all_isas) sets |= builds_on(isa, base) ? bit_of(isa) : 0;
  return sets;
}

// The sets that fit the widest registers that xsimd finds.
struct IsasWithin {
  unsigned operator()(xsimd::sse2 /*arch*/) const { return QK_SET_PORTABLE; }
  unsigned operator()(xsimd::fma3<xsimd::avx2> /*arch*/) const {
    return ~sets_built_on(Isa::avx512);
  }
  unsigned operator()(xsimd::avx512bw /*arch*/) const { return ~0U; }
};

// xsimd knows nothing of AMX, so the features decide among the sets of one width.
inline unsigned probe_isas() {
#if defined(__APPLE__)
  // xsimd would believe XCR0.
  return isas_of(
      on_macos(read_features(), system_reports("hw.optional.avx512f"), kernel_release().text));
#elif defined(__AVX__)
  // Instantiated here, xsimd's detection would be compiled with AVX, and the linker could hand that
  // copy to a file that runs on older CPUs.
  return isas_of(read_features());
#else
  using Widths = xsimd::arch_list<xsimd::avx512bw, xsimd::fma3<xsimd::avx2>, xsimd::sse2>;
  return xsimd::dispatch<Widths>(IsasWithin{})() & isas_of(read_features());
#endif
}

// Linux keeps the tiles off until a process asks. From then on all its signal frames are larger.
inline bool ask_for_tiles() {
#if defined(__linux__)
  constexpr long arch_prctl = 158;
  constexpr long request_permission = 0x1023;
  constexpr long tile_data = 18;
  long result = arch_prctl;
  __asm__ volatile("syscall"
                   : "+a"(result)
                   : "D"(request_permission), "S"(tile_data)
                   : "rcx", "r11", "memory");
  return result == 0;
#elif defined(_WIN32)
  return true;
#else
  return false;
#endif
}

}  // namespace QK_BUILD
}  // namespace qk::detail
