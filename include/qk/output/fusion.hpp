// A table and a residual add at the end of an output stage. They run on the kernels of qlookup and
// qadd, so the bytes are theirs, but on codes that are still in the first-level cache.
#pragma once

#include "qk/core/float_step.hpp"
#include "qk/elementwise/add_kernels.hpp"
#include "qk/elementwise/fixed_point_add_kernels.hpp"
#include "qk/elementwise/lookup_kernels.hpp"
#include "qk/output/write_kernels.hpp"

namespace qk::detail {
inline namespace QK_RELEASE {

struct FloatStepKernels;

struct Fusion {
  Byte table[256];
  const LookupKernels* lookup;  // Null without a table.
  const WriteKernels* writing;

  // With a residual, one of these two kernels is not null.
  const AddKernels* add;
  AddFactors add_factors;
  const FixedPointAddKernels* fixed_point_add;
  FixedPointAdd fixed_point_factors;
  bool residual_first;
  bool codes_signed;

  // For float output, in place of all the above. elementwise/float_step.hpp fills and uses them.
  const FloatStepKernels* float_kernels;
  FloatStep float_step;
};

}  // namespace QK_RELEASE

inline namespace QK_BUILD {

// `y` may be the codes or the residual.
inline void fuse_run(const Fusion& fusion, Byte* codes, const Byte* residual, bool residual_signed,
                     Byte* y, size_t count) {
  if (fusion.lookup != nullptr)
    fusion.lookup->look_up(fusion.table, codes, residual != nullptr ? codes : y, count);
  if (residual == nullptr) return;
  const AddOperands in = fusion.residual_first
                             ? AddOperands{residual, codes, residual_signed, fusion.codes_signed}
                             : AddOperands{codes, residual, fusion.codes_signed, residual_signed};
  if (fusion.add != nullptr) return fusion.add->add(fusion.add_factors, in, y, count);
  fusion.fixed_point_add->add(fusion.fixed_point_factors, in, y, count);
}

inline void fuse_rows(const Fusion& fusion, const FusedRows& part) {
  constexpr size_t long_row = 512;  // Worth a call of the kernels for itself.
  constexpr size_t gathered_bytes = 4096;
  const size_t width = part.width;
  const bool adds = part.residual != nullptr;
  const bool y_is_dense = part.y.stride == width;
  const bool residual_is_dense = !adds || part.residual_stride == width;
  const size_t at_once = y_is_dense && residual_is_dense ? part.rows
                         : width >= long_row             ? 1
                                                         : gathered_bytes / width;
  for (size_t row = 0; row < part.rows; row += at_once) {
    const size_t rows = lesser(at_once, part.rows - row);
    Byte* codes = part.codes + row * width;
    const Byte* residual = adds ? part.residual + row * part.residual_stride : nullptr;
    const Target y{part.y.data + row * part.y.stride, part.y.stride};
    alignas(cache_line) Byte gathered[gathered_bytes];
    if (rows > 1 && !residual_is_dense) {
      fusion.writing->copy_rows({gathered, width}, residual, part.residual_stride, rows, width);
      residual = gathered;
    }
    const bool scatters = rows > 1 && !y_is_dense;
    fuse_run(fusion, codes, residual, part.residual_signed, scatters ? codes : y.data,
             rows * width);
    if (scatters) fusion.writing->copy_rows(y, codes, width, rows, width);
  }
}

}  // namespace QK_BUILD
}  // namespace qk::detail
