// Exponentials and the functions made of them, on registers. Every rounding is fixed, so each gives
// the same bits on every instruction set. reference/float_math.hpp is their scalar twin.
//
// Infinities give each function's limit, and a NaN gives a NaN. Which NaN depends on the CPU, so a
// kernel passes what it stores through same_nan.
#pragma once

#include "qk/simd/common.hpp"

#define QK_KERNEL_FILE "qk/simd/float_math.inl"
#define QK_KERNEL_SETS QK_FULL_SETS
#include "qk/simd/each_isa.inl"
