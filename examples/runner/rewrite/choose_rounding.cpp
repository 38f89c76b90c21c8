// A kernel takes the graph's rounding if that can express it, and else keeps ort's.
//
//   8-bit layer with a float bias   becomes   that layer with an int32 bias, as TVM quantizes it
#include <cmath>

#include "operators/window.hpp"
#include "rewrite/passes.hpp"

namespace runner {
namespace {

bool quantize_bias(Fusion& fusion) {
  std::vector<std::int32_t> bias = fusion.bias;
  bias.resize(fusion.shift.size());
  for (Index c = 0; c < count(bias); ++c) {
    const float scale =
        fusion.a.scale_at(c * count(fusion.a.scale) / count(bias)) * fusion.b.scale_at(c);
    const double steps =
        bias[c] + double{fusion.shift[c] == 0 ? 0 : std::round(fusion.shift[c] / scale)};
    if (!(std::abs(steps) <= 0x1p30)) return false;
    bias[c] = static_cast<std::int32_t>(steps);
  }
  fusion.bias = bias;
  fusion.shift.clear();
  return true;
}

const char* obstacle_to(qk::Rounding rounding, Node& node) {
  Fusion& fusion = node.fusion;
  const bool tflite = rounding == qk::Rounding::tflite || rounding == qk::Rounding::tflite_single;
  if (node.runs(Kernel::softmax, Kernel::interpolate, Kernel::channelwise) ||
      node.op == "ReduceSum")
    return "qk has this operator in no other";
  if (node.kernel == Kernel::average_pool && tflite) {
    const bool same = fusion.a == fusion.y && node.input(0)->type == node.output()->type;
    return same ? nullptr : "TFLite's average pool cannot requantize";
  }
  if (node.kernel == Kernel::average_pool && node.is_set("count_include_pad") &&
      fusion.y.zero_point[0] != 0) {
    const Window window = window_of(node);
    if (window.pads_begin != Shape(window.kernel.size()) || window.pads_end != window.pads_begin)
      return "TVM would pad with code 0";
  }
  const bool adds = node.runs(Kernel::add, Kernel::sub);
  if (adds && !tflite &&
      std::max(fusion.a.scale[0], fusion.b.scale[0]) / fusion.y.scale[0] >= 0x1p21F)
    return "its scales are too far apart for TVM's add";
  if (!node.is_layer() && node.kernel != Kernel::matmul) return nullptr;
  if (!has_fixed_quantization(node)) return "its quantization is computed at run time";
  if (node.kernel == Kernel::matmul && !fusion.a.per_tensor()) return "its scales vary by row";
  if (!fusion.slope.empty() || fusion.gain != Floats(fusion.gain.size(), 1))
    return "it has a gain or a slope";
  if (node.kernel == Kernel::matmul || fusion.shift.empty()) return nullptr;
  node.rounding_note = "bias quantized";
  return quantize_bias(fusion) ? nullptr : "its float bias does not fit int32";
}

}  // namespace

void choose_rounding(Graph& graph, Node& node) {
  if (graph.rounding == qk::Rounding::ort || node.kernel.kind == StepKind::floating ||
      !is_8bit(node.output()->type))
    return;
  const char* obstacle = obstacle_to(graph.rounding, node);
  node.fusion.rounding = obstacle == nullptr ? graph.rounding : qk::Rounding::ort;
  if (obstacle != nullptr) node.rounding_note = join("ort rounding because ", obstacle);
}

}  // namespace runner
