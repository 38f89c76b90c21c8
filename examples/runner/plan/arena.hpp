// Hands out offsets in one block of memory, reusing what was given back.
#pragma once

#include <map>
#include <set>

#include "base/types.hpp"

namespace runner {

class Arena {
 public:
  static constexpr Index alignment = 64;

  Index take(Index bytes);
  void give_back(Index offset, Index bytes);
  [[nodiscard]] Index size() const { return size_; }

 private:
  void add_gap(Index offset, Index bytes);
  Index remove_gap(Index offset);  // Returns its size.

  std::map<Index, Index> gaps_;                // Offset to size.
  std::set<std::pair<Index, Index>> by_size_;  // Size and offset.
  Index size_ = 0;
};

}  // namespace runner
