// Large packed weights are quicker to write and to stream through in huge pages.
#pragma once

#include <cstdint>

#include "qk/core/sizes.hpp"

#if defined(__linux__)
#include <sys/mman.h>
#endif

namespace qk::detail {
inline namespace QK_BUILD {

// Only for the pages that lie wholly inside, so memory that will be filled takes no more room.
inline void prefer_huge_pages([[maybe_unused]] Byte* data, [[maybe_unused]] size_t bytes) {
#if defined(__linux__) && defined(MADV_HUGEPAGE)
  constexpr size_t page = size_t{2} << 20U;
  const size_t skipped = (page - reinterpret_cast<std::uintptr_t>(data) % page) % page;
  if (bytes >= skipped + page)
    madvise(data + skipped, (bytes - skipped) / page * page, MADV_HUGEPAGE);
#endif
}

}  // namespace QK_BUILD
}  // namespace qk::detail
