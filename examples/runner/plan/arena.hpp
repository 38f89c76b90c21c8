// Hands out offsets in one block of memory, reusing what was given back.
#pragma once

#include <map>
#include <set>

#include "base/types.hpp"

namespace runner {

class Arena {
 public:
  static constexpr Index alignment = 64;

  Index take(Index bytes) {
    bytes = rounded(bytes);
    if (const auto best = by_size_.lower_bound({bytes, 0}); best != by_size_.end()) {
      const Index offset = best->second;
      add_gap(offset + bytes, remove_gap(offset) - bytes);
      return offset;
    }
    const auto last = gaps_.rbegin();
    if (last != gaps_.rend() && last->first + last->second == size_)
      size_ -= remove_gap(last->first);
    size_ += bytes;
    return size_ - bytes;
  }

  void give_back(Index offset, Index bytes) {
    bytes = rounded(bytes);
    if (gaps_.count(offset + bytes) != 0) bytes += remove_gap(offset + bytes);
    if (auto before = gaps_.lower_bound(offset); before != gaps_.begin()) {
      if (--before; before->first + before->second == offset) {
        offset = before->first;
        bytes += remove_gap(offset);
      }
    }
    add_gap(offset, bytes);
  }

  [[nodiscard]] Index size() const { return size_; }

 private:
  static Index rounded(Index bytes) {
    return (std::max<Index>(bytes, 1) + alignment - 1) / alignment * alignment;
  }

  void add_gap(Index offset, Index bytes) {
    if (bytes == 0) return;
    gaps_[offset] = bytes;
    by_size_.emplace(bytes, offset);
  }

  // Returns its size.
  Index remove_gap(Index offset) {
    const Index bytes = gaps_.at(offset);
    gaps_.erase(offset);
    by_size_.erase({bytes, offset});
    return bytes;
  }

  std::map<Index, Index> gaps_;                // Offset to size.
  std::set<std::pair<Index, Index>> by_size_;  // Size and offset.
  Index size_ = 0;
};

}  // namespace runner
