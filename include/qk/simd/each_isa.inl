// Compiles QK_KERNEL_FILE once for each instruction set in QK_KERNEL_SETS, in that set's namespace.
// Such a file includes only others of its kind and has no lambdas, which some compilers leave
// outside the region.
//
// If the file defines a table QK_KERNEL_TABLE of type QK_KERNEL_TYPE, say add_kernels, this adds
// add_kernels_for(isa). It returns the table of `isa`, or else of the nearest set that `isa` builds
// on, or else null.

#if QK_COMPILES_KERNELS
namespace qk::detail {
inline namespace QK_BUILD {

#if QK_COMPILES(PORTABLE)
namespace portable {
#include QK_KERNEL_FILE
}
#endif

#if QK_COMPILES(AVX2)
QK_BEGIN_AVX2
namespace avx2 {
#include QK_KERNEL_FILE
}
QK_END_TARGET
#endif

#if QK_COMPILES(AVX_VNNI)
QK_BEGIN_AVX_VNNI
namespace avx_vnni {
#include QK_KERNEL_FILE
}
QK_END_TARGET
#endif

#if QK_COMPILES(AVX512)
QK_BEGIN_AVX512
namespace avx512 {
#include QK_KERNEL_FILE
}
QK_END_TARGET
#endif

#if QK_COMPILES(AVX512_VNNI)
QK_BEGIN_AVX512_VNNI
namespace avx512_vnni {
#include QK_KERNEL_FILE
}
QK_END_TARGET
#endif

#if QK_COMPILES(AMX)
QK_BEGIN_AMX
namespace amx {
#include QK_KERNEL_FILE
}
QK_END_TARGET
#endif

#if QK_COMPILES(NEON)
namespace neon {
#include QK_KERNEL_FILE
}
#endif

#if QK_COMPILES(NEON_DOT)
namespace neon_dot {
#include QK_KERNEL_FILE
}
#endif

#if QK_COMPILES(NEON_I8MM)
namespace neon_i8mm {
#include QK_KERNEL_FILE
}
#endif

}  // namespace QK_BUILD
}  // namespace qk::detail
#endif

#ifdef QK_KERNEL_TABLE
QK_BEGIN_SEPARABLE
QK_SEPARABLE const QK_KERNEL_TYPE* QK_FINDER_OF(QK_KERNEL_TABLE)([[maybe_unused]] Isa isa)
#if QK_COMPILES_KERNELS
{
#if QK_COMPILES(NEON_I8MM)
  if (builds_on(isa, Isa::neon_i8mm)) return &neon_i8mm::QK_KERNEL_TABLE;
#endif
#if QK_COMPILES(NEON_DOT)
  if (builds_on(isa, Isa::neon_dot)) return &neon_dot::QK_KERNEL_TABLE;
#endif
#if QK_COMPILES(NEON)
  if (builds_on(isa, Isa::neon)) return &neon::QK_KERNEL_TABLE;
#endif
#if QK_COMPILES(AMX)
  if (builds_on(isa, Isa::amx)) return &amx::QK_KERNEL_TABLE;
#endif
#if QK_COMPILES(AVX512_VNNI)
  if (builds_on(isa, Isa::avx512_vnni)) return &avx512_vnni::QK_KERNEL_TABLE;
#endif
#if QK_COMPILES(AVX512)
  if (builds_on(isa, Isa::avx512)) return &avx512::QK_KERNEL_TABLE;
#endif
#if QK_COMPILES(AVX_VNNI)
  if (builds_on(isa, Isa::avx_vnni)) return &avx_vnni::QK_KERNEL_TABLE;
#endif
#if QK_COMPILES(AVX2)
  if (builds_on(isa, Isa::avx2)) return &avx2::QK_KERNEL_TABLE;
#endif
#if QK_COMPILES(PORTABLE)
  return &portable::QK_KERNEL_TABLE;
#else
  return nullptr;
#endif
}
#else
    ;
#endif
QK_END_SEPARABLE
#endif

#undef QK_KERNEL_FILE
#undef QK_KERNEL_SETS
#undef QK_KERNEL_TABLE
#undef QK_KERNEL_TYPE
