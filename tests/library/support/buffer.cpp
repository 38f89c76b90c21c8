#include "support/buffer.hpp"

#ifdef _WIN32
#include <windows.h>
#else
#include <sys/mman.h>
#include <unistd.h>
#endif

#include <cstdlib>
#include <cstring>
#include <map>
#include <new>
#include <vector>

namespace qk::test {
namespace {

// Not zero, so that code which counts on fresh memory being zero fails.
constexpr std::uint8_t filler = 0xA7;

// Wide enough that an access a whole row away still faults, and a multiple of any page size.
constexpr std::size_t guard_size = 65536;

// Mapping pages takes longer than most tests, so small mappings are kept for the next buffer.
constexpr std::size_t largest_kept = 1U << 18;

#ifdef _WIN32
std::size_t page_size() { return 4096; }
void* reserve(std::size_t size) {
  return VirtualAlloc(nullptr, size, MEM_RESERVE | MEM_COMMIT, PAGE_NOACCESS);
}
void release(void* mapping, std::size_t /*size*/) { VirtualFree(mapping, 0, MEM_RELEASE); }
bool allow(void* first, std::size_t size, bool writes) {
  DWORD before = 0;
  return VirtualProtect(first, size, writes ? PAGE_READWRITE : PAGE_READONLY, &before) != 0;
}
#elif defined(__wasm__)
// Its memory has no protection, so only the margins show a stray write.
std::size_t page_size() { return 4096; }
void* reserve(std::size_t size) { return std::aligned_alloc(page_size(), size); }
void release(void* mapping, std::size_t /*size*/) { std::free(mapping); }
bool allow(void* /*first*/, std::size_t /*size*/, bool /*writes*/) { return true; }
#else
std::size_t page_size() { return static_cast<std::size_t>(sysconf(_SC_PAGESIZE)); }
void* reserve(std::size_t size) {
  void* mapping = mmap(nullptr, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return mapping == MAP_FAILED ? nullptr : mapping;
}
void release(void* mapping, std::size_t size) { munmap(mapping, size); }
bool allow(void* first, std::size_t size, bool writes) {
  return mprotect(first, size, writes ? PROT_READ | PROT_WRITE : PROT_READ) == 0;
}
#endif

bool all_filler(const std::uint8_t* begin, const std::uint8_t* end) {
  if (begin == end) return true;
  return *begin == filler && std::memcmp(begin, begin + 1, end - begin - 1) == 0;
}

}  // namespace

struct Buffer::Pages {
  explicit Pages(std::size_t bytes) : size(bytes) {
    void* mapping = reserve(size + 2 * guard_size);
    if (mapping == nullptr) throw std::bad_alloc();
    first = static_cast<std::uint8_t*>(mapping) + guard_size;
    wipe();
  }
  Pages(const Pages&) = delete;
  Pages& operator=(const Pages&) = delete;
  ~Pages() { release(first - guard_size, size + 2 * guard_size); }

  static std::vector<std::unique_ptr<Pages>>& spares(std::size_t bytes) {
    thread_local std::map<std::size_t, std::vector<std::unique_ptr<Pages>>> by_size;
    return by_size[bytes];
  }

  void set_writable(bool wanted) {
    if (wanted == writable || size == 0) return;
    if (!allow(first, size, wanted)) throw std::bad_alloc();
    writable = wanted;
  }

  void wipe() {
    set_writable(true);
    std::memset(first, filler, size);
  }

  std::size_t size;
  std::uint8_t* first = nullptr;
  bool writable = false;
};

Buffer::Buffer(std::size_t size, Edge edge, std::size_t gap) : size_(size), edge_(edge) {
  const std::size_t page = page_size();
  const std::size_t whole_pages = (size + gap + page - 1) / page * page;
  auto& spares = Pages::spares(whole_pages);
  if (spares.empty()) spares.push_back(std::make_unique<Pages>(whole_pages));
  pages_.reset(spares.back().release());
  spares.pop_back();
  data_ = pages_->first + (edge == Edge::start ? gap : whole_pages - gap - size);
}

void Buffer::Release::operator()(Pages* pages) const {
  std::unique_ptr<Pages> owned(pages);
  if (owned->size > largest_kept) return;
  owned->wipe();
  Pages::spares(pages->size).push_back(std::move(owned));
}

bool Buffer::margins_intact() const {
  return !pages_ || (all_filler(pages_->first, data_) &&
                     all_filler(data_ + size_, pages_->first + pages_->size));
}

void Buffer::set_writable(bool writable) const {
  if (pages_) pages_->set_writable(writable);
}

}  // namespace qk::test
