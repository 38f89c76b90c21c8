// From here on, Clang has the macros that it has as clang-cl.
#pragma once

#include "standard_headers.hpp"

#if defined(__IMMINTRIN_H)
#error "The intrinsics came before _MSC_VER, so nothing would be hidden."
#endif

#undef __GNUC__
#define _MSC_VER 1930
#define __pragma(words)
