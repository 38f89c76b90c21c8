// Regions of code for an x86 instruction set that the compiler's flags need not enable.
#pragma once

#include <immintrin.h>

#include "qk/simd/x86_assembly.hpp"

#define QK_PRAGMA(words) _Pragma(#words)

#if defined(__clang__)
#define QK_BEGIN_TARGET(features) \
  QK_PRAGMA(clang attribute push(__attribute__((target(features))), apply_to = function))
#define QK_END_TARGET QK_PRAGMA(clang attribute pop)
#elif defined(__GNUC__)
#define QK_BEGIN_TARGET(features) QK_PRAGMA(GCC push_options) QK_PRAGMA(GCC target(features))
#define QK_END_TARGET QK_PRAGMA(GCC pop_options)
#else
#define QK_BEGIN_TARGET(features)
#define QK_END_TARGET
#endif

// The tests replace the intrinsics beyond AVX2 with models, where the CPU lacks them.
#if defined(QK_EMULATED_INTRINSICS)
#define QK_BEGIN_NEWER_TARGET(features) QK_BEGIN_TARGET("avx2,fma")
#else
#define QK_BEGIN_NEWER_TARGET(features) QK_BEGIN_TARGET(features)
#endif

#if defined(__GNUC__) && !defined(QK_EMULATED_INTRINSICS)
#define QK_NEWER_ASSEMBLY 1
#else
#define QK_NEWER_ASSEMBLY 0
#endif
