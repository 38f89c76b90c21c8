// How calls report errors.
#pragma once

#include <cstddef>

#include "qk/core/config.hpp"

namespace qk {

enum class StatusCode {
  ok,
  invalid_argument,  // The call is wrong.
  unsupported,       // The call makes sense, but is beyond one of qk's limits.
  out_of_memory,
};

namespace detail {

// A Status before its message is put together, cheap enough to return from every check.
struct [[nodiscard]] Fault {
  StatusCode code;
  const char* argument;
  const char* reason;

  QK_INLINE explicit operator bool() const { return code != StatusCode::ok; }
};

QK_INLINE Fault invalid(const char* argument, const char* reason) {
  return {StatusCode::invalid_argument, argument, reason};
}

QK_INLINE Fault unsupported(const char* argument, const char* reason) {
  return {StatusCode::unsupported, argument, reason};
}

#define QK_TRY(check)                                                  \
  do {                                                                 \
    if (const ::qk::detail::Fault qk_fault = (check)) return qk_fault; \
  } while (false)

}  // namespace detail

// Success, or why a call failed. A call that fails has written nothing to its outputs.
class [[nodiscard]] Status {
 public:
  // Only the message's own bytes are ever written or copied, which matters to a call of 100 ns.
  QK_INLINE Status() { message_[0] = '\0'; }
  QK_INLINE Status(const detail::Fault& fault) : code_(fault.code) {
    message_[0] = '\0';
    if (fault) append(append(append(0, fault.argument), ": "), fault.reason);
  }
  QK_INLINE Status(const Status& other) noexcept : code_(other.code_) { append(0, other.message_); }
  QK_INLINE Status& operator=(const Status& other) noexcept {
    code_ = other.code_;
    if (this != &other) append(0, other.message_);
    return *this;
  }

  [[nodiscard]] QK_INLINE bool ok() const { return code_ == StatusCode::ok; }
  [[nodiscard]] QK_INLINE StatusCode code() const { return code_; }
  // "argument: what is wrong with it", or empty. Lives as long as this Status.
  [[nodiscard]] QK_INLINE const char* message() const { return message_; }

 private:
  QK_INLINE std::size_t append(std::size_t length, const char* text) {
    while (*text != '\0' && length + 1 < sizeof message_) message_[length++] = *text++;
    message_[length] = '\0';
    return length;
  }

  StatusCode code_ = StatusCode::ok;
  char message_[124];
};

// A value, or the Status that says why there is none. The value of a failed Result is empty: using
// it in a call is an error, not undefined behaviour.
template <class T>
class [[nodiscard]] Result {
 public:
  QK_INLINE Result(T value) : value_(static_cast<T&&>(value)) {}
  QK_INLINE Result(const detail::Fault& fault) : status_(fault), value_{} {}
  QK_INLINE Result(const Result&) = default;
  QK_INLINE Result(Result&&) noexcept = default;
  QK_INLINE Result& operator=(const Result&) = default;
  QK_INLINE Result& operator=(Result&&) noexcept = default;
  QK_INLINE ~Result() = default;

  [[nodiscard]] QK_INLINE bool ok() const { return status_.ok(); }
  QK_INLINE const Status& status() const { return status_; }
  QK_INLINE T& operator*() & { return value_; }
  QK_INLINE const T& operator*() const& { return value_; }
  QK_INLINE T&& operator*() && { return static_cast<T&&>(value_); }
  QK_INLINE T* operator->() { return &value_; }
  QK_INLINE const T* operator->() const { return &value_; }

 private:
  Status status_;
  T value_;
};

}  // namespace qk
