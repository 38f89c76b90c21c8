/// @file
/// How calls report errors.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "qk/core/config.hpp"

namespace qk {

/// The kind of a failure.
enum class StatusCode {
  ok,
  invalid_argument,  ///< The call is wrong.
  unsupported,       ///< The call makes sense, but is beyond one of qk's limits.
  out_of_memory,     ///< `malloc` failed.
};

namespace detail {
inline namespace QK_RELEASE {

// A Status before its message is put together, cheap enough to return from every check. Each % in
// `reason` stands for the next of `numbers`.
struct [[nodiscard]] Fault {
  static constexpr std::size_t most_numbers = 4;

  StatusCode code = StatusCode::ok;
  const char* argument = nullptr;
  const char* reason = nullptr;
  std::int64_t numbers[most_numbers] = {};

  QK_INLINE explicit operator bool() const { return code != StatusCode::ok; }
};

// As in invalid("workspace", "has % bytes, and the call needs %", given, needed).
template <class... Integers>
QK_INLINE Fault invalid(const char* argument, const char* reason, Integers... numbers) {
  return {StatusCode::invalid_argument, argument, reason, {static_cast<std::int64_t>(numbers)...}};
}

template <class... Integers>
QK_INLINE Fault unsupported(const char* argument, const char* reason, Integers... numbers) {
  return {StatusCode::unsupported, argument, reason, {static_cast<std::int64_t>(numbers)...}};
}

}  // namespace QK_RELEASE

inline namespace QK_BUILD {

// Writes "argument: reason" with its numbers, cut to fit `size` bytes with the final null.
QK_NOINLINE void write_message(const Fault& fault, char* message, std::size_t size) {
  std::size_t length = 0;
  std::size_t used = 0;
  const auto put = [&](char letter) {
    if (length + 1 < size) message[length++] = letter;
  };
  for (const char* text = fault.argument; *text != '\0'; ++text) put(*text);
  put(':');
  put(' ');
  for (const char* text = fault.reason; *text != '\0'; ++text) {
    if (*text != '%' || used == Fault::most_numbers) {
      put(*text);
      continue;
    }
    const std::int64_t number = fault.numbers[used++];
    if (number < 0) put('-');
    const auto bits = static_cast<std::uint64_t>(number);
    const std::uint64_t magnitude = number < 0 ? 0 - bits : bits;
    std::uint64_t place = 1;
    while (magnitude / place >= 10) place *= 10;
    for (; place != 0; place /= 10) put(static_cast<char>('0' + magnitude / place % 10));
  }
  message[length] = '\0';
}

}  // namespace QK_BUILD

#define QK_TRY(check)                                                                       \
  do {                                                                                      \
    if (const ::qk::detail::Fault qk_fault = (check); QK_RARELY(qk_fault)) return qk_fault; \
  } while (false)

}  // namespace detail

/// Success, or why a call failed. A call that fails has written nothing to its outputs.
/// @snippet basics.cpp Status
class [[nodiscard]] Status {
 public:
  // Only the message's own bytes are ever written or copied, which matters to a call of 100 ns.
  /// Success.
  QK_INLINE Status() { message_[0] = '\0'; }
  QK_INLINE Status(const detail::Fault& fault) : code_(fault.code) {
    message_[0] = '\0';
    if (fault) detail::write_message(fault, message_, sizeof message_);
  }
  QK_INLINE Status(const Status& other) noexcept : code_(other.code_) { copy_message(other); }
  QK_INLINE Status& operator=(const Status& other) noexcept {
    code_ = other.code_;
    if (this != &other) copy_message(other);
    return *this;
  }

  /// Whether the call succeeded.
  [[nodiscard]] QK_INLINE bool ok() const { return code_ == StatusCode::ok; }
  /// The kind of failure, or `ok`.
  [[nodiscard]] QK_INLINE StatusCode code() const { return code_; }
  /// The argument's name and what is wrong with it, or empty. Lives as long as this `Status`.
  [[nodiscard]] QK_INLINE const char* message() const QK_VIEWED { return message_; }

 private:
  QK_INLINE void copy_message(const Status& other) {
    std::size_t length = 0;
    for (; other.message_[length] != '\0'; ++length) message_[length] = other.message_[length];
    message_[length] = '\0';
  }

  StatusCode code_ = StatusCode::ok;
  char message_[124];
};

/// A value, or the `Status` that says why there is none. The value of a failed `Result` is empty:
/// using it in a call is an error, not undefined behaviour.
/// @snippet basics.cpp Result
template <class T>
class [[nodiscard]] Result {
 public:
  /// Success.
  QK_INLINE Result(T value) : value_(static_cast<T&&>(value)) {}
  QK_INLINE Result(const detail::Fault& fault) : status_(fault), value_{} {}
  /// Passes a failure on. An ok Status has no value to give, so it makes a failed Result too.
  template <class Failed, class = std::enable_if_t<std::is_same_v<Failed, Status>>>
  QK_INLINE Result(const Failed& status) : status_(status), value_{} {
    if (status.ok()) status_ = detail::invalid("status", "is ok, but a Result needs a value");
  }
  QK_INLINE Result(const Result&) = default;
  QK_INLINE Result(Result&&) noexcept = default;
  QK_INLINE Result& operator=(const Result&) = default;
  QK_INLINE Result& operator=(Result&&) noexcept = default;
  QK_INLINE ~Result() = default;

  /// Whether it has a value.
  [[nodiscard]] QK_INLINE bool ok() const { return status_.ok(); }
  /// Why it has none.
  QK_INLINE const Status& status() const QK_VIEWED { return status_; }
  /// The value.
  QK_INLINE T& operator*() & QK_VIEWED { return value_; }
  /// The value.
  QK_INLINE const T& operator*() const& QK_VIEWED { return value_; }
  /// The value, to move from.
  QK_INLINE T&& operator*() && QK_VIEWED { return static_cast<T&&>(value_); }
  /// The value's members.
  QK_INLINE T* operator->() QK_VIEWED { return &value_; }
  /// The value's members.
  QK_INLINE const T* operator->() const QK_VIEWED { return &value_; }

 private:
  Status status_;
  T value_;
};

}  // namespace qk
