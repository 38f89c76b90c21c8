// The output stage cuts a block's last columns into pieces, which overlap or run on into the next
// row. So every width meets every kind of stage, with and without gaps between the rows of y.
#include <cstddef>
#include <cstdint>

#include "support/each_isa.hpp"
#include "support/random_layer.hpp"

namespace qk::test {
namespace {

QK_SUITE_ON_EACH_ISA(Edges);

struct StageKind {
  Type y_type;
  unsigned features;
  Rounding rounding = Rounding::ort;
};

constexpr StageKind stage_kinds[] = {{u8, with_int32_bias},
                                     {s8, with_slope},
                                     {u8, with_float_bias | with_activation},
                                     {u8, with_int32_bias, Rounding::tflite},
                                     {f32, with_float_bias},
                                     {f32, with_dynamic_input | with_activation}};

// Zero points of the weights would keep the sums of chains from staying transposed.
Layer symmetric_layer(Trial& trial, const Geometry& geometry, Algorithm algorithm) {
  Layer layer = forced_layer(trial, geometry, algorithm);
  layer.weight_quantization.zero_points = {middle_code(layer.weights.type())};
  return layer;
}

void check_every_width(Algorithm algorithm, std::size_t widest) {
  for (std::size_t width = 1; width <= widest; ++width) {
    Trial trial(static_cast<std::uint32_t>(width));
    for (const StageKind& kind : stage_kinds) {
      for (const Strides strides : {Strides::packed, Strides::gaps}) {
        Layer layer = symmetric_layer(trial, dense(trial.size(32, 48), 4, width), algorithm);
        add_stage(trial, layer, kind.y_type, kind.features, Scales::ordinary);
        layer.rounding = kind.rounding;
        layer.y_strides = strides;
        ASSERT_TRUE(matches_reference(layer));
      }
    }
  }
}

TEST_P(Edges, SumsByRow) {
  check_every_width(has_algorithm(Algorithm::words) ? Algorithm::words : Algorithm::panels,
                    active_isa() == Isa::avx512 ? 64 : 33);
}

TEST_P(Edges, TransposedSums) {
  if (!has_algorithm(Algorithm::chains)) GTEST_SKIP() << "Only chains transpose their sums.";
  check_every_width(Algorithm::chains, 33);
}

}  // namespace
}  // namespace qk::test
