// Asking Apple's kernel.
#pragma once

#include <sys/sysctl.h>

#include <cstddef>

#include "qk/core/config.hpp"

namespace qk::detail {
inline namespace QK_BUILD {

inline bool system_reports(const char* name) {
  int value = 0;
  std::size_t size = sizeof value;
  return sysctlbyname(name, &value, &size, nullptr, 0) == 0 && value != 0;
}

struct KernelRelease {
  char text[64];  // Such as "21.3.0", or empty.
};

inline KernelRelease kernel_release() {
  KernelRelease release{};
  std::size_t size = sizeof release.text - 1;
  return sysctlbyname("kern.osrelease", release.text, &size, nullptr, 0) == 0 ? release
                                                                              : KernelRelease{};
}

}  // namespace QK_BUILD
}  // namespace qk::detail
