// The shape of one layer, as the CSV files give it. README.md describes their columns.
#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "qk/core/window.hpp"

namespace bench {

enum class Op {
  dense,
  conv,
  conv_transpose,
  matmul,  // `batch` products, each of `input.width` rows.
  add,
  mul,
  requantize,
  quantize,
  dequantize,
  quantize_rows,
  softmax,  // Over the channels.
  global_average_pool,
  average_pool,
  max_pool,
  floats,  // One of float_rows.hpp, which `op_word` names.
  block_dense,
  float_matmul,
  float_conv,
  attention,  // [batch, heads, queries, head size], over `keys` in `groups` key-value heads.
  read,       // Of as many bytes as a dense layer has weights: the bound on streaming them.
};

// What follows a layer's product. Those from `gelu` on are float steps, which also run alone.
enum class Step {
  none,
  residual,
  table,
  slope,
  gelu,
  gelu_tanh,
  silu,
  sigmoid,
  tanh,
  exp,
  erf,
  swiglu,
  float_add
};

struct Workload {
  std::string family;
  std::string name;
  Op op = Op::dense;
  std::size_t batch = 1;  // For dense, the rows.
  qk::Size2 input{1, 1};
  std::size_t input_channels = 1;
  std::size_t output_channels = 1;
  std::size_t groups = 1;
  std::size_t keys = 1;
  qk::Window window{};
  bool per_channel_operand = false;  // The second operand of add or mul is one value per channel.

  Step step = Step::none;
  bool apart = false;         // The step is a call of its own.
  bool float_output = false;  // Always, for dequantize.
  bool tflite = false;        // qk's rounding. Peers keep their own.
  bool tvm_nearest = false;   // Likewise.
  bool zero_points = false;   // The weights have one.
  bool cold = false;          // The weights are in no cache.
  bool transposed = false;    // matmul's b is stored as [columns][depth].
  bool nchw = false;          // The input is, and softmax's output too.
  bool per_row = false;       // dequantize has a scale for each row; or a norm writes such codes.
  bool skip = false;          // A norm adds a residual.
  bool bytes = false;         // The inputs of a norm or of attention are 8-bit.
  bool rotated = false;       // Codes by row are symmetric, after a Hadamard rotation of 64.
  bool causal = false;        // The masks of masked_softmax and attention.
  bool masked = false;
  bool interleaved = false;  // rotary's pairs are neighbours.
  bool cached = false;       // Attention appends its queries' keys to a cache that has the others.
  bool keep_floats = false;  // block_dense does not quantize its activations.
  std::string format{};      // Of its weights: a GGUF type, or nbitsBITS_BLOCK.
  std::string op_word{};     // As the file has it.

  // A case nearby that qk handles well, and whose speed this one should approach.
  std::shared_ptr<const Workload> neighbour{};
  std::string neighbour_changes{};
  std::string key{};  // Equal for rows that differ in no more than their names.

  // Whether it packs weights ahead of its calls.
  [[nodiscard]] bool is_layer() const {
    return op == Op::dense || op == Op::conv || op == Op::conv_transpose;
  }
  // Whether float_products.hpp runs it.
  [[nodiscard]] bool is_float_product() const {
    return op == Op::float_matmul || op == Op::float_conv || op == Op::attention;
  }
  [[nodiscard]] bool has_float_step() const { return step >= Step::gelu; }
  [[nodiscard]] qk::Size2 output() const;
  [[nodiscard]] std::size_t input_pixels() const { return batch * input.height * input.width; }
  [[nodiscard]] std::size_t input_count() const { return input_pixels() * input_channels; }
  [[nodiscard]] std::size_t output_count() const;
  [[nodiscard]] std::size_t output_bytes() const;
  // Weights for each output channel. For attention, the products that an output costs on average.
  [[nodiscard]] std::size_t depth() const;
  // Of the plain algorithm, padding included.
  [[nodiscard]] std::size_t multiply_adds() const;
};

const char* op_name(Op op);
const char* step_name(Step step);
std::vector<Workload> read_workloads(const std::string& path);

}  // namespace bench
