// From here on, Clang has the macros that it has on macOS.
#pragma once

#include "standard_headers.hpp"

#undef __linux__
#define __APPLE__ 1
