// A tensor's storage, equally favourable to every library.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace bench {

// Aligned to a cache line, with a spare line at the end because XNNPACK reads past its inputs.
class Bytes {
 public:
  explicit Bytes(std::size_t size = 0) : lines_(size / sizeof(Line) + 2), size_(size) {}

  template <class T = std::uint8_t>
  [[nodiscard]] T* data() {
    return reinterpret_cast<T*>(lines_.data());
  }
  template <class T = std::uint8_t>
  [[nodiscard]] const T* data() const {
    return reinterpret_cast<const T*>(lines_.data());
  }
  [[nodiscard]] std::size_t size() const { return size_; }

 private:
  struct alignas(64) Line {
    std::uint8_t bytes[64];
  };
  std::vector<Line> lines_;
  std::size_t size_;
};

// Turns uint8 codes into the int8 codes 128 lower, and back.
inline Bytes flip_sign(Bytes codes) {
  for (std::size_t i = 0; i < codes.size(); ++i) codes.data()[i] ^= 0x80U;
  return codes;
}

}  // namespace bench
