// What the readers share.
#pragma once

#include <fstream>
#include <string>

#include "base/tensor.hpp"

namespace runner {

class File {
 public:
  // Refuses anything but a regular file, an empty one, and a Git LFS pointer.
  explicit File(const std::string& path);

  std::ifstream stream;
  Index size = 0;

  bool starts_with(const std::string& magic);
  std::string read(Index offset, Index length);  // Checks the range before it allocates.
};

// Puts elements of `width` bytes in this machine's byte order.
void to_native_order(std::string& bytes, Index width, bool big_endian);

Tensor read_npy(File& file);

}  // namespace runner
