// Compiler and architecture macros.
#pragma once

#include "qk/version.hpp"

// Packed weights, stored weights and the kernels' lanes all take the low byte first.
#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "qk needs a little-endian CPU."
#endif

// Whether the compiler has GNU's assembly and builtins. Clang has them on Windows too, where it
// does not define __GNUC__.
#if defined(__GNUC__) || defined(__clang__)
#define QK_GNU 1
#else
#define QK_GNU 0
#endif

#if defined(_MSC_VER) && !defined(__clang__)
#define QK_INLINE __forceinline
#define QK_NOINLINE __declspec(noinline) inline
#define QK_UNROLL
#define QK_RARELY(condition) (condition)
#else
#define QK_INLINE inline __attribute__((always_inline))
#define QK_NOINLINE inline __attribute__((noinline))
// For loops over registers, which GCC otherwise leaves rolled, and so in memory, at -O2.
#define QK_UNROLL _Pragma("GCC unroll 32")
// After many checks GCC takes success for rare, and compiles what follows for size.
#define QK_RARELY(condition) __builtin_expect(static_cast<bool>(condition), false)
#endif

// Marks a parameter, or after a member function its object, that the result points into. Clang then
// warns if the result outlives it. GCC has no such attribute.
#if defined(__clang__)
#define QK_VIEWED [[clang::lifetimebound]]
#else
#define QK_VIEWED
#endif

#if defined(__x86_64__) || defined(_M_X64)
#define QK_X86_64 1
#else
#define QK_X86_64 0
#endif

// One program may hold two versions of qk. So whatever files with different flags share lives in
// `inline namespace QK_RELEASE`, which is named after the version. Public types stay outside it,
// because programs declare them ahead, as in `namespace qk { class PackedWeights; }`.
#define QK_PASTE_RELEASE(major, minor, patch) v##major##_##minor##_##patch
#define QK_NAME_RELEASE(major, minor, patch) QK_PASTE_RELEASE(major, minor, patch)
#define QK_RELEASE QK_NAME_RELEASE(QK_VERSION_MAJOR, QK_VERSION_MINOR, QK_VERSION_PATCH)

// The linker keeps one copy of each inline function, and may take it from a file built for a newer
// CPU. So functions live in `inline namespace QK_BUILD`, named after the version and the flags.
// Data types stay outside it, to pass between such files, and their members are QK_INLINE.
#if defined(__AVX512FP16__)
#define QK_BUILD_VECTOR avx512fp16
#elif defined(__AVX512VBMI__) || defined(__AVX512VBMI2__)
#define QK_BUILD_VECTOR avx512vbmi
#elif defined(__AVX512BW__) || defined(__AVX512VL__) || defined(__AVX512DQ__)
#define QK_BUILD_VECTOR avx512bw
#elif defined(__AVX512F__)
#define QK_BUILD_VECTOR avx512f
#elif defined(__AVX2__)
#define QK_BUILD_VECTOR avx2
#elif defined(__AVX__)
#define QK_BUILD_VECTOR avx
#elif defined(__SSE4_2__)
#define QK_BUILD_VECTOR sse42
#elif defined(__SSE4_1__)
#define QK_BUILD_VECTOR sse41
#elif defined(__SSSE3__)
#define QK_BUILD_VECTOR ssse3
#elif defined(__SSE3__)
#define QK_BUILD_VECTOR sse3
#elif defined(__ARM_FEATURE_SVE2)
#define QK_BUILD_VECTOR sve2
#elif defined(__ARM_FEATURE_SVE)
#define QK_BUILD_VECTOR sve
#elif defined(__ARM_NEON) && !defined(__aarch64__)
#define QK_BUILD_VECTOR neon
#elif defined(__riscv_vector)
#define QK_BUILD_VECTOR rvv
#elif defined(__wasm_relaxed_simd__)
#define QK_BUILD_VECTOR relaxed_simd
#elif defined(__wasm_simd128__)
#define QK_BUILD_VECTOR simd128
#else
#define QK_BUILD_VECTOR base
#endif

#if defined(__AVX512VNNI__)
#define QK_BUILD_DOT _vnni512
#elif defined(__AVXVNNI__)
#define QK_BUILD_DOT _vnni
#elif defined(__ARM_FEATURE_MATMUL_INT8)
#define QK_BUILD_DOT _i8mm
#elif defined(__ARM_FEATURE_DOTPROD)
#define QK_BUILD_DOT _dot
#else
#define QK_BUILD_DOT
#endif

#if defined(__FMA__)
#define QK_BUILD_FMA _fma
#else
#define QK_BUILD_FMA
#endif

#if defined(__BMI__) || defined(__BMI2__) || defined(__LZCNT__)
#define QK_BUILD_SCALAR _bmi
#elif defined(__ARM_FEATURE_ATOMICS)
#define QK_BUILD_SCALAR _lse
#else
#define QK_BUILD_SCALAR
#endif

#define QK_PASTE_BUILD(release, vector, dot, fma, scalar) release##_for_##vector##dot##fma##scalar
#define QK_NAME_BUILD(release, vector, dot, fma, scalar) \
  QK_PASTE_BUILD(release, vector, dot, fma, scalar)
#define QK_BUILD \
  QK_NAME_BUILD(QK_RELEASE, QK_BUILD_VECTOR, QK_BUILD_DOT, QK_BUILD_FMA, QK_BUILD_SCALAR)

// With QK_SEPARATE_KERNELS, the functions that find kernels and probe the CPU are only declared,
// and the one file that includes define_kernels.hpp defines them for files built with any flags.
#if defined(QK_SEPARATE_KERNELS) || defined(QK_DEFINES_KERNELS)
#define QK_SEPARABLE_NAMESPACE QK_RELEASE
#define QK_SEPARABLE
#else
#define QK_SEPARABLE_NAMESPACE QK_BUILD
#define QK_SEPARABLE inline
#endif
#define QK_BEGIN_SEPARABLE \
  namespace qk::detail {   \
  inline namespace QK_SEPARABLE_NAMESPACE {
#define QK_END_SEPARABLE \
  }                      \
  }

#if defined(QK_SEPARATE_KERNELS) && !defined(QK_DEFINES_KERNELS)
#define QK_COMPILES_KERNELS 0
#else
#define QK_COMPILES_KERNELS 1
#endif
