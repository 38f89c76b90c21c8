// Reads a GGUF file. Every size and offset is checked against the file before it is used.
#pragma once

#include <cstdint>
#include <istream>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "common/error.hpp"
#include "qk/block_weights.hpp"

namespace llama {

using common::check, common::checked, common::fail, common::require, common::within;

// A matrix, or a vector as its only row.
struct Tensor {
  std::string name;
  qk::GgufDesc desc;  // The type may also be one of the three float types.
  std::uint64_t offset = 0;
  std::vector<char> bytes{};

  [[nodiscard]] bool is_float() const;
  // As [column][row]. All must be finite.
  [[nodiscard]] std::vector<float> transposed_floats() const;
};

class Gguf {
 public:
  explicit Gguf(std::istream& file);

  // Without a fallback, the key must be there.
  [[nodiscard]] double number(const std::string& key, std::optional<double> fallback = {}) const;
  [[nodiscard]] std::size_t count(const std::string& key,
                                  std::optional<double> fallback = {}) const;
  [[nodiscard]] std::string text(const std::string& key, const char* fallback = nullptr) const;

  [[nodiscard]] bool has(const std::string& tensor) const { return entries_.count(tensor) != 0; }
  [[nodiscard]] std::size_t rows(const std::string& tensor) const;
  // Each tensor can be taken once. It comes without its bytes, which a cache may make needless.
  Tensor take(const std::string& tensor, std::size_t rows, std::size_t columns);
  Tensor read_bytes(Tensor tensor);
  // A tensor that nothing uses would mean another model than the one that runs.
  void require_all_taken() const;

 private:
  using Value = std::variant<std::monostate, double, std::string>;  // Arrays are skipped.
  struct Entry {
    qk::GgufDesc desc;
    std::uint64_t offset;
  };

  void need(std::uint64_t count, std::uint64_t size) const;
  template <class T>
  T read();
  std::string read_string();
  Value read_value(std::uint32_t type, int nesting);
  void read_entry();
  void check_places() const;

  std::istream& file_;
  std::uint64_t size_ = 0;
  std::uint64_t at_ = 0;  // After the header, the start of the tensors' data.
  std::map<std::string, Value> values_;
  std::map<std::string, Entry> entries_;
};

}  // namespace llama
