#include "load/file.hpp"

#include <cerrno>
#include <cstring>

namespace runner {

File::File(const std::string& path, LoadLog& log) {
  std::error_code error;
  const bool regular = std::filesystem::is_regular_file(path, error);
  require(regular, "cannot read it: ", error ? error.message() : "not a regular file");
  stream.open(path, std::ios::binary | std::ios::ate);
  if (!stream) fail("cannot read it: ", std::strerror(errno));
  log.files[path] = size = stream.tellg();
  require(size > 0, "the file is empty");
  require(!starts_with("version https://git-lfs"),
          "this is a Git LFS pointer, not the data: fetch it with `git lfs pull`");
}

void to_native_order(std::string& bytes, Index width, bool big_endian) {
  const std::uint16_t one = 1;
  if (big_endian == (*reinterpret_cast<const char*>(&one) == 0)) return;
  for (Index at = 0; at + width <= count(bytes); at += width) {
    std::reverse(bytes.begin() + at, bytes.begin() + at + width);
  }
}

}  // namespace runner
