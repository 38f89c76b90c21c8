// The shape of one layer, as the CSV files give it.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "qk/core/window.hpp"

namespace bench {

enum class Op { dense, conv, add, mul, requantize, quantize, global_average_pool, max_pool };

struct Workload {
  std::string family;
  std::string name;
  Op op = Op::dense;
  std::size_t batch = 1;  // For dense, the rows.
  qk::Size2 input{1, 1};
  std::size_t input_channels = 1;
  std::size_t output_channels = 1;
  std::size_t groups = 1;
  qk::Window window{};
  bool per_channel_operand = false;  // The second operand of add or mul is one value per channel.

  [[nodiscard]] bool has_weights() const { return op == Op::dense || op == Op::conv; }
  [[nodiscard]] qk::Size2 output() const;
  [[nodiscard]] std::size_t input_pixels() const { return batch * input.height * input.width; }
  [[nodiscard]] std::size_t input_count() const { return input_pixels() * input_channels; }
  [[nodiscard]] std::size_t output_count() const;
  // Multiply-adds per output.
  [[nodiscard]] std::size_t depth() const;
};

const char* op_name(Op op);
std::vector<Workload> read_workloads(const std::string& path);

}  // namespace bench
