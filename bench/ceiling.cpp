#include "ceiling.hpp"

#include <benchmark/benchmark.h>
#include <sys/mman.h>

#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <new>

namespace bench {

#if defined(__x86_64__) && defined(__GNUC__)
namespace {

// In assembly, so that no compiler can hoist the products or spill the sums. Twelve independent
// sums hide the latency, and the registers' values do not affect the time. Braces hold an
// instruction's operands in the two syntaxes, {AT&T|Intel}.
#define QK_BENCH_OPERANDS(r, to, a, b) \
  " {%%" r b ", %%" r a ", %%" r to "|" r to ", " r a ", " r b "}\n"
#define QK_BENCH_WORDS(r)                                                                  \
  "vpmaddwd" QK_BENCH_OPERANDS(r, "12", "13", "14") "vpaddd" QK_BENCH_OPERANDS(r, "\\sum", \
                                                                               "\\sum", "12")
#define QK_BENCH_BYTES(r) "vpdpbusd" QK_BENCH_OPERANDS(r, "\\sum", "13", "14")
#define QK_BENCH_FLOATS(r) "vfmadd231ps" QK_BENCH_OPERANDS(r, "\\sum", "13", "14")
#define QK_BENCH_LOOP(name, multiply_adds, step)                                                \
  void name() {                                                                                 \
    for (int pass = 0; pass < static_cast<int>(ceiling_multiply_adds) / (48 * (multiply_adds)); \
         ++pass) {                                                                              \
      asm volatile(".rept 4\n.irp sum,0,1,2,3,4,5,6,7,8,9,10,11\n" step ".endr\n.endr"          \
                   :                                                                            \
                   :                                                                            \
                   : "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8",    \
                     "xmm9", "xmm10", "xmm11", "xmm12");                                        \
    }                                                                                           \
    asm volatile("vzeroupper");                                                                 \
  }

QK_BENCH_LOOP(words_256, 16, QK_BENCH_WORDS("ymm"))
QK_BENCH_LOOP(words_512, 32, QK_BENCH_WORDS("zmm"))
QK_BENCH_LOOP(bytes_256, 32, "%{vex%} " QK_BENCH_BYTES("ymm"))
QK_BENCH_LOOP(bytes_512, 64, QK_BENCH_BYTES("zmm"))
QK_BENCH_LOOP(floats_256, 8, QK_BENCH_FLOATS("ymm"))
QK_BENCH_LOOP(floats_512, 16, QK_BENCH_FLOATS("zmm"))

// Stray subnormal values in the registers could slow a float loop.
Timer timer_from_zeros(void (*loop)()) {
  return timer_of([loop] {
    asm volatile("vzeroall" ::
                     : "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8",
                       "xmm9", "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15");
    loop();
  });
}

}  // namespace

Contender ceiling_of(const std::string& isa) {
  if (isa == "avx2") return {"`vpmaddwd` + `vpaddd`", timer_of(words_256)};
  if (isa == "avx512") return {"`vpmaddwd` + `vpaddd`", timer_of(words_512)};
  if (isa == "avx_vnni") return {"`vpdpbusd`", timer_of(bytes_256)};
  if (isa == "avx512_vnni" || isa == "amx") return {"`vpdpbusd`", timer_of(bytes_512)};
  return {};
}

Contender float_ceiling_of(const std::string& isa) {
  if (isa == "portable") return {};
  const bool narrow = isa == "avx2" || isa == "avx_vnni";
  return {"`vfmadd231ps`", timer_from_zeros(narrow ? floats_256 : floats_512)};
}
#else
Contender float_ceiling_of(const std::string& /*isa*/) { return {}; }
Contender ceiling_of(const std::string& /*isa*/) { return {}; }
#endif

Contender plain_read(const Problem& problem) {
  constexpr std::size_t huge_page = std::size_t{2} << 20U;
  constexpr std::size_t cache_line = 64;
  const std::size_t size = problem.weights.size();
  const std::size_t total = (problem.copies * size / huge_page + 1) * huge_page;
  const std::shared_ptr<void> memory(std::aligned_alloc(huge_page, total), std::free);
  if (!memory) throw std::bad_alloc();
#ifdef MADV_HUGEPAGE
  madvise(memory.get(), total, MADV_HUGEPAGE);
#endif
  std::memset(memory.get(), 1, total);
  // One load fetches a whole line, so the width of the loads does not limit the rate.
  return {"", timer_of([memory, size, turn = Turn(problem.copies)] {
            const std::uint8_t* copy =
                static_cast<std::uint8_t*>(memory.get()) + turn.next() * size;
            unsigned sum = 0;
            for (std::size_t at = 0; at < size; at += cache_line) sum += copy[at];
            benchmark::DoNotOptimize(sum);
          })};
}

}  // namespace bench
