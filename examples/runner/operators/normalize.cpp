// Float operators that normalize rows.
#include <cmath>

#include "operators/loops.hpp"
#include "qk/masked_softmax.hpp"
#include "qk/norm.hpp"

namespace runner {
namespace {

void prepare_softmax(Site& site) {
  const Tensor& input = site.input(0, DType::f32);
  const Shape shape = softmax_shape(site.node), order{0, 2, 1};
  const Tensor x = site.packed(permuted(site.reshaped(input, shape), order));
  const Tensor y = site.temporary(DType::f32, x.shape);
  site.run(
      [=, length = shape[1], logarithm = site.node.op == "LogSoftmax"](const Context& context) {
        check(qk::masked_softmax(qk_tensor(x), qk_tensor(y), {}, context));
        for (Index at = 0, size = y.size(); at < size; at += length) {
          const float* from = x.data<float>() + at;
          float* to = y.data<float>() + at;
          if (logarithm) {  // The largest probability, 1 over the sum, cannot underflow.
            const Index top = std::max_element(from, from + length) - from;
            const float offset = std::log(to[top]);
            for (Index i = 0; i < length; ++i) to[i] = from[i] - from[top] + offset;
          } else if (std::all_of(from, from + length, [](float v) { return v == -INFINITY; })) {
            std::fill_n(to, length, NAN);  // As ONNX has it. The library gives zeros.
          }
        }
      });
  site.outputs = {site.reshaped(permuted(y, order), input.shape)};
}

void prepare_row_norm(Site& site) {
  const Node& node = site.node;
  const bool centres = node.op != "RMSNormalization",
             skips = node.op.find("Skip") != std::string::npos;
  Tensor x = site.input(0, DType::f32);
  // SkipLayerNormalization first adds input 1 and, if it has one, input 4.
  for (const Index i : {1, 4}) {
    if (skips && (i == 1 || site.has(i)))
      x = arithmetic(site, "Add", x, broadcast(site.input(i), x.shape));
  }
  x = site.packed(x);
  const Index axis = normal_axis(node.get_int("axis", -1), x.rank()), first = skips ? 2 : 1;
  const float epsilon = node.get_float("epsilon", skips ? 1e-12F : 1e-5F);
  const Tensor gain = site.input(first, DType::f32);
  const Tensor shift =
      centres && site.has(first + 1) ? site.input(first + 1, DType::f32) : scalar(0);
  Shape row = x.shape;
  std::fill_n(row.begin(), axis, 1);
  const bool by_column = broadcast_shapes(row, broadcast_shapes(gain.shape, shift.shape)) == row;
  const Tensor gains = by_column ? site.packed(broadcast(gain, row)) : scalar(1);
  const Tensor shifts = by_column ? site.packed(broadcast(shift, row)) : scalar(0);
  Tensor y = site.temporary(DType::f32, x.shape);
  const Shape flat{product(x.shape, 0, axis), product(row)};
  site.run([=, from = try_reshape(x, flat), to = try_reshape(y, flat)](const Context& context) {
    const auto norm = centres ? qk::layer_norm : qk::rms_norm;
    const qk::NormParams params{values_of<float>(gains), values_of<float>(shifts), epsilon};
    if (to.size() > 0) check(norm(qk_matrix(from), qk_matrix(to), params, context, {}));
  });
  if (!by_column) {
    y = arithmetic(site, "Mul", y, broadcast(gain, x.shape));
    y = arithmetic(site, "Add", y, broadcast(shift, x.shape));
  }
  site.outputs = {y, y, y, x};
  site.outputs.resize(skips ? 4 : centres ? 3 : 1);
  // Outputs 1 and 2 are each row's mean, and 1 over its deviation. Few models read them.
  const auto is_read = [&](Index i) {
    return centres && i < count(node.outputs) && node.outputs[i]->uses > 0;
  };
  if (!is_read(1) && !is_read(2)) return;
  site.outputs[1] = row_means(site, x, axis);
  const Tensor centred = arithmetic(site, "Sub", x, site.outputs[1]);
  const Tensor variance = row_means(site, arithmetic(site, "Mul", centred, centred), axis);
  site.outputs[2] = map_elements<float, float>(
      site, [=](float v) { return 1 / std::sqrt(v + epsilon); }, variance);
}

void prepare_group_norm(Site& site) {
  const Tensor& input = site.input(0, DType::f32);
  require(input.rank() >= 2, "the input needs a channel axis");
  const bool grouped = site.node.op == "GroupNormalization";
  const Index channels = input.shape[1],
              groups = grouped ? site.node.get_int("num_groups") : std::max<Index>(channels, 1);
  require(groups > 0 && channels % groups == 0, "num_groups ", groups, " does not divide ",
          channels, " channels");
  // Before opset 21, a group's channels share their gain and shift.
  const auto by_channel = [&](Index i) {
    const Shape given{groups, site.node.opset < 21 && grouped ? 1 : channels / groups};
    return site.packed(
        broadcast(site.reshaped(site.input(i, DType::f32), given), {groups, channels / groups}));
  };
  const Tensor gains = by_channel(1), shifts = by_channel(2);
  const Shape order = input.strides[1] == 1 ? with_axis_last(input.rank(), 1) : iota(input.rank());
  const Tensor x = site.packed(permuted(input, order));
  const Tensor y = permuted(site.output(DType::f32, input.shape, order), order);
  const qk::ChannelGroups split{unsigned_size(groups), order[1] == 1 ? 1 : -1};
  site.run([=, epsilon = site.node.get_float("epsilon", 1e-5F)](const Context& context) {
    const qk::NormParams params{values_of<float>(gains), values_of<float>(shifts), epsilon};
    if (y.size() > 0) check(qk::group_norm(qk_tensor(x), qk_tensor(y), split, params, context));
  });
}

}  // namespace

Shape softmax_shape(const Node& node) {
  const Shape& shape = node.input(0)->shape;
  // Before opset 13, the axis and all after it count as one.
  const bool flattens = node.opset < 13;
  const Index axis = normal_axis(node.get_int("axis", flattens ? 1 : -1), count(shape));
  const Index end = flattens ? count(shape) : axis + 1;
  return {product(shape, 0, axis), product(shape, axis, end), product(shape, end)};
}

Operators normalize_operators() {
  const char* of_rows = "axis:int epsilon:float stash_type:1";
  return {{"GroupNormalization", prepare_group_norm, "epsilon:float num_groups:int stash_type:1"},
          {"InstanceNormalization", prepare_group_norm, "epsilon:float"},
          {"LayerNormalization", prepare_row_norm, of_rows},
          {"LogSoftmax", prepare_softmax, "axis:int"},
          {"RMSNormalization", prepare_row_norm, of_rows},
          {"Softmax", prepare_softmax, "axis:int"},
          {"com.microsoft.SkipLayerNormalization", prepare_row_norm, "epsilon:float"}};
}

}  // namespace runner
