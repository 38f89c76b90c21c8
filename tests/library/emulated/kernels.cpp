// Stands in for define_kernels.hpp: the same kernels over emulated intrinsics, on a CPU that claims
// every x86 instruction set. With QK_TEST_REFUSE_AMX set, its operating system refuses AMX.
#define QK_DEFINES_KERNELS
#define QK_EMULATED_INTRINSICS

#include <cstdlib>

#include "qk/core/config.hpp"

// Emulated registers lie in memory anyway, and unrolling would double the time to compile them.
#undef QK_UNROLL
#define QK_UNROLL

// These come first, to keep the real intrinsics.
#include "qk/simd/avx2.hpp"
#include "qk/simd/portable.hpp"

#include "emulated/tile_unit.hpp"
#include "emulated/vectors.hpp"

// NOLINTBEGIN(bugprone-reserved-identifier): these stand in for the compiler's names.
#undef _tile_zero
#undef _tile_loadd
#undef _tile_stored
#undef _tile_dpbusd
#define _tile_loadconfig qk::emulated::load_tile_configuration
#define _tile_release qk::emulated::release_tiles
#define _tile_zero qk::emulated::zero_tile
#define _tile_loadd qk::emulated::load_tile
#define _tile_stored qk::emulated::store_tile
#define _tile_dpbusd qk::emulated::multiply_tiles_u8_s8
// NOLINTEND(bugprone-reserved-identifier)

#include "qk/separate/all_kernels.hpp"

QK_BEGIN_SEPARABLE

unsigned detected_isas() { return QK_BUILT_SETS; }

bool may_use_tiles() {
  if (std::getenv("QK_TEST_REFUSE_AMX") != nullptr) return false;
  emulated::permit_tiles();
  return true;
}

QK_END_SEPARABLE
