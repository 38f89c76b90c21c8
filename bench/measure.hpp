// The benchmarks. Each reports counters named CONTENDER.QUANTITY, and a label of CONTENDER=SETUP
// pairs. A round of the race is one iteration.
#pragma once

#include <benchmark/benchmark.h>

#include <vector>

#include "contender.hpp"

namespace bench {

// qk beside the peers, the ceiling and, if asked, its own portable path.
void measure_layer(benchmark::State& state, const Workload& layer, const std::vector<Peer>& peers,
                   bool with_portable);
// qk on one thread and on two.
void measure_threads(benchmark::State& state, const Workload& layer);
// qk on larger batches and images. `layer` is from a network that takes 224 x 224 pixels.
void measure_scaling(benchmark::State& state, const Workload& layer);

}  // namespace bench
