// What the reference's examples may use. Each is a test, and the lines between its two markers go
// into docs/reference wherever a header names them with @snippet.
#pragma once

#include <gtest/gtest.h>

// The examples check their results with assert, so that they can be copied as they are.
#undef NDEBUG
#include <cassert>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <vector>
