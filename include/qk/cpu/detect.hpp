// Which of qk's kernels this CPU and its operating system can run.
#pragma once

#include <xsimd/xsimd.hpp>

#include "qk/core/config.hpp"
#include "qk/cpu/isa_list.hpp"

namespace qk::detail {
inline namespace QK_BUILD {

QK_INLINE constexpr unsigned bit_of(Isa isa) { return 1U << static_cast<unsigned>(isa); }

#if !QK_X86_64

inline unsigned detect_isas() { return bit_of(Isa::portable); }

#elif defined(__AVX__) && defined(__GNUC__)

// Instantiated here, xsimd's detection would be compiled with AVX, and the linker could hand that
// copy to a file that runs on older CPUs.
inline unsigned detect_isas() {
  __builtin_cpu_init();
  const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
  return bit_of(Isa::portable) | (avx2 ? bit_of(Isa::avx2) : 0U);
}

#else

struct IsasOfArch {
  unsigned operator()(xsimd::sse2 /*arch*/) const { return bit_of(Isa::portable); }
  unsigned operator()(xsimd::fma3<xsimd::avx2> /*arch*/) const {
    return bit_of(Isa::portable) | bit_of(Isa::avx2);
  }
};

inline unsigned detect_isas() {
  return xsimd::dispatch<xsimd::arch_list<xsimd::fma3<xsimd::avx2>, xsimd::sse2> >(IsasOfArch{})();
}

#endif

inline unsigned available_isas() {
  static const unsigned isas = detect_isas();
  return isas;
}

}  // namespace QK_BUILD
}  // namespace qk::detail
