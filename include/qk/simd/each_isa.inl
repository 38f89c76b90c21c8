// Compiles one body of kernels for several instruction sets. Define these, and include this file:
//
//   QK_KERNEL_FILE    "qk/elementwise/add_kernels.inl"
//   QK_KERNEL_SETS    QK_FULL_SETS       the sets to compile it for, each in its own namespace
//
// Such a body includes only others of its kind and has no lambdas, which some compilers leave
// outside the set's region. If it ends in a table of function pointers, also define:
//
//   QK_KERNEL_TYPE    AddKernels         the table's type
//   QK_KERNEL_TABLE   add_kernels        its name in the body
//   QK_KERNEL_FINDER  add_kernels_for    a function for this file to define
//
// add_kernels_for(isa) returns the table of `isa`, or else of the nearest set that `isa` builds on,
// or else null.

#if defined(QK_KERNEL_TABLE) != defined(QK_KERNEL_FINDER)
#error "QK_KERNEL_TABLE needs a QK_KERNEL_FINDER, such as add_kernels_for."
#endif

#if QK_COMPILES(QK_SET_PORTABLE)
#include "qk/simd/portable.hpp"
QK_BEGIN_SET(portable)
#include QK_KERNEL_FILE
QK_END_SET
#endif

#if QK_COMPILES(QK_SET_AVX2)
#include "qk/simd/avx2.hpp"
QK_BEGIN_AVX2
QK_BEGIN_SET(avx2)
#include QK_KERNEL_FILE
QK_END_SET
QK_END_TARGET
#endif

#if QK_COMPILES(QK_SET_AVX_VNNI)
#include "qk/simd/avx_vnni.hpp"
QK_BEGIN_AVX_VNNI
QK_BEGIN_SET(avx_vnni)
#include QK_KERNEL_FILE
QK_END_SET
QK_END_TARGET
#endif

#if QK_COMPILES(QK_SET_AVX512)
#include "qk/simd/avx512.hpp"
QK_BEGIN_AVX512
QK_BEGIN_SET(avx512)
#include QK_KERNEL_FILE
QK_END_SET
QK_END_TARGET
#endif

#if QK_COMPILES(QK_SET_AVX512_VNNI)
#include "qk/simd/avx512_vnni.hpp"
QK_BEGIN_AVX512_VNNI
QK_BEGIN_SET(avx512_vnni)
#include QK_KERNEL_FILE
QK_END_SET
QK_END_TARGET
#endif

#if QK_COMPILES(QK_SET_AMX)
#include "qk/simd/amx.hpp"
QK_BEGIN_AMX
QK_BEGIN_SET(amx)
#include QK_KERNEL_FILE
QK_END_SET
QK_END_TARGET
#endif

#if QK_COMPILES(QK_SET_NEON)
#include "qk/simd/neon.hpp"
QK_BEGIN_SET(neon)
#include QK_KERNEL_FILE
QK_END_SET
#endif

#if QK_COMPILES(QK_SET_NEON_DOT)
#include "qk/simd/neon_dot.hpp"
QK_BEGIN_SET(neon_dot)
#include QK_KERNEL_FILE
QK_END_SET
#endif

#if QK_COMPILES(QK_SET_NEON_I8MM)
#include "qk/simd/neon_i8mm.hpp"
QK_BEGIN_SET(neon_i8mm)
#include QK_KERNEL_FILE
QK_END_SET
#endif

#if QK_COMPILES(QK_SET_WASM_SIMD128)
#include "qk/simd/wasm_simd128.hpp"
QK_BEGIN_SET(wasm_simd128)
#include QK_KERNEL_FILE
QK_END_SET
#endif

#ifdef QK_KERNEL_TABLE
QK_BEGIN_SEPARABLE
QK_SEPARABLE const QK_KERNEL_TYPE* QK_KERNEL_FINDER([[maybe_unused]] Isa isa)
#if QK_COMPILES_KERNELS
{
  constexpr NearestSets sets((QK_KERNEL_SETS)&QK_BUILT_SETS);
  [[maybe_unused]] const Isa nearest = sets.of(isa);
#if QK_COMPILES(QK_SET_PORTABLE)
  if (nearest == Isa::portable) return &portable::QK_KERNEL_TABLE;
#endif
#if QK_COMPILES(QK_SET_AVX2)
  if (nearest == Isa::avx2) return &avx2::QK_KERNEL_TABLE;
#endif
#if QK_COMPILES(QK_SET_AVX_VNNI)
  if (nearest == Isa::avx_vnni) return &avx_vnni::QK_KERNEL_TABLE;
#endif
#if QK_COMPILES(QK_SET_AVX512)
  if (nearest == Isa::avx512) return &avx512::QK_KERNEL_TABLE;
#endif
#if QK_COMPILES(QK_SET_AVX512_VNNI)
  if (nearest == Isa::avx512_vnni) return &avx512_vnni::QK_KERNEL_TABLE;
#endif
#if QK_COMPILES(QK_SET_AMX)
  if (nearest == Isa::amx) return &amx::QK_KERNEL_TABLE;
#endif
#if QK_COMPILES(QK_SET_NEON)
  if (nearest == Isa::neon) return &neon::QK_KERNEL_TABLE;
#endif
#if QK_COMPILES(QK_SET_NEON_DOT)
  if (nearest == Isa::neon_dot) return &neon_dot::QK_KERNEL_TABLE;
#endif
#if QK_COMPILES(QK_SET_NEON_I8MM)
  if (nearest == Isa::neon_i8mm) return &neon_i8mm::QK_KERNEL_TABLE;
#endif
#if QK_COMPILES(QK_SET_WASM_SIMD128)
  if (nearest == Isa::wasm_simd128) return &wasm_simd128::QK_KERNEL_TABLE;
#endif
  return nullptr;
}
#else
    ;
#endif
QK_END_SEPARABLE
#endif

#undef QK_KERNEL_FILE
#undef QK_KERNEL_SETS
#undef QK_KERNEL_TYPE
#undef QK_KERNEL_TABLE
#undef QK_KERNEL_FINDER
