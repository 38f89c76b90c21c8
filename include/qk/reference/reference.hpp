// The specification of qk's arithmetic, in plain scalar code that shares nothing with the kernels.
// Each function takes the arguments of the public one of its name, with unpacked weights, and
// assumes that they are valid. Contraction into FMA changes nothing here; -ffast-math would.
#pragma once

#include "qk/reference/attention.hpp"
#include "qk/reference/binary.hpp"
#include "qk/reference/blocks.hpp"
#include "qk/reference/conv.hpp"
#include "qk/reference/convert.hpp"
#include "qk/reference/dense.hpp"
#include "qk/reference/float_math.hpp"
#include "qk/reference/float_product.hpp"
#include "qk/reference/float_step.hpp"
#include "qk/reference/lookup.hpp"
#include "qk/reference/masked_softmax.hpp"
#include "qk/reference/move.hpp"
#include "qk/reference/norm.hpp"
#include "qk/reference/pool.hpp"
#include "qk/reference/quantize_rows.hpp"
#include "qk/reference/rotary.hpp"
#include "qk/reference/softmax.hpp"
