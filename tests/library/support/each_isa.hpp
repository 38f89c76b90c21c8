// Runs a suite once for each instruction set that this CPU has.
#pragma once

#include <gtest/gtest.h>

#include <ostream>
#include <vector>

#include "qk/isa.hpp"

namespace qk {

// GoogleTest's hook, which names the tests.
inline void PrintTo(Isa isa, std::ostream* out) { *out << isa_name(isa); }

namespace test {

inline std::vector<Isa> available_isas() {
  std::vector<Isa> available;
  for (const Isa isa : all_isas) {
    if (isa_available(isa)) available.push_back(isa);
  }
  return available;
}

class OnEachIsa : public testing::TestWithParam<Isa> {
 protected:
  void SetUp() override {
    ASSERT_TRUE(set_max_isa(GetParam()).ok());
    ASSERT_EQ(active_isa(), GetParam());
  }
  void TearDown() override { ASSERT_TRUE(set_max_isa(before_).ok()); }

 private:
  Isa before_ = active_isa();
};

}  // namespace test
}  // namespace qk

// NOLINTBEGIN(bugprone-macro-parentheses): the argument names a class.
#define QK_SUITE_ON_EACH_ISA(Suite)                                                  \
  class Suite : public ::qk::test::OnEachIsa {};                                     \
  INSTANTIATE_TEST_SUITE_P(, Suite, testing::ValuesIn(::qk::test::available_isas()), \
                           testing::PrintToStringParamName())
// NOLINTEND(bugprone-macro-parentheses)
