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

// Every other set builds on one of these, and uses its kernels where it has none of its own.
#define QK_BASE_SETS (QK_SET_PORTABLE | QK_SET_AVX2 | QK_SET_NEON)

#if QK_X86_64 && !defined(QK_WITHOUT_AVX2)
#define QK_BUILT_AVX2 QK_SET_AVX2
#else
#define QK_BUILT_AVX2 0U
#endif

#define QK_BUILT_SETS (QK_SET_PORTABLE | QK_BUILT_AVX2)
