// Arranges two channels' weights into chains whose 16-bit sums cannot overflow.
//
// A 16-bit lane receives two weights of each of a chain's slices, times inputs from 0 to 255. If
// the positive ones among those four weights sum to at most 128, and the negative ones likewise,
// the lane stays within 255 * 128 = 32,640 at every step, whatever the inputs. A sum may be taken
// in any order, so each slice is free to pair with any other that keeps this bound. A slice that
// breaks it alone appears twice, with half of its weights each time.
//
// A shallow layer has heavy weights, and few slices to match. So it keeps each slice in all three
// forms that pair its four depths differently, and a chain takes whichever fit.
#pragma once

#include <cstdint>
#include <cstring>

#include "qk/product/chains/chain_kernels.hpp"

namespace qk::detail {
inline namespace QK_RELEASE {

// Slices in one block of depth. They fit the first-level cache, with room for the chains.
inline constexpr size_t most_slices = 192;

}  // namespace QK_RELEASE

inline namespace QK_BUILD {

class ChainScheduler {
 public:
  // The forms of a slice lie `form_bytes` apart.
  ChainScheduler(size_t forms, size_t form_bytes) : forms_(forms), form_bytes_(form_bytes) {}

  // Schedules `depth` weights of each channel, at most 4 * most_slices / forms. `second` may be
  // null. Returns the number of chains.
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
    if (links_ == 0) add_link(0, 0);
    rematch();
    return matched_ + waiting_count_;
  }

  void write(Chain* chains) const {
    for (size_t i = 0; i < matched_ + waiting_count_; ++i) {
      const bool alone = i >= matched_;
      std::uint16_t first = alone ? waiting_[i - matched_] : matches_[i][0];
      std::uint16_t second = alone ? first : matches_[i][1];
      if (!alone) find_fitting_forms(first, second);
      const Link& a = link_[first];
      const Link b = alone ? Link{0, 0, a.offset, true} : link_[second];
      std::memcpy(chains[i].weights[0], &a.weights, 8);
      std::memcpy(chains[i].weights[1], &b.weights, 8);
      chains[i].offsets[0] = a.offset;
      chains[i].offsets[1] = b.offset;
    }
  }

 private:
  // One slice's part in a chain. A byte of `load` is the positive or negative sum of one lane.
  // The forms that keep the bound follow each other, and the first stands for them all.
  struct Link {
    std::uint64_t weights;
    std::uint64_t load;
    std::uint16_t offset;
    bool is_last_form;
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

  // As slice_forms has it: the second depth changes places with the one `form` after it.
  QK_INLINE static std::uint64_t in_form(std::uint64_t weights, size_t form) {
    const std::uint64_t change = (weights ^ weights >> 8 * form) & 0x0000FF000000FF00U;
    return weights ^ change ^ change << 8 * form;
  }

  // If there are any, it moves a and b to them.
  bool find_fitting_forms(std::uint16_t& a, std::uint16_t& b) const {
    for (std::uint16_t i = a;; ++i) {
      for (std::uint16_t j = b;; ++j) {
        if (fit(link_[i].load, link_[j].load)) {
          a = i;
          b = j;
          return true;
        }
        if (link_[j].is_last_form) break;
      }
      if (link_[i].is_last_form) return false;
    }
  }

  QK_INLINE bool can_share(std::uint16_t a, std::uint16_t b) const {
    return forms_ == 1 ? fit(link_[a].load, link_[b].load) : find_fitting_forms(a, b);
  }

  QK_INLINE void add_slice(const std::int8_t (&weights)[8], std::uint16_t offset) {
    std::uint64_t all = 0;
    std::memcpy(&all, weights, 8);
    if (all == 0 || add_link(all, offset)) return;
    for (int part = 0; part < 2; ++part) {
      std::int8_t halves[8];  // At most 64 each, so two are within the bound.
      for (size_t i = 0; i < 8; ++i) {
        halves[i] =
            static_cast<std::int8_t>(part == 0 ? weights[i] / 2 : weights[i] - weights[i] / 2);
      }
      std::memcpy(&all, halves, 8);
      add_link(all, offset);
    }
  }

  // False if every form is beyond the bound.
  QK_INLINE bool add_link(std::uint64_t weights, std::uint16_t offset) {
    const auto index = static_cast<std::uint16_t>(links_);
    for (size_t form = 0; form < forms_; ++form) {
      Link link{in_form(weights, form), 0, static_cast<std::uint16_t>(offset + form * form_bytes_),
                false};
      if (measure(link.weights, link.load)) link_[links_++] = link;
    }
    if (links_ == index) return false;
    link_[links_ - 1].is_last_form = true;
    // Links that have waited longest are the heaviest, so they get the first chance.
    constexpr size_t most_tries = 24;
    for (size_t i = greater(waiting_count_, most_tries) - most_tries; i < waiting_count_; ++i) {
      if (!can_share(index, waiting_[i])) continue;
      match(matched_++, waiting_[i], index);
      for (--waiting_count_; i < waiting_count_; ++i) waiting_[i] = waiting_[i + 1];
      return true;
    }
    waiting_[waiting_count_++] = index;
    return true;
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
      if (!can_share(a, first) || !can_share(b, second)) continue;
      match(i / 2, a, first);
      match(matched_++, b, second);
      return true;
    }
    return false;
  }

  size_t forms_;
  size_t form_bytes_;
  Link link_[2 * most_slices];
  std::uint16_t waiting_[2 * most_slices];
  std::uint16_t matches_[most_slices][2];
  size_t links_ = 0;
  size_t waiting_count_ = 0;
  size_t matched_ = 0;
};

}  // namespace QK_BUILD
}  // namespace qk::detail
