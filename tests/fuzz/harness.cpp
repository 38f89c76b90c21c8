#include "harness.hpp"

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <random>

#include "base/error.hpp"
#include "base/text.hpp"

namespace {

thread_local bool capped = false;

// A model of a few bytes may ask for gigabytes and be within qk-run's limits. Here that fails as it
// would on a small machine, so the real limits stay in force and runs stay short.
void* allocate(std::size_t size) {
  constexpr std::size_t largest = std::size_t{1} << 20U;
  void* memory = capped && size > largest ? nullptr : std::malloc(size);
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}

}  // namespace

void* operator new(std::size_t size) { return allocate(size); }
void* operator new[](std::size_t size) { return allocate(size); }
void* operator new(std::size_t size, const std::nothrow_t& /*tag*/) noexcept {
  return std::malloc(size);
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete[](void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t /*size*/) noexcept { std::free(memory); }
void operator delete[](void* memory, std::size_t /*size*/) noexcept { std::free(memory); }

namespace runner::fuzz {

namespace fs = std::filesystem;

std::string as_file(const std::uint8_t* data, std::size_t size) {
  static const struct Folder {
    fs::path path = fs::temp_directory_path() / join("qk-fuzz-", std::random_device{}());
    Folder() { fs::create_directory(path); }
    ~Folder() { fs::remove_all(path); }
  } folder;
  const fs::path file = folder.path / "input";
  fs::remove(file);  // Some file systems flush a file that is overwritten.
  std::ofstream stream(file, std::ios::binary);
  stream.write(reinterpret_cast<const char*>(data), static_cast<std::streamsize>(size)).flush();
  if (!stream) report_finding("cannot write " + file.string());
  return file.string();
}

std::optional<std::string> refusal_of(const std::function<void()>& step) {
  std::optional<std::string> message;
  capped = true;
  try {
    step();
  } catch (Error& error) {
    message = std::move(error.message);
  } catch (const std::bad_alloc&) {
    message = out_of_memory;
  }
  capped = false;
  return message;
}

void report_finding(const std::string& what) {
  std::cerr << "finding: " << printable(what) << '\n';
  std::abort();
}

}  // namespace runner::fuzz
