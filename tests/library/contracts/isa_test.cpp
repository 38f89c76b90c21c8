#include <string>

#include "support/each_isa.hpp"
#include "support/random_layer.hpp"
#include "support/refusal.hpp"

namespace qk::test {
namespace {

QK_SUITE_ON_EACH_ISA(Cap);

TEST(IsaNames, ParseBackToTheirInstructionSet) {
  std::string names;
  for (const Isa isa : all_isas) {
    names += std::string(isa_name(isa)) + ' ';
    const Result<Isa> parsed = parse_isa(isa_name(isa));
    ASSERT_TRUE(succeeded(parsed.status()));
    EXPECT_EQ(*parsed, isa);
  }
  EXPECT_EQ(names,
            "portable avx2 avx_vnni avx512 avx512_vnni amx neon neon_dot neon_i8mm wasm_simd128 ");
}

TEST(IsaNames, OthersAreRefused) {
  for (const char* name : {"", "AVX2", "avx2 ", static_cast<const char*>(nullptr)}) {
    EXPECT_TRUE(invalid(parse_isa(name).status(), "name", "not one of portable, avx2, avx_vnni,"));
  }
}

TEST(IsaDetection, PortableIsAlwaysAvailable) { EXPECT_TRUE(isa_available(Isa::portable)); }

TEST_P(Cap, NeverPicksWhatIsAboveItOrUnavailable) {
  for (const Isa cap : all_isas) {
    ASSERT_TRUE(succeeded(set_max_isa(cap)));
    EXPECT_TRUE(detail::is_within(active_isa(), cap));
    EXPECT_TRUE(isa_available(active_isa()));
    EXPECT_TRUE(isa_available(GetParam()));
  }
}

TEST_P(Cap, LeavesPackedWeightsWithTheirKernels) {
  Trial trial(1);
  for (const Geometry& geometry :
       {dense(40, 50, 30), conv({9, 9}, 32, 32, square(3)), conv({9, 9}, 32, 32, square(3), 32)}) {
    ASSERT_TRUE(succeeded(set_max_isa(GetParam())));
    const Layer layer = random_layer(trial, geometry);
    const Prepared prepared(layer);
    EXPECT_EQ(prepared.weights().output_channels(), geometry.output_channels);
    for (const Isa later : available_isas()) {
      ASSERT_TRUE(succeeded(set_max_isa(later)));
      EXPECT_EQ(prepared.weights().isa(), GetParam());
      EXPECT_TRUE(agree(
          make_output(layer), [&](const Array& y) { return prepared.run(y); },
          [&](const Array& y) { run_reference(layer, y); }));
    }
  }
}

}  // namespace
}  // namespace qk::test
