// Which algorithm typical layers get, so that a silent fallback to a slower one fails.
#include <algorithm>
#include <cmath>
#include <string>

#include "support/each_isa.hpp"
#include "support/random_layer.hpp"

namespace qk::test {
namespace {

QK_SUITE_ON_EACH_ISA(Choice);

// With weights as a per-channel quantizer writes them, and the layer's own size as the hint.
std::string chosen_for(const Geometry& geometry, bool hinted = true, bool compact = false) {
  Trial trial(1);
  // Channels take their values from one drawn sequence, each from a later start.
  Values drawn(geometry.depth() + geometry.output_channels);
  std::generate(drawn.begin(), drawn.end(),
                [&] { return std::clamp(std::round(trial.normal() * 35.0), -127.0, 127.0); });
  std::vector<std::int8_t> codes(drawn.begin(), drawn.end());
  Layer layer{geometry, Array(), Array(s8, {geometry.output_channels * geometry.depth()})};
  for (std::size_t channel = 0; channel < geometry.output_channels; ++channel)
    std::copy_n(&codes[channel], geometry.depth(),
                layer.weights.buffer().data() + channel * geometry.depth());
  layer.callers_memory = false;
  layer.pack_options.compact = compact;
  if (hinted) {
    layer.pack_options.typical_input = geometry.input;
    layer.pack_options.typical_rows = geometry.batch;
  }
  return Prepared(layer).weights().algorithm();
}

// The name for sets with dot products, for those whose byte multiply saturates, or for the rest.
std::string by_set(const char* dots, const char* saturating, const char* portable) {
  if (!has_algorithm(Algorithm::words)) return dots;
  return has_algorithm(Algorithm::chains) ? saturating : portable;
}

TEST_P(Choice, DenseLayersFollowTheirRows) {
  const char* few = has_algorithm(Algorithm::few_rows) ? "few_rows" : "widening";
  EXPECT_EQ(chosen_for(dense(1, 768, 768)), by_set("dots", "widening", "widening"));
  EXPECT_EQ(chosen_for(dense(4, 768, 768)), by_set("dots", few, "widening"));
  EXPECT_EQ(chosen_for(dense(6, 768, 768)), by_set("dots", "widening", "widening"));
  EXPECT_EQ(chosen_for(dense(8, 768, 768)), by_set("dots", "chains", "widening"));
  EXPECT_EQ(chosen_for(dense(12, 768, 768)), by_set("dots", "widening", "widening"));
  EXPECT_EQ(chosen_for(dense(128, 768, 768)), by_set("dots", "chains", "widening"));
  EXPECT_EQ(chosen_for(dense(50, 128, 128)), by_set("dots", "chains", "words"));
  EXPECT_EQ(chosen_for(dense(128, 768, 768), false),
            by_set("dots", "chains_and_panels", "widening"));
}

TEST_P(Choice, PointwiseAndStridedConvolutionsAreProducts) {
  EXPECT_EQ(chosen_for(conv({56, 56}, 64, 256, square(1))), by_set("dots", "chains", "words"));
  EXPECT_EQ(chosen_for(conv({28, 28}, 40, 240, square(1))), by_set("dots", "chains", "words"));
  EXPECT_EQ(chosen_for(conv({56, 56}, 24, 144, square(1))), by_set("dots", "chains", "words"));
  EXPECT_EQ(chosen_for(conv({112, 112}, 16, 96, square(1))), by_set("dots", "chains", "words"));
  EXPECT_EQ(chosen_for(conv({112, 112}, 32, 8, square(1))), by_set("dots", "words", "words"));
  EXPECT_EQ(chosen_for(conv({112, 112}, 12, 96, square(1))), by_set("dots", "words", "words"));
  EXPECT_EQ(chosen_for(conv({224, 224}, 3, 64, square(7, 2))), by_set("dots", "chains", "words"));
  EXPECT_EQ(chosen_for(conv({56, 56}, 64, 64, square(3, 2))), by_set("dots", "chains", "words"));
}

TEST_P(Choice, ThreeByThreeFollowsTheImage) {
  // These multiply bytes at least four times as fast as words, which is all that Winograd saves.
  const Isa isa = active_isa();
  const bool bytes_win = isa == Isa::amx || isa == Isa::neon_dot || isa == Isa::neon_i8mm;
  const std::string large = bytes_win ? "dots" : "winograd4";
  EXPECT_EQ(chosen_for(conv({56, 56}, 64, 64, square(3))), large);
  EXPECT_EQ(chosen_for(conv({28, 28}, 128, 128, square(3))), large);
  EXPECT_EQ(chosen_for(conv({14, 14}, 256, 256, square(3))), large);
  if (isa == Isa::avx512_vnni || bytes_win) {
    EXPECT_EQ(chosen_for(conv({7, 7}, 512, 512, square(3))), isa == Isa::amx ? "dots" : "taps");
  } else if (isa == Isa::avx2) {
    EXPECT_EQ(chosen_for(conv({7, 7}, 512, 512, square(3))), "winograd2");
  }
}

TEST_P(Choice, DotProductsTakeAThreeByThreeOfFewInputs) {
  if (active_isa() != Isa::avx512_vnni) GTEST_SKIP() << "The costs were measured on AVX-512 VNNI.";
  EXPECT_EQ(chosen_for(conv({56, 56}, 16, 32, square(3))), "dots");
  EXPECT_EQ(chosen_for(conv({24, 24}, 28, 42, square(3))), "dots");
  EXPECT_EQ(chosen_for(conv({7, 7}, 48, 96, square(3))), "dots");
  EXPECT_EQ(chosen_for(conv({28, 28}, 112, 112, square(3), 4)), "dots");
  EXPECT_EQ(chosen_for(conv({28, 28}, 32, 64, square(3))), "winograd4");
}

TEST_P(Choice, CompactWeightsStayBytes) {
  for (const Geometry& geometry : {dense(128, 128, 128), conv({56, 56}, 64, 64, square(3))})
    EXPECT_EQ(chosen_for(geometry, true, true), name_of(Algorithm::panels));
}

std::string ribbons(const std::string& kind) {
  return kind + (has_algorithm(Algorithm::depthwise_quads) ? "_quads" : "_pairs");
}

TEST_P(Choice, DepthwiseLayersAreRibbons) {
  for (const Geometry& geometry :
       {conv({112, 112}, 32, 32, square(3), 32), conv({56, 56}, 144, 144, square(3, 2), 144),
        conv({56, 56}, 8, 8, square(3), 8), conv({56, 56}, 72, 72, square(3), 72),
        conv({14, 14}, 384, 384, square(7), 384), conv({28, 28}, 16, 128, square(3), 16),
        conv({33, 33}, 96, 96, {{3, 3}, {1, 1}, {2, 2}}, 96),
        conv({1, 2000}, 64, 64, {{1, 31}}, 64),
        transposed({56, 56}, 64, 64, {{4, 4}, {2, 2}}, 64)}) {
    EXPECT_EQ(chosen_for(geometry), ribbons("depthwise")) << geometry.output_channels;
  }
}

TEST_P(Choice, NarrowGroupsAreRibbonsWhereShufflesAreFast) {
  const bool fast = active_isa() != Isa::portable;
  const char* in_threes =
      has_algorithm(Algorithm::quads_in_threes) ? "quads_in_threes" : "pairs_in_threes";
  EXPECT_EQ(chosen_for(conv({28, 28}, 96, 96, square(3, 2), 32)), fast ? in_threes : "words");
  EXPECT_EQ(chosen_for(conv({56, 56}, 128, 128, square(3), 32)),
            fast ? ribbons("grouped") : "winograd4");
  // With pairs in 16 bytes, groups of 8 cost about the same as products.
  if (!has_algorithm(Algorithm::chains) && !has_algorithm(Algorithm::grouped_quads)) return;
  EXPECT_EQ(chosen_for(conv({56, 56}, 256, 256, square(3, 2), 32)), ribbons("grouped"));
}

TEST_P(Choice, GroupsFollowTheirWidth) {
  EXPECT_EQ(chosen_for(conv({28, 28}, 256, 256, square(3), 32)),
            has_algorithm(Algorithm::grouped_quads) ? "grouped_quads" : "winograd4");
  EXPECT_EQ(chosen_for(conv({28, 28}, 128, 64, square(3, 2), 2)),
            by_set("dots", "chains", "words"));
}

// Ribbons would shuffle whole registers for a few bytes of each pixel, or into many planes.
TEST_P(Choice, StemsHeadsAndWideGroupsAreProducts) {
  for (const Geometry& geometry :
       {conv({96, 96}, 1, 8, square(3, 2)), conv({224, 224}, 3, 16, square(3, 2)),
        conv({56, 56}, 32, 4, square(1)), conv({28, 28}, 64, 4, square(3, 2)),
        conv({28, 28}, 384, 384, square(3, 2), 16), conv({14, 14}, 1024, 1024, square(3, 2), 32)}) {
    const std::string name = chosen_for(geometry);
    EXPECT_TRUE(name == "words" || name == "chains" || name == name_of(Algorithm::panels))
        << name << " for " << geometry.input_channels << " inputs";
  }
}

}  // namespace
}  // namespace qk::test
