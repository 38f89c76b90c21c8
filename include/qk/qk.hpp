// Every operator. The optional thread pool is in thread_pool.hpp.
#pragma once

#include "qk/isa.hpp"
#include "qk/pool.hpp"
#include "qk/qadd.hpp"
#include "qk/qconv.hpp"
#include "qk/qconv_transpose.hpp"
#include "qk/qdense.hpp"
#include "qk/qlookup.hpp"
#include "qk/qmatmul.hpp"
#include "qk/qmul.hpp"
#include "qk/qsoftmax.hpp"
#include "qk/quantize.hpp"
#include "qk/requantize.hpp"
