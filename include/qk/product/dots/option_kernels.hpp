// Endings for the options of a stage, as finishing.hpp describes them. They pay where they hide
// behind the multiplies, so only the set that holds two tiles has them. The stage points to them,
// and a file that makes no stage with options does not compile them.
#pragma once

#include "qk/output/fusion.hpp"
#include "qk/product/dots/dot_kernels.hpp"
#include "qk/simd/rescale.hpp"

#define QK_KERNEL_FILE "qk/product/dots/option_kernels.inl"
#define QK_KERNEL_SETS QK_SET_AVX512_VNNI
#define QK_KERNEL_TYPE OptionKernels
#define QK_KERNEL_TABLE option_kernels
#define QK_KERNEL_FINDER option_kernels_for
#include "qk/simd/each_isa.inl"

namespace qk::detail {
inline namespace QK_BUILD {

// Tiles add a residual in ort rounding and of usual scales, if no table comes before it.
inline void take_option_kernels(Isa isa, Stage& stage) {
  const Fusion& fusion = *stage.fusion;
  stage.option_kernels = option_kernels_for(isa);
  if (stage.option_kernels != nullptr && fusion.add != nullptr && fusion.add_factors.moderate &&
      fusion.lookup == nullptr)
    stage.residual_tiles = stage.option_kernels->overlapped_residual[fusion.residual_first ? 1 : 0];
}

}  // namespace QK_BUILD
}  // namespace qk::detail
