// A model of AMX's tile instructions, from Intel's definitions. Where the CPU would raise a fault,
// it aborts.
#pragma once

#include <cstddef>
#include <cstdint>

namespace qk::emulated {

// Each thread has its own tiles.
void load_tile_configuration(const void* configuration);
void release_tiles();
void zero_tile(int tile);
void load_tile(int tile, const void* from, std::size_t stride);
void store_tile(int tile, void* to, std::size_t stride);
void multiply_tiles_u8_s8(int sums, int a, int b);

// Until this is called, the use of a tile faults, as it does on Linux.
void permit_tiles();

bool tiles_are_configured();
std::size_t tile_products_so_far();

}  // namespace qk::emulated
