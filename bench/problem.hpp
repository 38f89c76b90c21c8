// A layer with its data. Every library gets the same one, and returns uint8 codes in NHWC order.
#pragma once

#include <cstdint>
#include <vector>

#include "bytes.hpp"
#include "qk/core/quantization.hpp"
#include "workload.hpp"

namespace bench {

// Zero points are 0 or 128, so that a library can avoid them by choosing uint8 or int8.
struct Problem : Workload {
  Bytes x;        // uint8, but int32 for requantize and float for quantize.
  Bytes operand;  // The second one of add and mul, uint8.
  Bytes weights;  // int8, OHWI.
  std::vector<std::int32_t> bias;
  std::vector<float> channel_scales;  // Of the weights, or of requantize's input.
  qk::Quantization x_q, operand_q, y_q;

  explicit Problem(const Workload& layer);
};

// What qk's scalar reference gives.
Bytes exact_output(const Problem& problem);

}  // namespace bench
