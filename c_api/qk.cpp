// The C interface. This is the one file to compile, and it needs only qk's headers and xsimd's.
#include "qk/qk.h"

#include "qk/qk.hpp"
#include "qk/thread_pool.hpp"

// clang-format off
// What the parts share.
#include "boundary.inl"
#include "reader.inl"
#include "calls.inl"

// The functions, in the order of qk.h.
#include "runtime.inl"
#include "quantization.inl"
#include "elementwise.inl"
#include "pools.inl"
#include "layers.inl"
#include "products.inl"
#include "blocks.inl"
#include "rows.inl"
#include "attention.inl"
#include "stored.inl"
// clang-format on
