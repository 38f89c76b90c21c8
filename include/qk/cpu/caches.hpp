// Cache sizes, for blocking. They never change a result.
#pragma once

#include <cstddef>

#include "qk/core/config.hpp"
#include "qk/core/sizes.hpp"

#if defined(QK_HAS_CPUINFO) && QK_HAS_CPUINFO
#include <cpuinfo.h>
#if defined(__linux__)
#include <unistd.h>
#endif
#endif

namespace qk::detail {
inline namespace QK_BUILD {

inline size_t detect_l2_bytes() {
  constexpr size_t typical = size_t{512} * 1024;
#if defined(QK_HAS_CPUINFO) && QK_HAS_CPUINFO
#if defined(__linux__)
  // Without these files cpuinfo prints errors before it fails.
  for (const char* path :
       {"/proc/cpuinfo", "/sys/devices/system/cpu/possible", "/sys/devices/system/cpu/present"}) {
    if (access(path, R_OK) != 0) return typical;
  }
#endif
  if (cpuinfo_initialize() && cpuinfo_get_l2_caches_count() != 0) {
    return clamped<size_t>(cpuinfo_get_l2_cache(0)->size, typical / 2, typical * 4);
  }
#endif
  return typical;
}

// For packing only: the first call may allocate.
inline size_t l2_bytes() {
  static const size_t bytes = detect_l2_bytes();
  return bytes;
}

}  // namespace QK_BUILD
}  // namespace qk::detail
