// gemm.hpp's product of 16-bit operands where VNNI does it in one instruction. Only Winograd and
// qmatmul need it, because other layers multiply bytes on those sets.
#pragma once

#include "qk/product/words/word_kernels.hpp"

namespace qk::detail {

struct WordKernels {
  void (*multiply)(const PanelProduct&);
};

}  // namespace qk::detail

#define QK_KERNEL_FILE "qk/product/words/vnni_word_kernels.inl"
#define QK_KERNEL_SETS (QK_SET_AVX_VNNI | QK_SET_AVX512_VNNI)
#define QK_KERNEL_TYPE WordKernels
#define QK_KERNEL_TABLE word_kernels
#define QK_KERNEL_FINDER word_kernels_for
#include "qk/simd/each_isa.inl"

namespace qk::detail {
inline namespace QK_BUILD {

QK_INLINE void multiply_words(Isa isa, const PanelProduct& product) {
  const WordKernels* kernels = word_kernels_for(isa);
  (kernels != nullptr ? kernels->multiply : gemm_kernels_for(isa)->multiply_words)(product);
}

}  // namespace QK_BUILD
}  // namespace qk::detail
