// Detection, on made-up CPUs. The bit positions are from Intel's manual.
#include <cstdint>
#include <cstdlib>
#include <iterator>
#include <string>

#include "support/each_isa.hpp"

namespace qk::test {
namespace {

using detail::ArmFeatures;
using detail::X86Features;

template <class Features>
std::string names_for(const Features& cpu) {
  std::string names;
  for (const Isa isa : all_isas) {
    if ((detail::isas_of(cpu) & detail::bit_of(isa)) == 0) continue;
    names += (names.empty() ? "" : " ") + std::string(isa_name(isa));
  }
  return names;
}

constexpr X86Features everything{~0U, ~0U, ~0U, ~0U, ~0U, ~0U, 1, 0x80040, 16, 0x4010};

std::string names_without(std::uint32_t X86Features::*field, unsigned bit) {
  X86Features cpu = everything;
  cpu.*field &= ~(1U << bit);
  return names_for(cpu);
}

TEST(Detection, EachX86FeatureCounts) {
  EXPECT_EQ(names_for(everything), "portable avx2 avx_vnni avx512 avx512_vnni amx");
  EXPECT_EQ(names_for(X86Features{}), "portable");
  for (const unsigned fma_osxsave_avx_f16c : {12, 27, 28, 29})
    EXPECT_EQ(names_without(&X86Features::leaf1_ecx, fma_osxsave_avx_f16c), "portable");
  EXPECT_EQ(names_without(&X86Features::leaf7_ebx, 5), "portable");
  EXPECT_EQ(names_without(&X86Features::leaf7_1_eax, 4), "portable avx2 avx512 avx512_vnni amx");
  for (const unsigned f_dq_bw_vl : {16, 17, 30, 31})
    EXPECT_EQ(names_without(&X86Features::leaf7_ebx, f_dq_bw_vl), "portable avx2 avx_vnni");
  EXPECT_EQ(names_without(&X86Features::leaf7_ecx, 11), "portable avx2 avx_vnni avx512");
  for (const unsigned tile_int8 : {24, 25}) {
    EXPECT_EQ(names_without(&X86Features::leaf7_edx, tile_int8),
              "portable avx2 avx_vnni avx512 avx512_vnni");
  }
}

TEST(Detection, NeedsTheSystemToSaveTheRegisters) {
  const auto saved = &X86Features::saved_registers;
  for (const unsigned bit : {1, 2}) EXPECT_EQ(names_without(saved, bit), "portable");
  for (const unsigned bit : {5, 6, 7})
    EXPECT_EQ(names_without(saved, bit), "portable avx2 avx_vnni");
  for (const unsigned bit : {17, 18})
    EXPECT_EQ(names_without(saved, bit), "portable avx2 avx_vnni avx512 avx512_vnni");
}

TEST(Detection, MacosIsAskedAboutAvx512) {
  X86Features unused_so_far = everything;
  unused_so_far.saved_registers = 0x7;
  const auto on_macos = [](const X86Features& cpu, bool reported, const char* release) {
    return (detail::isas_of(detail::on_macos(cpu, reported, release)) &
            detail::bit_of(Isa::avx512)) != 0;
  };
  for (const char* release : {"21.3.0", "21.10.1", "22.0.0", "100"}) {
    EXPECT_TRUE(on_macos(unused_so_far, true, release)) << release;
    EXPECT_FALSE(on_macos(everything, false, release)) << release;
  }
  for (const char* release : {"21.2.0", "20.6.0", "21", "9.8.0", ""})
    EXPECT_FALSE(on_macos(everything, true, release)) << release;
  unused_so_far.leaf7_ebx = 1U << 5U;
  EXPECT_FALSE(on_macos(unused_so_far, true, "22.0.0"));
}

TEST(Detection, AmxNeedsAPaletteThatSuits) {
  const auto has_amx = [](std::uint32_t X86Features::*field, std::uint32_t value) {
    X86Features cpu = everything;
    cpu.*field = value;
    return (detail::isas_of(cpu) & detail::bit_of(Isa::amx)) != 0;
  };
  EXPECT_TRUE(has_amx(&X86Features::leaf1d_eax, 2));
  EXPECT_FALSE(has_amx(&X86Features::leaf1d_eax, 0));
  EXPECT_FALSE(has_amx(&X86Features::leaf1d_1_ebx, 0x70040));
  EXPECT_FALSE(has_amx(&X86Features::leaf1d_1_ebx, 0x80020));
  EXPECT_FALSE(has_amx(&X86Features::leaf1d_1_ecx, 15));
  EXPECT_FALSE(has_amx(&X86Features::leaf1e_ebx, 0x400F));
  EXPECT_FALSE(has_amx(&X86Features::leaf1e_ebx, 0x2010));
}

TEST(Detection, TheTableIsConsistent) {
  const unsigned bits[] = {QK_SET_PORTABLE,    QK_SET_AVX2,        QK_SET_AVX_VNNI, QK_SET_AVX512,
                           QK_SET_AVX512_VNNI, QK_SET_AMX,         QK_SET_NEON,     QK_SET_NEON_DOT,
                           QK_SET_NEON_I8MM,   QK_SET_WASM_SIMD128};
  static_assert(std::size(bits) == detail::isa_count);
  for (const Isa isa : all_isas) {
    EXPECT_EQ(detail::bit_of(isa), bits[static_cast<int>(isa)]);
    const Isa parent = detail::row_of(isa).parent;
    EXPECT_TRUE(detail::is_within(parent, isa)) << isa_name(isa);
    EXPECT_EQ(detail::is_within(isa, parent), isa == Isa::portable) << isa_name(isa);
  }
  EXPECT_EQ(detail::base_of(Isa::amx), Isa::avx2);
  EXPECT_EQ(detail::base_of(Isa::neon_i8mm), Isa::neon);
  EXPECT_FALSE(detail::builds_on(Isa::avx512_vnni, Isa::avx_vnni));
  EXPECT_FALSE(detail::builds_on(Isa::neon, Isa::avx2));
}

TEST(Detection, ArmExtensionsBuildOnEachOther) {
  EXPECT_EQ(names_for(ArmFeatures{false, false}), "portable neon");
  EXPECT_EQ(names_for(ArmFeatures{true, false}), "portable neon neon_dot");
  EXPECT_EQ(names_for(ArmFeatures{true, true}), "portable neon neon_dot neon_i8mm");
  EXPECT_EQ(names_for(ArmFeatures{false, true}), "portable neon");
}

TEST(Detection, AsksForAmxOnlyToUseIt) {
  int requests = 0;
  const auto best = [&](const X86Features& cpu, Isa cap, bool granted) {
    return detail::best_isa(detail::capped_isas(detail::isas_of(cpu), cap), [&] {
      ++requests;
      return granted;
    });
  };
  X86Features no_tiles = everything;
  no_tiles.leaf7_edx = 0;
  EXPECT_EQ(best(everything, Isa::avx512_vnni, true), Isa::avx512_vnni);
  EXPECT_EQ(best(everything, Isa::neon_i8mm, true), Isa::portable);
  EXPECT_EQ(best(no_tiles, Isa::amx, true), Isa::avx512_vnni);
  EXPECT_EQ(requests, 0);
  EXPECT_EQ(best(everything, Isa::amx, true), Isa::amx);
  EXPECT_EQ(best(everything, Isa::amx, false), Isa::avx512_vnni);
  EXPECT_EQ(requests, 2);
}

TEST(Detection, ACapThatTheCpuLacksGivesTheNextBest) {
  X86Features cpu = everything;
  cpu.leaf7_1_eax = 0;
  EXPECT_EQ(detail::best_isa(detail::capped_isas(detail::isas_of(cpu), Isa::avx_vnni),
                             [] { return true; }),
            Isa::avx2);
}

// The runs on emulated CPUs say which path they expect.
TEST(Detection, PicksThePathOfAKnownCpu) {
  const char* expected = std::getenv("QK_TEST_EXPECTED_ISA");
  if (expected == nullptr) GTEST_SKIP() << "the CPU is not known in advance";
  EXPECT_STREQ(isa_name(active_isa()), expected);
}

}  // namespace
}  // namespace qk::test
