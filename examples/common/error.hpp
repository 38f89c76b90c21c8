// Errors are exceptions that gather context on their way out: "model.onnx: node 'x': cause".
#pragma once

#include <cstdint>
#include <cstdio>
#include <exception>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "qk/isa.hpp"

namespace common {

struct Error : std::exception {
  explicit Error(std::string cause) : message(std::move(cause)) {}
  [[nodiscard]] const char* what() const noexcept override { return message.c_str(); }
  std::string message;
};

inline void append(std::string& list, const std::string& item) {
  list += list.empty() ? item : ", " + item;
}

inline std::string text(std::string words) { return words; }
inline std::string text(double number) {
  char digits[32];
  std::snprintf(digits, sizeof digits, "%g", number);
  return digits;
}
inline std::string text(const std::vector<std::int64_t>& shape) {
  std::string list;
  for (const std::int64_t length : shape) append(list, std::to_string(length));
  return "[" + list + "]";
}
template <class T, class = std::enable_if_t<std::is_integral_v<T>>>
std::string text(T number) {
  return std::to_string(number);
}

template <class... Parts>
std::string join(const Parts&... parts) {
  std::string result;
  ((result += text(parts)), ...);
  return result;
}

template <class... Parts>
[[noreturn]] void fail(const Parts&... parts) {
  throw Error(join(parts...));
}

template <class... Parts>
void require(bool condition, const Parts&... parts) {
  if (!condition) fail(parts...);
}

inline void check(const qk::Status& status) { require(status.ok(), status.message()); }

template <class T>
T checked(qk::Result<T> result) {
  check(result.status());
  return *std::move(result);
}

// Runs `function`, and puts `context` before the message of any error.
template <class Function>
auto within(const std::string& context, const Function& function) {
  try {
    return function();
  } catch (Error& error) {
    error.message = context + ": " + error.message;
    throw;
  }
}

}  // namespace common
