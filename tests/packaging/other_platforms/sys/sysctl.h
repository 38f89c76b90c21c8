// The one function of Apple's header that qk calls.
#pragma once

#include <stddef.h>

extern "C" int sysctlbyname(const char*, void*, size_t*, void*, size_t);
