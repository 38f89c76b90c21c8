// Every table of kernels.
#pragma once

#include "qk/kernels/add.hpp"
#include "qk/kernels/chains.hpp"
#include "qk/kernels/convert.hpp"
#include "qk/kernels/depthwise.hpp"
#include "qk/kernels/gemm.hpp"
#include "qk/kernels/gemv.hpp"
#include "qk/kernels/lookup.hpp"
#include "qk/kernels/multiply.hpp"
#include "qk/kernels/output.hpp"
#include "qk/kernels/pool.hpp"
#include "qk/kernels/runs.hpp"
#include "qk/kernels/softmax.hpp"
#include "qk/kernels/winograd.hpp"
