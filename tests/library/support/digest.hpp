// A hash of outputs, each of which must also match the reference.
#pragma once

#include <cstdint>

#include "support/array.hpp"

namespace qk::test {

class OutputHash {
 public:
  // FNV-1a.
  void add(const char* name, const testing::AssertionResult& matches, const Array& y) {
    EXPECT_TRUE(matches) << name;
    const std::uint8_t* bytes = y.buffer().data();
    for (const std::uint8_t* end = bytes + y.buffer().size(); bytes != end; ++bytes)
      hash_ = (hash_ ^ *bytes) * 0x100000001B3;
  }

  [[nodiscard]] std::uint64_t hash() const { return hash_; }

 private:
  std::uint64_t hash_ = 0xCBF29CE484222325;
};

}  // namespace qk::test
