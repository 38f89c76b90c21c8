// Which instruction sets get kernels in this build: those that the compiler knows, less any that a
// QK_WITHOUT_ macro leaves out.
#pragma once

#include "qk/core/config.hpp"

// The bit of each Isa, for the preprocessor.
#define QK_SET_PORTABLE 0x001U
#define QK_SET_AVX2 0x002U
#define QK_SET_AVX_VNNI 0x004U
#define QK_SET_AVX512 0x008U
#define QK_SET_AVX512_VNNI 0x010U
#define QK_SET_AMX 0x020U
#define QK_SET_NEON 0x040U
#define QK_SET_NEON_DOT 0x080U
#define QK_SET_NEON_I8MM 0x100U
#define QK_SET_WASM_SIMD128 0x200U

// Every other set builds on one of these, and uses its kernels where it has none of its own.
#define QK_BASE_SETS (QK_SET_PORTABLE | QK_SET_AVX2 | QK_SET_NEON | QK_SET_WASM_SIMD128)

// Those that have all the primitives of portable.hpp.
#define QK_FULL_SETS (QK_BASE_SETS | QK_SET_AVX512)

// Those whose products of bytes add into 32 bits.
#define QK_DOT_SETS (QK_QUAD_SETS | QK_SET_NEON | QK_SET_NEON_I8MM)

// Those that add four products of bytes to each 32-bit lane.
#define QK_QUAD_SETS (QK_SET_AVX_VNNI | QK_SET_AVX512_VNNI | QK_SET_NEON_DOT)

// GCC 9 mistakes the type of an array of vectors in a template inside a target region.
#if QK_X86_64 && !defined(QK_WITHOUT_AVX2) && \
    !(defined(__GNUC__) && !defined(__clang__) && __GNUC__ < 10)
#define QK_BUILT_AVX2 QK_SET_AVX2
#else
#define QK_BUILT_AVX2 0U
#endif

// A compiler that knows an extension has a header for it.
#if defined(_MSC_VER) && !defined(__clang__)
#define QK_COMPILER_HAS_AVX_VNNI (_MSC_VER >= 1930)
#define QK_COMPILER_HAS_AMX (_MSC_VER >= 1930)
#else
#if __has_include(<avxvnniintrin.h>)
#define QK_COMPILER_HAS_AVX_VNNI 1
#else
#define QK_COMPILER_HAS_AVX_VNNI 0
#endif
// Older GCCs pass a tile's stride as a long, which on Windows cannot index an address.
#if defined(_WIN32) && !defined(__clang__) && __GNUC__ < 15
#define QK_COMPILER_HAS_AMX 0
#elif __has_include(<amxintrin.h>) || __has_include(<amxint8intrin.h>)
#define QK_COMPILER_HAS_AMX 1
#else
#define QK_COMPILER_HAS_AMX 0
#endif
#endif

#if QK_BUILT_AVX2 && QK_COMPILER_HAS_AVX_VNNI && !defined(QK_WITHOUT_AVX_VNNI)
#define QK_BUILT_AVX_VNNI QK_SET_AVX_VNNI
#else
#define QK_BUILT_AVX_VNNI 0U
#endif

#if QK_BUILT_AVX2 && !defined(QK_WITHOUT_AVX512)
#define QK_BUILT_AVX512 QK_SET_AVX512
#else
#define QK_BUILT_AVX512 0U
#endif

#if QK_BUILT_AVX512 && (QK_COMPILER_HAS_AVX_VNNI || __has_include(<avx512vnniintrin.h>)) && \
    !defined(QK_WITHOUT_AVX512_VNNI)
#define QK_BUILT_AVX512_VNNI QK_SET_AVX512_VNNI
#else
#define QK_BUILT_AVX512_VNNI 0U
#endif

#if QK_BUILT_AVX512_VNNI && QK_COMPILER_HAS_AMX && !defined(QK_WITHOUT_AMX)
#define QK_BUILT_AMX QK_SET_AMX
#else
#define QK_BUILT_AMX 0U
#endif

// These use GNU assembly.
#if defined(__AARCH64EL__) && defined(__ARM_NEON) && !defined(QK_WITHOUT_NEON)
#define QK_BUILT_NEON QK_SET_NEON
#else
#define QK_BUILT_NEON 0U
#endif

#if QK_BUILT_NEON && !defined(QK_WITHOUT_NEON_DOT)
#define QK_BUILT_NEON_DOT QK_SET_NEON_DOT
#else
#define QK_BUILT_NEON_DOT 0U
#endif

#if QK_BUILT_NEON_DOT && !defined(QK_WITHOUT_NEON_I8MM)
#define QK_BUILT_NEON_I8MM QK_SET_NEON_I8MM
#else
#define QK_BUILT_NEON_I8MM 0U
#endif

// An engine refuses a whole module if it lacks one instruction, so only -msimd128 can choose this.
#if defined(__wasm_simd128__) && !defined(QK_WITHOUT_WASM_SIMD128)
#define QK_BUILT_WASM_SIMD128 QK_SET_WASM_SIMD128
#else
#define QK_BUILT_WASM_SIMD128 0U
#endif

// The portable set is plain C++ where xsimd has no 128-bit batches. So it is on 32-bit Arm, whose
// NEON flushes subnormal floats, and in WebAssembly, where xsimd assumes SIMD128.
#if !defined(__wasm__) &&                                                          \
    (QK_X86_64 || defined(__SSE2__) || (defined(_M_IX86_FP) && _M_IX86_FP >= 2) || \
     defined(_M_ARM64) || (defined(__AARCH64EL__) && defined(__ARM_NEON)) ||       \
     (defined(__VSX__) && defined(__LITTLE_ENDIAN__)))
#define QK_PORTABLE_USES_XSIMD 1
#else
#define QK_PORTABLE_USES_XSIMD 0
#endif

#define QK_BUILT_SETS                                                                             \
  (QK_SET_PORTABLE | QK_BUILT_AVX2 | QK_BUILT_AVX_VNNI | QK_BUILT_AVX512 | QK_BUILT_AVX512_VNNI | \
   QK_BUILT_AMX | QK_BUILT_NEON | QK_BUILT_NEON_DOT | QK_BUILT_NEON_I8MM | QK_BUILT_WASM_SIMD128)
