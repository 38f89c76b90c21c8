// The usual case of float output, from sums in memory. The stage points to these kernels, so a file
// that makes only 8-bit stages does not compile them.
#pragma once

#include "qk/output/write_kernels.hpp"

#define QK_KERNEL_FILE "qk/output/float_writers.inl"
#define QK_KERNEL_SETS QK_FULL_SETS
#define QK_KERNEL_TYPE FloatWriter
#define QK_KERNEL_TABLE float_writer
#define QK_KERNEL_FINDER float_writer_for
#include "qk/simd/each_isa.inl"

#define QK_KERNEL_FILE "qk/output/transposed_floats.inl"
#define QK_KERNEL_SETS QK_SET_AVX2
#define QK_KERNEL_TYPE FloatWriter
#define QK_KERNEL_TABLE transposed_float_writer
#define QK_KERNEL_FINDER transposed_float_writer_for
#include "qk/simd/each_isa.inl"
