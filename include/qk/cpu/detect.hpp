// Which of qk's kernels this CPU and its operating system can run.
#pragma once

#include "qk/cpu/features.hpp"

#if QK_COMPILES_KERNELS && QK_BUILT_AVX2
#include "qk/cpu/probe_x86.hpp"
#elif QK_COMPILES_KERNELS && QK_BUILT_SETS & QK_SET_NEON
#include "qk/cpu/probe_arm.hpp"
#endif

QK_BEGIN_SEPARABLE

// It changes nothing, so AMX counts even if permission will be refused.
QK_SEPARABLE unsigned detected_isas();

// Asks the operating system, the first time.
QK_SEPARABLE bool may_use_tiles();

#if QK_COMPILES_KERNELS
// NOLINTBEGIN(misc-definitions-in-headers): they are inline, or else one file compiles them.
QK_SEPARABLE unsigned detected_isas() {
#if QK_BUILT_AVX2 || QK_BUILT_NEON
  static const unsigned isas = probe_isas() & QK_BUILT_SETS;
  return isas;
#else
  return QK_BUILT_SETS;
#endif
}

QK_SEPARABLE bool may_use_tiles() {
#if QK_BUILT_SETS & QK_SET_AMX
  static const bool granted = ask_for_tiles();
  return granted;
#else
  return false;
#endif
}
// NOLINTEND(misc-definitions-in-headers)
#endif

QK_END_SEPARABLE
