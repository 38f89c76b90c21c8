// The libraries that qk is compared with, each on one thread.
#pragma once

#include <string>

#include "contender.hpp"

namespace bench {

Peer onednn_peer();
Peer onednn_float_peer();  // Convolutions only.
Peer xnnpack_peer(bool capped_to_avx2);
// A runtime that serve.py drives in a child process, on the caller's core.
Peer python_peer(const std::string& python, const std::string& name);

}  // namespace bench
