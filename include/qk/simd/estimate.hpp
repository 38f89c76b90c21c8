// Rounding by a cheap estimate, for kernels whose exact steps are slow.
//
// An estimate counts units of 2^-16, and errs by less than some margin. The kernel adds half a step
// and that margin, so the upper 16 bits are the nearest integer, and the lower 16 show a near tie:
//
//   value     k + 0.5 - margin      k + 0.5      k + 0.5 + margin                k + 1.5 - margin
//   ---------------|-------------------|-------------------|------------------------------|-----
//   lower bits     0                 margin            2 * margin                       65536
//                  |<------- take the exact steps -------->|<------- k + 1 is right ----->|
//
// Data seldom falls there, unless the scales are simple fractions of each other.
#pragma once

#include "qk/simd/common.hpp"

#define QK_KERNEL_FILE "qk/simd/estimate.inl"
#define QK_KERNEL_SETS QK_FULL_SETS
#include "qk/simd/each_isa.inl"
