// What a cache needs of the operating system: a file's bytes without a copy, and its identity.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

namespace common {

// Read-only, and on a page. If the file is replaced meanwhile, these stay its old bytes. On Windows
// they are a copy.
class MappedFile {
 public:
  MappedFile() = default;
  explicit MappedFile(const std::string& path);  // Of a regular file.

  [[nodiscard]] const char* data() const { return data_.get(); }
  [[nodiscard]] std::size_t size() const { return size_; }

  // Takes these bytes out of the process's resident memory, until they are read again.
  void rest(const char* first, std::size_t count) const;

 private:
  std::shared_ptr<char> data_;
  std::size_t size_ = 0;
};

struct FileStamp {
  std::uint64_t hash = 0;  // Of its device, inode, size, and times of writing and of change.
  // If not, the file changed so lately that it could change again within one tick of its clock.
  bool is_settled = false;
};

FileStamp stamp_of(const std::string& path);

}  // namespace common
