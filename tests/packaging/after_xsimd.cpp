#include "own_xsimd.hpp"

#include <qk/qk.hpp>
#include <qk/thread_pool.hpp>
