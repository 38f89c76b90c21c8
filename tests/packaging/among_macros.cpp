// qk after the macros of windows.h and of Apple's AssertMacros.h, and before the user's xsimd.

// Those systems' standard libraries withstand the macros. This one need not.
#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cmath>
#include <complex>
#include <condition_variable>
#include <functional>
#include <limits>
#include <memory>
#include <mutex>
#include <numeric>
#include <thread>
#include <vector>

#define min(a, b) (((a) < (b)) ? (a) : (b))
#define max(a, b) (((a) > (b)) ? (a) : (b))
#define small char
#define hyper long long
#define interface struct
#define far
#define near
#define pascal
#define IN
#define OUT
#define OPTIONAL
#define ERROR 0
#define check(assertion) \
  do {                   \
  } while (0)
#define verify(assertion) \
  do {                    \
  } while (0)
#define require(assertion, label) goto label

#include <qk/qk.hpp>
#include <qk/thread_pool.hpp>

static_assert(min(1, 2) == 1 && max(1, 2) == 2, "the user's macros are still defined");

#include "own_xsimd.hpp"
