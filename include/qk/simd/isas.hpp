// What each_isa.inl needs.
#pragma once

#include "qk/cpu/built_isas.hpp"
#include "qk/cpu/isa_list.hpp"

#define QK_COMPILES(set) (QK_COMPILES_KERNELS && ((QK_KERNEL_SETS)&QK_BUILT_SETS & (set)))

#define QK_BEGIN_SET(name)    \
  namespace qk::detail {      \
  inline namespace QK_BUILD { \
  namespace name {
#define QK_END_SET \
  }                \
  }                \
  }
