// Checks of a failed call's status.
#pragma once

#include <gtest/gtest.h>

#include <cfloat>
#include <cmath>
#include <cstdint>
#include <string>

#include "qk/core/status.hpp"
#include "support/array.hpp"

namespace qk::test {

// The message starts with the argument's name, and contains `detail`.
inline testing::AssertionResult refused(const Status& status, StatusCode code,
                                        const std::string& argument, const std::string& detail) {
  const std::string message = status.message();
  const bool named = message.rfind(argument + ": ", 0) == 0;
  if (status.code() == code && named && message.find(detail) != std::string::npos) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure()
         << "code " << static_cast<int>(status.code()) << " with \"" << message << '"';
}

inline testing::AssertionResult invalid(const Status& status, const std::string& argument,
                                        const std::string& detail = "") {
  return refused(status, StatusCode::invalid_argument, argument, detail);
}

inline testing::AssertionResult unsupported(const Status& status, const std::string& argument,
                                            const std::string& detail = "") {
  return refused(status, StatusCode::unsupported, argument, detail);
}

inline constexpr std::size_t huge = SIZE_MAX / 2;
inline constexpr float two_scales[] = {1.0F, 1.0F};
inline constexpr float bad_scales[] = {0.0F, -1.0F, NAN, INFINITY};
inline constexpr Activation bad_activations[] = {
    {1.0F, -1.0F}, {NAN, 1.0F}, {0.0F, NAN}, {FLT_MAX, FLT_MAX}, {-INFINITY, -INFINITY}};

// A Call is a valid call with public arguments, a run() and an Array `output`. With one change it
// must fail, and leave its output alone.
template <class Call, class Change>
testing::AssertionResult refuses(StatusCode code, const std::string& argument, Change change) {
  if (const Status status = Call().run(); !status.ok()) return succeeded(status) << " unchanged";
  Call call;
  change(call);
  const Array before = call.output.clone();
  const testing::AssertionResult result = refused(call.run(), code, argument, "");
  return result ? same_bytes(call.output, before) : result;
}

// The statements after the argument's name change `c`, a Call.
#define QK_EXPECT_REFUSED(code, Call, argument, ...) \
  EXPECT_TRUE(refuses<Call>(StatusCode::code, argument, [&](auto& c) { __VA_ARGS__; }))
#define QK_EXPECT_INVALID(...) QK_EXPECT_REFUSED(invalid_argument, __VA_ARGS__)
#define QK_EXPECT_UNSUPPORTED(...) QK_EXPECT_REFUSED(unsupported, __VA_ARGS__)

}  // namespace qk::test
