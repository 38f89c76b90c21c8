// Keeps threads on their cores. Threads and processes started later inherit the core.
#pragma once

#include <cstddef>

#include "contender.hpp"

namespace bench {

// How many cores this process could use when it started. 0 where the system cannot pin threads.
std::size_t pinnable_cores();
// Moves the calling thread to one of those, if there is such a core.
void pin_to_core(std::size_t index);
// Runs the timer on the first two cores at once, and gives the slower one's time.
Timer on_two_cores(const Timer& timer);

}  // namespace bench
