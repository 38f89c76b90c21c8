#include "emulated/tile_unit.hpp"

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace qk::emulated {
namespace {

constexpr int tile_count = 8;
constexpr std::size_t most_rows = 16;
constexpr std::size_t most_bytes = 64;

struct Tile {
  std::size_t rows;
  std::size_t bytes;
  std::uint8_t data[most_rows][most_bytes];
};

struct Unit {
  bool configured;
  Tile tiles[tile_count];
  std::size_t products;
};

thread_local Unit unit;
std::atomic<bool> permitted;

void require(bool holds, const char* fault) {
  if (holds) return;
  std::fprintf(stderr, "AMX fault: %s\n", fault);
  std::abort();
}

Tile& usable(int tile) {
  require(permitted, "the process has no permission");
  require(unit.configured, "the tiles are not configured");
  require(tile >= 0 && tile < tile_count && unit.tiles[tile].rows != 0, "the tile is not in use");
  require(unit.tiles[tile].bytes % 4 == 0, "the tile's rows are not whole 32-bit values");
  return unit.tiles[tile];
}

}  // namespace

void load_tile_configuration(const void* configuration) {
  const auto* bytes = static_cast<const std::uint8_t*>(configuration);
  release_tiles();
  if (bytes[0] == 0) return;
  require(bytes[0] == 1, "unknown palette");
  require(std::count(bytes + 1, bytes + 16, 0) == 15, "reserved bytes are set");
  for (int i = 0; i < 16; ++i) {
    const std::size_t row_bytes = bytes[16 + 2 * i] + std::size_t{256} * bytes[17 + 2 * i];
    const std::size_t rows = bytes[48 + i];
    require(row_bytes <= most_bytes && rows <= most_rows, "a tile is too large");
    require((rows == 0) == (row_bytes == 0), "a tile has only one size");
    require(i < tile_count || rows == 0, "reserved tiles are set");
    if (i < tile_count) unit.tiles[i] = {rows, row_bytes, {}};
  }
  unit.configured = true;
}

void release_tiles() { unit.configured = false; }

void zero_tile(int tile) { std::memset(usable(tile).data, 0, most_rows * most_bytes); }

void load_tile(int tile, const void* from, std::size_t stride) {
  Tile& t = usable(tile);
  for (std::size_t row = 0; row < t.rows; ++row)
    std::memcpy(t.data[row], static_cast<const char*>(from) + row * stride, t.bytes);
}

void store_tile(int tile, void* to, std::size_t stride) {
  const Tile& t = usable(tile);
  for (std::size_t row = 0; row < t.rows; ++row)
    std::memcpy(static_cast<char*>(to) + row * stride, t.data[row], t.bytes);
}

void multiply_tiles_u8_s8(int sums, int a, int b) {
  require(sums != a && sums != b && a != b, "the tiles are not distinct");
  Tile& c = usable(sums);
  const Tile& left = usable(a);
  const Tile& right = usable(b);
  require(c.rows == left.rows && c.bytes == right.bytes && left.bytes == 4 * right.rows,
          "the tiles' shapes do not match");
  for (std::size_t m = 0; m < c.rows; ++m) {
    std::int32_t products[most_bytes] = {};
    for (std::size_t k = 0; k < right.rows; ++k) {
      for (std::size_t n = 0; n < most_bytes; n += 4) {
        for (std::size_t i = 0; i < 4; ++i)
          products[n + i] +=
              left.data[m][4 * k + i] * static_cast<std::int8_t>(right.data[k][n + i]);
      }
    }
    std::uint32_t row[most_bytes / 4];
    std::memcpy(row, c.data[m], most_bytes);
    for (std::size_t n = 0; n < c.bytes; ++n) row[n / 4] += static_cast<std::uint32_t>(products[n]);
    std::memcpy(c.data[m], row, most_bytes);
  }
  ++unit.products;
}

void permit_tiles() { permitted = true; }
bool tiles_are_configured() { return unit.configured; }
std::size_t tile_products_so_far() { return unit.products; }

}  // namespace qk::emulated
