// What xsimd takes from Microsoft's header. Clang's own disagrees with MinGW's C library.
#pragma once

#include <immintrin.h>

extern "C" void __cpuidex(int[4], int, int);
#undef _xgetbv
extern "C" unsigned long long _xgetbv(unsigned);
