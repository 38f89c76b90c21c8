// Each QK_WITHOUT_ macro leaves out its set and those that build on it. An argument names the set
// that must be active.
#include <cstring>
#include <initializer_list>
#include <qk/isa.hpp>

int main(int argc, char** argv) {
  using qk::Isa;
  bool right = qk::isa_available(Isa::portable) && qk::isa_available(qk::active_isa());
  [[maybe_unused]] const auto lacks = [&](std::initializer_list<Isa> isas) {
    for (const Isa isa : isas) right = right && !qk::isa_available(isa);
  };
#ifdef QK_WITHOUT_AVX2
  lacks({Isa::avx2, Isa::avx_vnni, Isa::avx512, Isa::avx512_vnni, Isa::amx});
#endif
#ifdef QK_WITHOUT_AVX_VNNI
  lacks({Isa::avx_vnni});
#endif
#ifdef QK_WITHOUT_AVX512
  lacks({Isa::avx512, Isa::avx512_vnni, Isa::amx});
#endif
#ifdef QK_WITHOUT_AVX512_VNNI
  lacks({Isa::avx512_vnni, Isa::amx});
#endif
#ifdef QK_WITHOUT_AMX
  lacks({Isa::amx});
#endif
#ifdef QK_WITHOUT_NEON
  lacks({Isa::neon, Isa::neon_dot, Isa::neon_i8mm});
#endif
#ifdef QK_WITHOUT_NEON_DOT
  lacks({Isa::neon_dot, Isa::neon_i8mm});
#endif
#ifdef QK_WITHOUT_NEON_I8MM
  lacks({Isa::neon_i8mm});
#endif
  if (argc > 1) right = right && std::strcmp(qk::isa_name(qk::active_isa()), argv[1]) == 0;
  return right ? 0 : 1;
}
