// What the machine allows: multiply-adds on registers alone, and a plain read of memory.
#pragma once

#include <string>

#include "contender.hpp"

namespace bench {

inline constexpr double ceiling_multiply_adds = 3 << 20;

// The usual exact kernel's instructions on the path that qk names `isa`, and nothing else. Each
// call does ceiling_multiply_adds, and the setup names the instructions. Without a timer if this
// file has no loop for the path.
Contender ceiling_of(const std::string& isa);

// The same for float32 multiply-adds.
Contender float_ceiling_of(const std::string& isa);

// Each call reads the next of the problem's copies of its weights, from huge pages as qk does.
Contender plain_read(const Problem& problem);

}  // namespace bench
