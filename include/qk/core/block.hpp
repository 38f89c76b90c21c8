// Aligned memory, either the caller's or our own.
#pragma once

#include <cstdint>
#include <cstdlib>

#include "qk/core/context.hpp"
#include "qk/core/sizes.hpp"
#include "qk/core/status.hpp"

namespace qk::detail {
inline namespace QK_RELEASE {

class Block {
 public:
  QK_INLINE Block() = default;
  QK_INLINE Block(Block&& other) noexcept : owned_(other.owned_), data_(other.data_) {
    other.owned_ = other.data_ = nullptr;
  }
  QK_INLINE Block& operator=(Block&& other) noexcept {
    if (this != &other) {
      std::free(owned_);
      owned_ = other.owned_;
      data_ = other.data_;
      other.owned_ = other.data_ = nullptr;
    }
    return *this;
  }
  QK_INLINE ~Block() {
    if (owned_ != nullptr) std::free(owned_);
  }

  // What a caller must provide for `bytes`, at any alignment.
  QK_INLINE static size_t size_for(size_t bytes) { return bytes + cache_line; }

  // Call once.
  QK_INLINE Fault acquire(const char* name, size_t bytes, Memory given = {}) {
    if (bytes >= too_large) return invalid(name, "the size needed overflows");
    if (given.data == nullptr) {
      owned_ = static_cast<Byte*>(std::malloc(size_for(bytes)));
      if (owned_ == nullptr) {
        return {StatusCode::out_of_memory,
                name,
                "allocation of % bytes failed",
                {signed_size(size_for(bytes))}};
      }
    } else if (given.size < size_for(bytes)) {
      return invalid(name, "has % bytes, and its size query says %", given.size, size_for(bytes));
    }
    data_ = owned_ != nullptr ? owned_ : static_cast<Byte*>(given.data);
    data_ += (cache_line - reinterpret_cast<std::uintptr_t>(data_) % cache_line) % cache_line;
    return {};
  }

  // In place of acquire, for aligned bytes that are complete. Nothing may write to them.
  QK_INLINE void refer_to(const Byte* bytes) { data_ = const_cast<Byte*>(bytes); }

  template <class T = Byte>
  [[nodiscard]] QK_INLINE T* at(size_t offset = 0) const {
    return reinterpret_cast<T*>(data_ + offset);
  }

 private:
  Byte* owned_ = nullptr;
  Byte* data_ = nullptr;
};

// The public handles hold one of these and nothing else, and their names carry no version. So two
// versions in a program share std::vector<PackedWeights>, and must move and free a Block alike.
static_assert(sizeof(Block) == 2 * sizeof(void*));

// Lays arrays out one after another, each on a cache line.
struct Carver {
  size_t size = 0;

  // Returns the array's offset.
  template <class T>
  QK_INLINE size_t take(size_t count) {
    const size_t offset = size;
    size = lesser(too_large, size + round_up(capped_product(count, sizeof(T)), cache_line));
    return offset;
  }
};

}  // namespace QK_RELEASE
}  // namespace qk::detail
