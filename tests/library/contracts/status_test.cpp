// Status and Result, and the numbers in their messages.
#include <gtest/gtest.h>

#include <cstdint>
#include <memory>
#include <string>

#include "qk/core/status.hpp"

namespace qk::test {
namespace {

TEST(Statuses, GiveTheirNumbers) {
  EXPECT_STREQ(Status(detail::invalid("x", "has % of %", 0, std::size_t{1000})).message(),
               "x: has 0 of 1000");
  EXPECT_STREQ(Status(detail::unsupported("y", "% % % %", -1, 99, INT64_MIN, INT64_MAX)).message(),
               "y: -1 99 -9223372036854775808 9223372036854775807");
}

TEST(Statuses, CutALongMessage) {
  const std::string reason = std::string(118, 'a') + "%";
  EXPECT_EQ(Status(detail::invalid("x", reason.c_str(), 123456)).message(),
            "x: " + std::string(118, 'a') + "12");
}

TEST(Statuses, PassThroughAResult) {
  const Status failure = detail::unsupported("x", "has rank %", 9);
  const Result<std::unique_ptr<int>> result = failure;
  EXPECT_FALSE(result.ok());
  EXPECT_EQ(result.status().code(), StatusCode::unsupported);
  EXPECT_STREQ(result.status().message(), "x: has rank 9");
  EXPECT_EQ(*result, nullptr);
}

TEST(Statuses, ThatAreOkMakeNoValue) {
  const Result<int> result = Status();
  EXPECT_FALSE(result.ok());
  EXPECT_EQ(result.status().code(), StatusCode::invalid_argument);
}

}  // namespace
}  // namespace qk::test
