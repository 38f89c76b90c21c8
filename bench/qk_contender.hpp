// qk as a contender.
#pragma once

#include "contender.hpp"
#include "qk/core/context.hpp"

namespace bench {

Contender qk_contender(const Problem& problem, const qk::ParallelFor& parallel = {});
Contender qk_on_two_threads(const Problem& problem);
Contender qk_on_portable_path(const Problem& problem);
const char* qk_isa_name();

}  // namespace bench
