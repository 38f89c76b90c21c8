#include "support/algorithms.hpp"

namespace qk::test {
namespace {

bool multiplies_quads(Isa isa) {
  return isa == Isa::avx_vnni || isa == Isa::avx512_vnni || isa == Isa::amx ||
         isa == Isa::neon_dot || isa == Isa::neon_i8mm;
}

bool has_dots(Isa isa) { return multiplies_quads(isa) || isa == Isa::neon; }

}  // namespace

const char* name_of(Algorithm algorithm) {
  const char* const names[] = {nullptr,
                               has_dots(active_isa()) ? "dots" : "widening",
                               "words",
                               "few_rows",
                               "chains",
                               "chains_and_panels",
                               "taps",
                               "winograd2",
                               "winograd4",
                               "depthwise_pairs",
                               "depthwise_quads",
                               "grouped_pairs",
                               "grouped_quads",
                               "pairs_in_threes",
                               "quads_in_threes"};
  return names[static_cast<int>(algorithm)];
}

bool has_algorithm(Algorithm algorithm, Isa isa) {
  switch (algorithm) {
    case Algorithm::words:
      return !has_dots(isa);
    case Algorithm::taps:
      return has_dots(isa) && isa != Isa::amx;
    case Algorithm::few_rows:
      return isa == Isa::avx2;
    case Algorithm::chains:
    case Algorithm::chains_and_panels:
      return isa == Isa::avx2 || isa == Isa::avx512;
    case Algorithm::depthwise_quads:
    case Algorithm::grouped_quads:
    case Algorithm::quads_in_threes:
      return multiplies_quads(isa);
    default:
      return true;
  }
}

Geometry geometry_for(Algorithm algorithm, Size2 input, std::size_t channels) {
  if (algorithm == Algorithm::pairs_in_threes || algorithm == Algorithm::quads_in_threes)
    return conv(input, channels, channels / 4 * 3, square(3), channels / 4);
  const bool depthwise =
      algorithm == Algorithm::depthwise_pairs || algorithm == Algorithm::depthwise_quads;
  const bool grouped =
      algorithm == Algorithm::grouped_pairs || algorithm == Algorithm::grouped_quads;
  const std::size_t groups = grouped ? channels / 8 : 1;
  return conv(input, channels, channels, square(3), depthwise ? channels : groups);
}

}  // namespace qk::test
