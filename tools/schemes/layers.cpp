// A linear layer from floats to floats in each quantization scheme, for layers.py to load.
#include <qk/block_dense.hpp>
#include <qk/qdense.hpp>
#include <qk/quantize.hpp>
#include <qk/quantize_rows.hpp>

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

namespace {

// As Activations in layers.py.
enum class Activations { fixed, per_tensor, per_row, per_block };

struct Layer {
  Activations activations = Activations::per_block;
  std::size_t outputs = 0;
  std::size_t inputs = 0;
  std::size_t rotation = 0;
  qk::Quantization calibrated{};
  qk::PackedWeights weights{};
  qk::OutputStage stage{};
  qk::BlockWeights blocks{};
  const float* bias = nullptr;
};

qk::Status pack_channels(Layer& layer, const float* weights, const float* range) {
  const std::size_t n = layer.outputs;
  const std::size_t k = layer.inputs;
  std::vector<std::int8_t> codes(n * k);
  std::vector<float> scales(n);
  const qk::Status status = qk::quantize_weights({weights, n, k}, {codes.data(), n, k},
                                                 scales.data(), {0, layer.rotation});
  if (!status.ok()) return status;
  auto packed = qk::pack_dense(codes.data(), {n, k, {scales}});
  if (!packed.ok()) return packed.status();
  layer.weights = std::move(*packed);

  std::uint8_t ends[2];
  const auto calibrated = qk::quantize_dynamic({range, {2}}, {ends, {2}});
  if (!calibrated.ok()) return calibrated.status();
  layer.calibrated = *calibrated;
  auto stage = qk::output_stage<float>(layer.weights, layer.calibrated, {}, {layer.bias, n});
  layer.stage = std::move(*stage);
  return stage.status();
}

qk::Status run(const Layer& layer, const float* x, std::size_t rows, float* y) {
  const qk::ConstMatrix in{x, rows, layer.inputs};
  const qk::Matrix out{y, rows, layer.outputs};
  if (layer.activations == Activations::per_block)
    return qk::block_dense(in, layer.blocks, out, {layer.bias});

  std::vector<std::uint8_t> codes(rows * layer.inputs);
  std::vector<float> scales(rows);
  std::vector<std::int32_t> zero_points(rows);
  const qk::ConstTensor all{x, {codes.size()}};
  const qk::Tensor all_codes{codes.data(), {codes.size()}};
  const qk::Matrix row_codes{codes.data(), rows, layer.inputs};
  qk::ChannelQuantization input = layer.calibrated;
  qk::Status status;
  if (layer.activations == Activations::fixed) {
    status = qk::quantize(all, all_codes, {input});
  } else if (layer.activations == Activations::per_tensor) {
    const auto chosen = qk::quantize_dynamic(all, all_codes);
    status = chosen.status();
    input = *chosen;
  } else {
    status = qk::quantize_rows(in, row_codes,
                               {scales.data(), zero_points.data(), false, layer.rotation});
    input = qk::ChannelQuantization(scales, zero_points);
  }
  return status.ok() ? qk::qdense(row_codes, layer.weights, layer.stage, out, {}, {&input})
                     : status;
}

// Empty for success.
const char* message_of(const qk::Status& status) {
  static qk::Status last;
  last = status;
  return last.message();
}

}  // namespace

extern "C" {

// The bias must outlive the layer.
void* layer_new(std::size_t outputs, std::size_t inputs, const float* bias) {
  auto* layer = new Layer;
  layer->outputs = outputs;
  layer->inputs = inputs;
  layer->bias = bias;
  return layer;
}

void layer_delete(void* layer) { delete static_cast<Layer*>(layer); }

// The weights are [outputs, inputs], and `range` is the least and the greatest calibration input.
const char* layer_pack_channels(void* handle, const float* weights, int activations,
                                std::size_t rotation, const float* range) {
  Layer& layer = *static_cast<Layer*>(handle);
  layer.activations = static_cast<Activations>(activations);
  layer.rotation = rotation;
  return message_of(pack_channels(layer, weights, range));
}

const char* layer_pack_gguf(void* handle, std::uint32_t type, const void* data, std::size_t size) {
  Layer& layer = *static_cast<Layer*>(handle);
  auto blocks =
      qk::pack_gguf({static_cast<qk::GgufType>(type), layer.outputs, layer.inputs, data, size});
  layer.blocks = std::move(*blocks);
  return message_of(blocks.status());
}

const char* layer_run(const void* layer, const float* x, std::size_t rows, float* y) {
  return message_of(run(*static_cast<const Layer*>(layer), x, rows, y));
}

}  // extern "C"
