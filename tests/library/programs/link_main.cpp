// Files built with different flags are linked into one program. Each must run wherever its own
// flags allow, whatever the others' are, and must take the others' packed weights.
#include <cstdio>
#include <vector>

#include "link_operators.hpp"
#include "qk/isa.hpp"

namespace {

bool runs_avx512_file() {
  return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
         __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl") &&
         __builtin_cpu_supports("avx512cd");
}

int fail(const char* what) {
  std::fprintf(stderr, "%s\n", what);
  return 1;
}

}  // namespace

qk::ThreadPool& link_test::shared_pool() {
  static qk::ThreadPool pool(2);
  return pool;
}

bool link_test::is_shared(const qk::ThreadPool& pool) { return &pool == &shared_pool(); }

int main() {
  using link_test::Operators;
  std::vector<const Operators*> files{&link_test::baseline, &link_test::sse42};
  if (runs_avx512_file()) files.push_back(&link_test::avx512);

  const std::uint64_t expected = link_test::baseline.run_all(link_test::baseline.pack());
  if (expected == 0) return fail("an operator failed");
  for (const qk::Isa isa : qk::all_isas) {
    if (!qk::isa_available(isa)) continue;
    if (!qk::set_max_isa(isa).ok()) return fail("the cap was refused");
    for (const Operators* packer : files) {
      if (packer->active_isa() != isa) return fail("the files do not share the cap");
      for (const Operators* runner : files) {
        if (runner->run_all(packer->pack()) != expected) return fail("the files' results differ");
      }
    }
  }
  return 0;
}
