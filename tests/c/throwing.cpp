// Callbacks of a host in C++ that throw, for contracts_test.c.
#include <new>
#include <stdexcept>

#include "qk/qk.h"

extern "C" double throw_error(double /*x*/, void* /*host*/) { throw std::runtime_error("no luck"); }
extern "C" double throw_bad_alloc(double /*x*/, void* /*host*/) { throw std::bad_alloc(); }
extern "C" void throw_number(void* /*host*/, size_t /*count*/, qk_task /*task*/,
                             const void* /*state*/) {
  throw 1;  // NOLINT(misc-throw-by-value-catch-by-reference)
}
