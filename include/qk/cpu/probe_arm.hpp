// Asking the operating system what a 64-bit Arm CPU supports.
#pragma once

#include "qk/cpu/features.hpp"

#if defined(__linux__)
#include <sys/auxv.h>
#elif defined(__APPLE__)
#include "qk/cpu/sysctl.hpp"
#endif

namespace qk::detail {
inline namespace QK_BUILD {

#if defined(__linux__)

inline ArmFeatures read_features() {
  // Older headers lack the names of these bits.
  return {(getauxval(AT_HWCAP) & 1UL << 20U) != 0, (getauxval(AT_HWCAP2) & 1UL << 13U) != 0};
}

#elif defined(__APPLE__)

inline ArmFeatures read_features() {
  return {system_reports("hw.optional.arm.FEAT_DotProd"),
          system_reports("hw.optional.arm.FEAT_I8MM")};
}

#elif defined(_WIN32)

// Under a name of its own, so that it needs no windows.h, and cannot disagree with one.
int is_feature_present(unsigned long feature) __asm__("IsProcessorFeaturePresent");

// Windows says no to a number that it does not know. It had one for SVE's matrix instructions
// before NEON's, and a CPU with those has both.
inline ArmFeatures read_features() {
  constexpr unsigned long dot_product = 43;
  constexpr unsigned long sve_i8mm = 57;
  constexpr unsigned long i8mm = 66;
  return {is_feature_present(dot_product) != 0,
          is_feature_present(i8mm) != 0 || is_feature_present(sve_i8mm) != 0};
}

#else

// With no way to ask, the compiler's flags say what the program may count on.
inline ArmFeatures read_features() {
  ArmFeatures features{};
#if defined(__ARM_FEATURE_DOTPROD)
  features.dot_product = true;
#endif
#if defined(__ARM_FEATURE_MATMUL_INT8)
  features.i8mm = true;
#endif
  return features;
}

#endif

inline unsigned probe_isas() { return isas_of(read_features()); }

}  // namespace QK_BUILD
}  // namespace qk::detail
