// One file's worth of qk. link_operators.cpp is compiled once for each of these, with its flags.
#pragma once

#include <cstdint>

#include "qk/thread_pool.hpp"
#include "qk/weights.hpp"

namespace link_test {

struct Operators {
  qk::Isa (*active_isa)();
  // Of a 3x3 convolution. Empty if packing fails.
  qk::PackedWeights (*pack)();
  // Runs that convolution and every other operator. A hash of all outputs, or 0 if a call fails.
  std::uint64_t (*run_all)(const qk::PackedWeights& weights);
};

// Defined in link_main.cpp. The others could not link to these if their pool were another type.
qk::ThreadPool& shared_pool();
bool is_shared(const qk::ThreadPool& pool);

extern const Operators baseline;
extern const Operators sse42;
extern const Operators avx512;

}  // namespace link_test
