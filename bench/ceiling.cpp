#include "ceiling.hpp"

namespace bench {

#if defined(__x86_64__) && defined(__GNUC__)
namespace {

// In assembly, so that no compiler can hoist the products or spill the sums. Eight independent
// sums hide the latency. The registers' values do not affect the time.
void multiply_add_in_registers() {
  constexpr int per_pass = 4 * 8 * 16;
  int passes = static_cast<int>(ceiling_multiply_adds) / per_pass;
  asm volatile(
      ".p2align 6\n"
      "1:\n"
      ".rept 4\n"
      ".irp sum,0,1,2,3,4,5,6,7\n"
      "vpmaddwd %%ymm8, %%ymm9, %%ymm10\n"
      "vpaddd %%ymm10, %%ymm\\sum, %%ymm\\sum\n"
      ".endr\n"
      ".endr\n"
      "dec %0\n"
      "jnz 1b\n"
      "vzeroupper"
      : "+r"(passes)
      :
      : "cc", "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm10");
}

}  // namespace

Timer ceiling_timer() {
  return __builtin_cpu_supports("avx2") ? timer_of(multiply_add_in_registers) : Timer{};
}
#else
Timer ceiling_timer() { return {}; }
#endif

}  // namespace bench
