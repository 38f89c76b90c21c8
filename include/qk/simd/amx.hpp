// AMX's tile registers. Their numbers are part of each instruction, so the intrinsics are macros,
// and product/dots/amx_kernels.inl uses them as they are.
#pragma once

#include <cstdint>

#include "qk/simd/avx512_vnni.hpp"

#define QK_BEGIN_AMX                                                         \
  QK_BEGIN_NEWER_TARGET(                                                     \
      "avx2,fma,avx512f,avx512bw,avx512dq,avx512vl,avx512vnni,amx-tile,amx-" \
      "int8")

QK_BEGIN_AMX
namespace qk::detail {
inline namespace QK_BUILD {
namespace amx {

inline constexpr size_t tile_height = 16;
inline constexpr size_t tile_row_bytes = 64;

struct alignas(64) TileConfiguration {
  Byte palette;
  Byte restart_row;
  Byte reserved[14];
  std::uint16_t row_bytes[16];
  Byte heights[16];
};

inline constexpr TileConfiguration eight_whole_tiles{
    1, 0, {}, {64, 64, 64, 64, 64, 64, 64, 64}, {16, 16, 16, 16, 16, 16, 16, 16}};

// GCC's intrinsics do not tell it which memory they read.
QK_INLINE void publish_memory([[maybe_unused]] const void* address) {
#if QK_GNU
  __asm__ volatile("" : : "r"(address) : "memory");
#endif
}

QK_INLINE void configure_tiles() {
  publish_memory(&eight_whole_tiles);
  _tile_loadconfig(&eight_whole_tiles);
}

// Until this, every switch between threads saves 8 KiB more.
inline void release_tiles() { _tile_release(); }

}  // namespace amx
}  // namespace QK_BUILD
}  // namespace qk::detail
QK_END_TARGET
