// Memory that faults on a stray access.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "qk/core/context.hpp"

namespace qk::test {

// Which end of a buffer touches an unmapped page.
enum class Edge { end, start };

// Its bytes are garbage when it is made, and again once it is gone.
class Buffer {
 public:
  Buffer() = default;
  // `gap` bytes lie between the buffer and its edge, to misalign it.
  Buffer(std::size_t size, Edge edge, std::size_t gap = 0);

  [[nodiscard]] std::uint8_t* data() const { return data_; }
  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] Edge edge() const { return edge_; }
  [[nodiscard]] Memory memory() const { return {data_, size_}; }

  // Whether the rest of the buffer's pages, which cannot be unmapped, is as it was made.
  [[nodiscard]] bool margins_intact() const;
  void set_writable(bool writable) const;

 private:
  struct Pages;
  struct Release {
    void operator()(Pages* pages) const;
  };

  std::unique_ptr<Pages, Release> pages_;
  std::uint8_t* data_ = nullptr;
  std::size_t size_ = 0;
  Edge edge_ = Edge::end;
};

}  // namespace qk::test
