// Errors are exceptions, whose text names the cause.
#pragma once

#include <sstream>
#include <stdexcept>
#include <string>
#include <utility>

#include "qk/block_dense.hpp"

namespace llama {

template <class... Parts>
[[noreturn]] void fail(const Parts&... parts) {
  std::ostringstream message;
  (message << ... << parts);
  throw std::runtime_error(message.str());
}

template <class... Parts>
void require(bool condition, const Parts&... parts) {
  if (!condition) fail(parts...);
}

inline void check(const qk::Status& status, const std::string& doing) {
  require(status.ok(), doing, ": ", status.message());
}

template <class T>
T value_of(qk::Result<T> result, const std::string& doing) {
  check(result.status(), doing);
  return *std::move(result);
}

}  // namespace llama
