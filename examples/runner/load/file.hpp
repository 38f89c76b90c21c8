// What the readers share.
#pragma once

#include <filesystem>
#include <fstream>

#include "load/load.hpp"

namespace runner {

class File {
 public:
  // Refuses anything but a regular file, an empty one, and a Git LFS pointer.
  File(const std::string& path, LoadLog& log);

  std::ifstream stream;
  Index size = 0;

  bool starts_with(const std::string& magic) {
    return size >= count(magic) && read(0, count(magic)) == magic;
  }

  void check_range(Index offset, Index length) const {
    require(offset <= size && length <= size - offset, "the file is truncated: its size is ", size,
            " bytes, but ", length, " are needed at offset ", offset);
  }

  // Checks the range before it allocates.
  std::string read(Index offset, Index length) {
    check_range(offset, length);
    std::string bytes(length, '\0');
    stream.seekg(offset).read(bytes.data(), length);
    require(stream.good(), "reading failed");
    return bytes;
  }
};

// Puts elements of `width` bytes in this machine's byte order.
void to_native_order(std::string& bytes, Index width, bool big_endian);

Tensor open_npy(File& file, const std::string& path);

}  // namespace runner
