#include "workload.hpp"

#include <cstdint>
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
                                                   {"conv_transpose", Op::conv_transpose},
                                                   {"matmul", Op::matmul},
                                                   {"add", Op::add},
                                                   {"mul", Op::mul},
                                                   {"mul_per_channel", Op::mul},
                                                   {"requantize", Op::requantize},
                                                   {"quantize", Op::quantize},
                                                   {"dequantize", Op::dequantize},
                                                   {"quantize_rows", Op::quantize_rows},
                                                   {"softmax", Op::softmax},
                                                   {"global_avg_pool", Op::global_average_pool},
                                                   {"avg_pool", Op::average_pool},
                                                   {"avg_pool1d", Op::average_pool},
                                                   {"max_pool", Op::max_pool},
                                                   {"max_pool1d", Op::max_pool},
                                                   {"float_step", Op::floats},
                                                   {"layer_norm", Op::floats},
                                                   {"rms_norm", Op::floats},
                                                   {"group_norm", Op::floats},
                                                   {"masked_softmax", Op::floats},
                                                   {"rotary", Op::floats},
                                                   {"row_codes", Op::floats},
                                                   {"rotate_rows", Op::floats},
                                                   {"quantize_weights", Op::floats},
                                                   {"block_dense", Op::block_dense},
                                                   {"float_matmul", Op::float_matmul},
                                                   {"float_conv", Op::float_conv},
                                                   {"attention", Op::attention},
                                                   {"read", Op::read}};

constexpr std::pair<const char*, Step> step_names[] = {{"none", Step::none},
                                                       {"residual", Step::residual},
                                                       {"table", Step::table},
                                                       {"slope", Step::slope},
                                                       {"gelu", Step::gelu},
                                                       {"gelu_tanh", Step::gelu_tanh},
                                                       {"silu", Step::silu},
                                                       {"sigmoid", Step::sigmoid},
                                                       {"tanh", Step::tanh},
                                                       {"exp", Step::exp},
                                                       {"erf", Step::erf},
                                                       {"swiglu", Step::swiglu},
                                                       {"float_add", Step::float_add}};

constexpr std::pair<const char*, bool Workload::*> flag_names[] = {
    {"apart", &Workload::apart},
    {"float", &Workload::float_output},
    {"tflite", &Workload::tflite},
    {"tvm_nearest", &Workload::tvm_nearest},
    {"zero_points", &Workload::zero_points},
    {"cold", &Workload::cold},
    {"transposed", &Workload::transposed},
    {"nchw", &Workload::nchw},
    {"per_row", &Workload::per_row},
    {"skip", &Workload::skip},
    {"bytes", &Workload::bytes},
    {"rotated", &Workload::rotated},
    {"causal", &Workload::causal},
    {"masked", &Workload::masked},
    {"cached", &Workload::cached},
    {"keep_floats", &Workload::keep_floats},
    {"interleaved", &Workload::interleaved}};

template <class Value, std::size_t count>
Value value_named(const std::string& text, const std::pair<const char*, Value> (&names)[count]) {
  for (const auto& [name, value] : names) {
    if (text == name) return value;
  }
  throw std::runtime_error("unknown word '" + text + "'");
}

template <class Value, std::size_t count>
const char* name_of(Value value, const std::pair<const char*, Value> (&names)[count]) {
  for (const auto& entry : names) {
    if (entry.second == value) return entry.first;
  }
  throw std::logic_error("a value has no name");
}

std::vector<std::string> split(const std::string& text, char separator) {
  std::vector<std::string> parts;
  std::istringstream stream(text.substr(0, text.find('\r')) + separator);
  for (std::string part; std::getline(stream, part, separator);) parts.push_back(part);
  return parts;
}

std::size_t positive(Row& row, const std::string& column) {
  std::istringstream stream(row[column]);
  int value = 0;
  if (!(stream >> value) || !stream.eof() || value <= 0) {
    throw std::runtime_error(column + " is not a positive integer");
  }
  return static_cast<std::size_t>(value);
}

qk::Window parse_window(Row& row, Op op) {
  const bool one_axis = row["op"].find("1d") != std::string::npos;
  const auto along_both_axes = [&](const std::string& column) {
    const std::size_t value = positive(row, column);
    return qk::Size2{one_axis ? 1 : value, value};
  };
  qk::Window window{along_both_axes("kernel"), along_both_axes("stride"),
                    along_both_axes("dilation")};
  const auto padding = [&](std::size_t qk::Size2::*axis) {
    if (op == Op::conv_transpose) return (window.kernel.*axis - window.stride.*axis) / 2;
    return window.kernel.*axis / 2 * window.dilation.*axis;
  };
  const std::size_t vertical = padding(&qk::Size2::height);
  const std::size_t horizontal = padding(&qk::Size2::width);
  window.padding = {vertical, horizontal, vertical, horizontal};
  return window;
}

Workload parse_layer(Row row) {
  Workload layer{row["family"], row["name"], value_named(row["op"], op_names)};
  layer.batch = positive(row, "batch");
  layer.input = {positive(row, "height"), positive(row, "width")};
  layer.input_channels = positive(row, "in_channels");
  layer.output_channels = positive(row, "out_channels");
  layer.groups = positive(row, "groups");
  layer.keys = positive(row, "keys");
  layer.window = parse_window(row, layer.op);
  layer.per_channel_operand = row["op"] == "mul_per_channel";
  layer.op_word = row["op"];
  layer.format = row["format"];
  layer.float_output = layer.op == Op::dequantize;
  if (!row["step"].empty()) layer.step = value_named(row["step"], step_names);
  for (const std::string& flag : split(row["flags"], '+')) {
    if (!flag.empty()) layer.*value_named(flag, flag_names) = true;
  }
  for (const auto& [column, cell] : row) {
    if (column != "family" && column != "name" && column != "neighbour") layer.key += cell + ",";
  }
  return layer;
}

// The row with the changes that its `neighbour` column lists, as in "batch=4 flags=".
Row neighbour_of(Row row) {
  for (const std::string& change : split(row["neighbour"], ' ')) {
    const std::vector<std::string> sides = split(change, '=');
    if (sides.size() != 2 || row.count(sides[0]) == 0) {
      throw std::runtime_error("'" + change + "' is not COLUMN=VALUE");
    }
    row[sides[0]] = sides[1];
  }
  return row;
}

Workload parse_row(Row row) {
  row.emplace("dilation", "1");
  row.emplace("keys", "1");
  Workload layer = parse_layer(row);
  layer.neighbour_changes = row["neighbour"];
  if (!layer.neighbour_changes.empty()) {
    layer.neighbour = std::make_shared<Workload>(parse_layer(neighbour_of(row)));
  }
  return layer;
}

std::size_t positions(std::size_t padded, std::size_t kernel, std::size_t stride,
                      std::size_t dilation) {
  return (padded - (kernel - 1) * dilation - 1) / stride + 1;
}

}  // namespace

qk::Size2 Workload::output() const {
  if (op == Op::global_average_pool) return {1, 1};
  if (op == Op::conv_transpose) {
    return {input.height * window.stride.height, input.width * window.stride.width};
  }
  return {positions(input.height + 2 * window.padding.top, window.kernel.height,
                    window.stride.height, window.dilation.height),
          positions(input.width + 2 * window.padding.left, window.kernel.width, window.stride.width,
                    window.dilation.width)};
}

std::size_t Workload::output_count() const {
  return batch * output().height * output().width * output_channels;
}

// The codes of quantize_rows follow a scale and a zero point for each row.
std::size_t Workload::output_bytes() const {
  if (op == Op::quantize_rows || (op == Op::floats && per_row)) {
    return batch * (sizeof(float) + sizeof(std::int32_t)) + output_count();
  }
  return output_count() * (float_output ? sizeof(float) : 1);
}

std::size_t Workload::depth() const {
  if (op == Op::block_dense) return input_channels;
  if (op == Op::attention) return 2 * keys - (causal ? input.width - 1 : 0);
  if (!is_layer() && !is_float_product() && op != Op::matmul && op != Op::read) return 0;
  return window.kernel.height * window.kernel.width * input_channels / groups;
}

std::size_t Workload::multiply_adds() const {
  return (op == Op::conv_transpose ? input_pixels() * output_channels : output_count()) * depth();
}

const char* op_name(Op op) { return name_of(op, op_names); }
const char* step_name(Step step) { return name_of(step, step_names); }

std::vector<Workload> read_workloads(const std::string& path) {
  std::ifstream file(path);
  std::string line;
  if (!std::getline(file, line)) throw std::runtime_error("cannot read " + path);
  const std::vector<std::string> columns = split(line, ',');

  std::vector<Workload> layers;
  for (int number = 2; std::getline(file, line); ++number) {
    const std::vector<std::string> cells = split(line, ',');
    if (cells.size() == 1 && cells[0].empty()) continue;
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
