// The one place that includes xsimd.
#pragma once

// windows.h defines these as macros, and xsimd has functions of those names.
#pragma push_macro("min")
#pragma push_macro("max")
#undef min
#undef max
#include <xsimd/xsimd.hpp>
#pragma pop_macro("max")
#pragma pop_macro("min")

// Debian 12 has release 8, which does not check that the operating system has enabled AVX.
#if XSIMD_VERSION_MAJOR < 14
#error "qk needs xsimd 14, and an older one comes first on the include path."
#endif
