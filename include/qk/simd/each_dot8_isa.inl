// Like each_isa.inl, for the instruction sets whose byte multiply sums pairs into 16 bits.

#if QK_X86_64
namespace qk::detail {
inline namespace QK_BUILD {

QK_BEGIN_AVX2
namespace avx2 {
#include QK_KERNEL_FILE
}
QK_END_AVX2

}  // namespace QK_BUILD
}  // namespace qk::detail
#endif

#undef QK_KERNEL_FILE
