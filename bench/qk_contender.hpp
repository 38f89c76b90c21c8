// qk as a contender. Only qk_contender.cpp sees the kernels, so tuning them rebuilds one file.
#pragma once

#include "contender.hpp"

namespace bench {

enum class QkMode { one_thread, two_threads, portable };

Contender qk_contender(const Problem& problem, QkMode mode = QkMode::one_thread);
const char* qk_isa_name();

}  // namespace bench
