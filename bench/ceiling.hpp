// The most that the usual exact AVX2 kernel can do: vpmaddwd and vpaddd, all in registers.
#pragma once

#include "contender.hpp"

namespace bench {

inline constexpr double ceiling_multiply_adds = 1 << 20;

// Each call does ceiling_multiply_adds. Empty without AVX2.
Timer ceiling_timer();

}  // namespace bench
