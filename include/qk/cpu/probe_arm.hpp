// Asking the operating system what a 64-bit Arm CPU supports.
#pragma once

#include "qk/cpu/features.hpp"

#if defined(__linux__)
#include <sys/auxv.h>
#elif defined(__APPLE__)
#include <sys/sysctl.h>
#endif

namespace qk::detail {
inline namespace QK_BUILD {

#if defined(__linux__)

inline ArmFeatures read_features() {
  // Older headers lack the names of these bits.
  return {(getauxval(AT_HWCAP) & 1UL << 20U) != 0, (getauxval(AT_HWCAP2) & 1UL << 13U) != 0};
}

#elif defined(__APPLE__)

inline bool system_reports(const char* name) {
  int value = 0;
  size_t size = sizeof value;
  return sysctlbyname(name, &value, &size, nullptr, 0) == 0 && value != 0;
}

inline ArmFeatures read_features() {
  return {system_reports("hw.optional.arm.FEAT_DotProd"),
          system_reports("hw.optional.arm.FEAT_I8MM")};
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
