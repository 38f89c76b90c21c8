// Arranges two channels' weights into chains whose 16-bit sums cannot overflow.
//
// A 16-bit lane receives two weights of each of a chain's slices, times inputs from 0 to 255. If
// the positive ones among those four weights sum to at most 128, and the negative ones likewise,
// the lane stays within 255 * 128 = 32,640 at every step, whatever the inputs. A sum may be taken
// in any order, so each slice is free to pair with any other that keeps this bound. A slice that
// breaks it alone appears twice, with half of its weights each time.
#pragma once

#include <cstdint>
#include <cstring>

#include "qk/product/chains/chain_kernels.hpp"

namespace qk::detail {

// Slices in one block of depth. They fit the first-level cache, with room for the chains.
inline constexpr size_t most_slices = 192;

inline namespace QK_BUILD {

class ChainScheduler {
 public:
  // Schedules `depth` weights of each channel, at most 4 * most_slices. `second` may be null.
  // Returns the number of chains.
  size_t schedule(const std::int8_t* first, const std::int8_t* second, size_t depth) {
    links_ = waiting_count_ = matched_ = 0;
    for (size_t at = 0; at < depth; at += 4) {
      std::int8_t weights[8] = {};
      if (depth - at >= 4 && second != nullptr) {
        std::memcpy(weights, first + at, 4);
        std::memcpy(weights + 4, second + at, 4);
      } else {
        std::memcpy(weights, first + at, lesser<size_t>(4, depth - at));
        if (second != nullptr) std::memcpy(weights + 4, second + at, lesser<size_t>(4, depth - at));
      }
      add_slice(weights, static_cast<std::uint16_t>(at / 4 * slice_bytes));
    }
    if (links_ == 0) add_link({0, 0, 0});
    rematch();
    return matched_ + waiting_count_;
  }

  void write(Chain* chains) const {
    for (size_t i = 0; i < matched_ + waiting_count_; ++i) {
      const bool alone = i >= matched_;
      const Link& a = link_[alone ? waiting_[i - matched_] : matches_[i][0]];
      const Link b = alone ? Link{0, 0, a.offset} : link_[matches_[i][1]];
      std::memcpy(chains[i].weights[0], &a.weights, 8);
      std::memcpy(chains[i].weights[1], &b.weights, 8);
      chains[i].offsets[0] = a.offset;
      chains[i].offsets[1] = b.offset;
    }
  }

 private:
  // One slice's part in a chain. A byte of `load` is the positive or negative sum of one lane.
  struct Link {
    std::uint64_t weights;
    std::uint64_t load;
    std::uint16_t offset;
  };

  static constexpr std::uint64_t each_byte = 0x0101010101010101U;
  static constexpr std::uint64_t each_lane = 0x0001000100010001U;

  // Whether no byte of a + b passes 128, that is, none of a + 127 + b carries.
  QK_INLINE static bool fit(std::uint64_t a, std::uint64_t b) {
    a += 127 * each_byte;
    return (((a & b) | ((a | b) & ~(a + b))) & 128 * each_byte) == 0;
  }

  // False if a lane is beyond the bound.
  QK_INLINE static bool measure(std::uint64_t weights, std::uint64_t& load) {
    const std::uint64_t signs = weights >> 7U & each_byte;
    const std::uint64_t positives = weights & ~(signs * 255);
    const std::uint64_t negatives = (~weights & signs * 255) + signs;
    const auto lane_sums = [](std::uint64_t bytes) {
      return (bytes & 255 * each_lane) + (bytes >> 8U & 255 * each_lane);
    };
    const std::uint64_t positive = lane_sums(positives);
    const std::uint64_t negative = lane_sums(negatives);
    load = positive | negative << 8U;
    return (((positive + 127 * each_lane) | (negative + 127 * each_lane)) & 256 * each_lane) == 0;
  }

  QK_INLINE void add_slice(const std::int8_t (&weights)[8], std::uint16_t offset) {
    Link link{0, 0, offset};
    std::memcpy(&link.weights, weights, 8);
    if (link.weights == 0) return;
    if (measure(link.weights, link.load)) return add_link(link);
    for (int part = 0; part < 2; ++part) {
      std::int8_t halves[8];  // At most 64 each, so two are within the bound.
      for (size_t i = 0; i < 8; ++i) {
        halves[i] =
            static_cast<std::int8_t>(part == 0 ? weights[i] / 2 : weights[i] - weights[i] / 2);
      }
      std::memcpy(&link.weights, halves, 8);
      measure(link.weights, link.load);
      add_link(link);
    }
  }

  // Links that have waited longest are the heaviest, so they get the first chance.
  QK_INLINE void add_link(const Link& link) {
    const auto index = static_cast<std::uint16_t>(links_);
    link_[links_++] = link;
    constexpr size_t most_tries = 24;
    for (size_t i = greater(waiting_count_, most_tries) - most_tries; i < waiting_count_; ++i) {
      if (!fit(link.load, link_[waiting_[i]].load)) continue;
      match(matched_++, waiting_[i], index);
      for (--waiting_count_; i < waiting_count_; ++i) waiting_[i] = waiting_[i + 1];
      return;
    }
    waiting_[waiting_count_++] = index;
  }

  QK_INLINE void match(size_t chain, std::uint16_t a, std::uint16_t b) {
    matches_[chain][0] = a;
    matches_[chain][1] = b;
  }

  // Two links left over can often each take one member of a finished chain.
  void rematch() {
    constexpr size_t most_failures = 6;
    size_t failures = 0;
    for (size_t a = waiting_count_; a-- > 1 && failures < most_failures;) {
      if (!share_a_chain(waiting_[a], waiting_[a - 1])) {
        ++failures;
        continue;
      }
      waiting_count_ -= 2;
      for (size_t i = --a; i < waiting_count_; ++i) waiting_[i] = waiting_[i + 2];
    }
  }

  bool share_a_chain(std::uint16_t a, std::uint16_t b) {
    for (size_t i = 0; i < 2 * matched_; ++i) {
      const std::uint16_t first = matches_[i / 2][i % 2];
      const std::uint16_t second = matches_[i / 2][1 - i % 2];
      if (!fit(link_[a].load, link_[first].load) || !fit(link_[b].load, link_[second].load))
        continue;
      match(i / 2, a, first);
      match(matched_++, b, second);
      return true;
    }
    return false;
  }

  Link link_[2 * most_slices];
  std::uint16_t waiting_[2 * most_slices];
  std::uint16_t matches_[most_slices][2];
  size_t links_ = 0;
  size_t waiting_count_ = 0;
  size_t matched_ = 0;
};

}  // namespace QK_BUILD
}  // namespace qk::detail
