#include "workload.hpp"

#include <fstream>
#include <map>
#include <sstream>
#include <stdexcept>

namespace bench {
namespace {

using Row = std::map<std::string, std::string>;

constexpr std::pair<const char*, Op> op_names[] = {{"dense", Op::dense},
                                                   {"conv", Op::conv},
                                                   {"conv1d", Op::conv},
                                                   {"add", Op::add},
                                                   {"mul", Op::mul},
                                                   {"mul_per_channel", Op::mul},
                                                   {"requantize", Op::requantize},
                                                   {"quantize", Op::quantize},
                                                   {"global_avg_pool", Op::global_average_pool},
                                                   {"max_pool", Op::max_pool}};

Op parse_op(const std::string& text) {
  for (const auto& [name, op] : op_names) {
    if (text == name) return op;
  }
  throw std::runtime_error("unknown op '" + text + "'");
}

std::vector<std::string> split(const std::string& line) {
  std::vector<std::string> cells;
  std::istringstream stream(line.substr(0, line.find('\r')));
  for (std::string cell; std::getline(stream, cell, ',');) cells.push_back(cell);
  return cells;
}

std::size_t positive(Row& row, const std::string& column) {
  std::istringstream stream(row[column]);
  int value = 0;
  if (!(stream >> value) || !stream.eof() || value <= 0) {
    throw std::runtime_error(column + " is not a positive integer");
  }
  return static_cast<std::size_t>(value);
}

Workload parse_row(Row row) {
  row.emplace("dilation", "1");
  Workload layer{row["family"], row["name"], parse_op(row["op"])};
  layer.batch = positive(row, "batch");
  layer.input = {positive(row, "height"), positive(row, "width")};
  layer.input_channels = positive(row, "in_channels");
  layer.output_channels = positive(row, "out_channels");
  layer.groups = positive(row, "groups");
  layer.per_channel_operand = row["op"] == "mul_per_channel";

  const auto along_both_axes = [&](const std::string& column) {
    const std::size_t value = positive(row, column);
    return qk::Size2{row["op"] == "conv1d" ? 1 : value, value};
  };
  qk::Window& window = layer.window;
  window = {along_both_axes("kernel"), along_both_axes("stride"), along_both_axes("dilation")};
  const std::size_t vertical = window.kernel.height / 2 * window.dilation.height;
  const std::size_t horizontal = window.kernel.width / 2 * window.dilation.width;
  window.padding = {vertical, horizontal, vertical, horizontal};
  return layer;
}

std::size_t positions(std::size_t padded, std::size_t kernel, std::size_t stride,
                      std::size_t dilation) {
  return (padded - (kernel - 1) * dilation - 1) / stride + 1;
}

}  // namespace

qk::Size2 Workload::output() const {
  if (op == Op::global_average_pool) return {1, 1};
  return {positions(input.height + 2 * window.padding.top, window.kernel.height,
                    window.stride.height, window.dilation.height),
          positions(input.width + 2 * window.padding.left, window.kernel.width, window.stride.width,
                    window.dilation.width)};
}

std::size_t Workload::output_count() const {
  return batch * output().height * output().width * output_channels;
}

std::size_t Workload::depth() const {
  return has_weights() ? window.kernel.height * window.kernel.width * input_channels / groups : 0;
}

const char* op_name(Op op) {
  for (const auto& entry : op_names) {
    if (entry.second == op) return entry.first;
  }
  throw std::logic_error("an op has no name");
}

std::vector<Workload> read_workloads(const std::string& path) {
  std::ifstream file(path);
  std::string line;
  if (!std::getline(file, line)) throw std::runtime_error("cannot read " + path);
  const std::vector<std::string> columns = split(line);

  std::vector<Workload> layers;
  for (int number = 2; std::getline(file, line); ++number) {
    const std::vector<std::string> cells = split(line);
    if (cells.empty()) continue;
    try {
      if (cells.size() != columns.size()) throw std::runtime_error("wrong number of columns");
      Row row;
      for (std::size_t i = 0; i < cells.size(); ++i) row[columns[i]] = cells[i];
      layers.push_back(parse_row(row));
    } catch (const std::runtime_error& error) {
      throw std::runtime_error(path + ":" + std::to_string(number) + ": " + error.what());
    }
  }
  return layers;
}

}  // namespace bench
