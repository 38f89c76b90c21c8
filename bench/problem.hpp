// A layer with its data. Every library gets the same one, and returns uint8 codes in NHWC order
// unless the workload says otherwise.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "bytes.hpp"
#include "qk/core/quantization.hpp"
#include "workload.hpp"

namespace bench {

struct Problem : Workload {
  static constexpr float slope = 0.125F;  // Of Step::slope. Step::table is the sigmoid.

  Bytes x;        // uint8, but int32 for requantize and float for the two that quantize.
  Bytes operand;  // uint8: the second one of add and mul, or the residual. Else floats.
  Bytes weights;  // int8: OHWI, or matmul's b.
  std::vector<std::int32_t> bias;
  std::vector<float> channel_scales;  // Of the weights, or of what is requantized or dequantized.
  std::int32_t weight_zero_point = 0;
  qk::Quantization x_q, operand_q, y_q;
  qk::Quantization step_q;  // Of the result of the step, which takes codes of y_q.
  std::size_t copies = 1;   // Of the weights, for successive calls to use in turn.

  // Draws the data. Zero points are 0 or 128, so that a library can avoid them by choosing uint8
  // or int8.
  explicit Problem(const Workload& layer);
  // Reads the data of a real model's layer, as report/real_layers.py writes it.
  Problem(const Workload& layer, const std::string& path);
};

// What qk's scalar reference gives.
Bytes exact_output(const Problem& problem);

}  // namespace bench
