/// @file
/// Compiles every kernel, for a program whose other files define `QK_SEPARATE_KERNELS`. Include it
/// in exactly one file, before any other header of qk.
#pragma once

#ifdef QK_COMPILES_KERNELS
#error "Include <qk/define_kernels.hpp> before any other header of qk."
#endif
#define QK_DEFINES_KERNELS

#include "qk/cpu/detect.hpp"
#include "qk/separate/all_kernels.hpp"
