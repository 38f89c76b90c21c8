// The benchmarks. Each reports counters named CONTENDER.QUANTITY, and a label of CONTENDER=SETUP
// pairs. A round of the race is one iteration.
#pragma once

#include <benchmark/benchmark.h>

#include <string>
#include <vector>

#include "contender.hpp"

namespace bench {

// qk beside the peers, the ceiling, the layer's neighbour and, if asked, its own portable path.
void measure_layer(benchmark::State& state, const Workload& layer, const std::vector<Peer>& peers,
                   bool with_portable);
// qk on one thread and on two.
void measure_threads(benchmark::State& state, const Workload& layer);
// qk on larger batches and images. `layer` is from a network that takes 224 x 224 pixels.
void measure_scaling(benchmark::State& state, const Workload& layer);
// How many of 64 workers a call would keep busy.
void measure_workers(benchmark::State& state, const Workload& layer);
// The peers' wrong outputs on a real model's layer, whose data is in `path`.
void measure_real_layer(benchmark::State& state, const Workload& layer, const std::string& path,
                        const std::vector<Peer>& peers);

}  // namespace bench
