// Regions of code for an x86 instruction set that the compiler's flags need not enable.
#pragma once

#include <immintrin.h>

// With Microsoft's ABI, Clang before 19 leaves out of that header all that the flags do not enable.
// These need it first, and some need each other.
#if defined(_MSC_VER) && defined(__clang__)
// clang-format off
#include <smmintrin.h>
#include <avxintrin.h>
#include <avx2intrin.h>
#include <fmaintrin.h>
#include <avx512fintrin.h>
#include <avx512vlintrin.h>
#include <avx512bwintrin.h>
#include <avx512dqintrin.h>
#include <avx512vlbwintrin.h>
#include <avx512vldqintrin.h>
#include <avx512vnniintrin.h>
// clang-format on
#if __has_include(<avxvnniintrin.h>)
#include <avxvnniintrin.h>
#endif
#if __has_include(<amxintrin.h>)
#include <amxintrin.h>
#endif
#endif

#include "qk/core/config.hpp"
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

// GCC then folds a load into the instruction. Clang would store a register to have it in memory.
#if defined(__clang__)
#define QK_VECTOR_OR_MEMORY "v"
#else
#define QK_VECTOR_OR_MEMORY "vm"
#endif

#if QK_GNU && !defined(QK_EMULATED_INTRINSICS)
#define QK_NEWER_ASSEMBLY 1
#else
#define QK_NEWER_ASSEMBLY 0
#endif
