// Compiles the file named by QK_KERNEL_FILE once per instruction set, in that set's namespace.
// Such a file includes only others of its kind and has no lambdas, which some compilers leave
// outside the region.

namespace qk::detail {
inline namespace QK_BUILD {

namespace portable {
#include QK_KERNEL_FILE
}

#if QK_X86_64
QK_BEGIN_AVX2
namespace avx2 {
#include QK_KERNEL_FILE
}
QK_END_AVX2
#endif

}  // namespace QK_BUILD
}  // namespace qk::detail

#undef QK_KERNEL_FILE
