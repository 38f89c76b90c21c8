// Errors are exceptions that gather context on their way out: "model.onnx: node 'x': cause".
#pragma once

#include <stdexcept>

#include "base/types.hpp"

namespace runner {

struct Error : std::exception {
  explicit Error(std::string cause) : message(std::move(cause)) {}
  [[nodiscard]] const char* what() const noexcept override { return message.c_str(); }
  std::string message;
};

inline std::string text(std::string words) { return words; }
std::string text(double number);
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

inline void append(std::string& list, const std::string& item) {
  list += list.empty() ? item : ", " + item;
}

template <class... Parts>
[[noreturn]] void fail(const Parts&... parts) {
  throw Error(join(parts...));
}

template <class... Parts>
void require(bool condition, const Parts&... parts) {
  if (!condition) fail(parts...);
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

}  // namespace runner
