#include "common/mapped_file.hpp"

#include <sys/stat.h>

#include <cerrno>
#include <chrono>
#include <cstring>

#ifdef _WIN32
#include <filesystem>
#include <fstream>
#include <new>
#else
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>
#endif

#include "common/error.hpp"
#include "qk/stored.hpp"

namespace common {

#ifdef _WIN32

MappedFile::MappedFile(const std::string& path) : size_(std::filesystem::file_size(path)) {
  constexpr std::align_val_t page{4096};
  data_.reset(static_cast<char*>(operator new(size_, page)),
              [=](char* bytes) { operator delete(bytes, page); });
  std::ifstream stream(path, std::ios::binary);
  if (!stream.read(data_.get(), static_cast<std::streamsize>(size_)))
    fail("cannot read it: ", std::strerror(errno));
}

void MappedFile::rest(const char* /*first*/, std::size_t /*count*/) const {}

// Here a program can set all of a file's times, so they never stand for its content.
FileStamp stamp_of(const std::string& path) {
  std::error_code ignored;
  const auto written = std::filesystem::last_write_time(path, ignored).time_since_epoch().count();
  return {qk::stored_checksum(&written, sizeof written), false};
}

#else

MappedFile::MappedFile(const std::string& path) {
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) fail("cannot read it: ", std::strerror(errno));
  // The size is that of the file that is open, since another process may replace the path's.
  struct stat status {};
  void* bytes = fstat(file, &status) == 0 ? nullptr : MAP_FAILED;
  size_ = static_cast<std::size_t>(status.st_size);
  if (size_ != 0) bytes = mmap(nullptr, size_, PROT_READ, MAP_SHARED, file, 0);
  const int error = errno;
  close(file);
  if (bytes == MAP_FAILED) fail("cannot map it: ", std::strerror(error));
  if (bytes != nullptr)
    data_.reset(static_cast<char*>(bytes), [size = size_](char* first) { munmap(first, size); });
}

void MappedFile::rest(const char* first, std::size_t count) const {
  const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  const auto offset = static_cast<std::size_t>(first - data());
  madvise(data_.get() + offset / page * page, count + offset % page, MADV_DONTNEED);
}

FileStamp stamp_of(const std::string& path) {
  using namespace std::chrono;
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) return {};
#ifdef __APPLE__
  const timespec written = status.st_mtimespec, changed = status.st_ctimespec;
#else
  const timespec written = status.st_mtim, changed = status.st_ctim;
#endif
  const std::int64_t facts[] = {static_cast<std::int64_t>(status.st_dev),
                                static_cast<std::int64_t>(status.st_ino),
                                status.st_size,
                                written.tv_sec,
                                written.tv_nsec,
                                changed.tv_sec,
                                changed.tv_nsec};
  const auto age = system_clock::now().time_since_epoch() - seconds(changed.tv_sec) -
                   nanoseconds(changed.tv_nsec);
  // A file system without fractions may count in steps of two seconds.
  const milliseconds tick(changed.tv_nsec == 0 ? 2000 : 20);
  return {qk::stored_checksum(facts, sizeof facts), age > tick};
}

#endif

}  // namespace common
