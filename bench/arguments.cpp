#include "arguments.hpp"

#include "float_rows.hpp"

namespace bench {

Arguments::Arguments(const Problem& p, Bytes& output) {
  view_tensors(p, output);
  const qk::ChannelQuantization scales{p.channel_scales, p.weight_zero_point};
  dense = {p.output_channels, p.input_channels, scales};
  conv = {p.output_channels, p.input_channels, p.window, scales, p.groups, qk::ConvLayout::ohwi};
  stage.rounding = p.tflite        ? qk::Rounding::tflite
                   : p.tvm_nearest ? qk::Rounding::tvm_nearest
                                   : qk::Rounding::ort;
  binary = {p.x_q, p.operand_q, p.y_q, {}, stage.rounding};
  matmul = {p.x_q, scales, p.y_q};
  convert = {p.y_q};
  if (p.op == Op::dequantize) convert = {{p.channel_scales, p.x_q.zero_point}, {}, 0};
  softmax = {p.x_q, p.y_q};
  pool = {p.window, p.x_q, p.y_q};
  describe_step(p);
}

void Arguments::view_tensors(const Problem& p, Bytes& output) {
  qk::ConstPointer x = p.x.data();
  if (p.op == Op::requantize) x.type = qk::Type::int32;
  if (p.op == Op::quantize || p.op == Op::quantize_rows || p.op == Op::block_dense)
    x.type = qk::Type::float32;
  qk::Pointer y = output.data();
  if (p.float_output) y.type = qk::Type::float32;
  if (p.op == Op::quantize_rows) {
    row_scales = output.data<float>();
    row_zero_points = output.data<std::int32_t>() + p.batch;
    y.address = row_zero_points + p.batch;
  }

  const auto [height, width] = p.input;
  x_matrix = {x, p.batch, p.input_channels};
  y_matrix = {y, p.batch, p.output_channels};
  x_image = {x, p.batch, height, width, p.input_channels};
  y_image = {y, p.batch, p.output().height, p.output().width, p.output_channels};
  x_tensor = {x, {p.batch, height, width, p.input_channels}};
  y_tensor = {y, {p.batch, y_image.height, y_image.width, p.output_channels}};
  operand = {p.operand.data(), y_tensor.shape};
  if (p.per_channel_operand) operand.shape = {1, 1, 1, p.input_channels};
  if (p.nchw) x_tensor.strides = {p.input_channels * height * width, width, 1, height * width};
  if (p.op == Op::softmax) y_tensor.strides = x_tensor.strides;
  if (p.op == Op::matmul) {
    operand = {p.weights.data<std::int8_t>(), {p.batch, 1, p.depth(), p.output_channels}};
    const std::size_t matrix = p.depth() * p.output_channels;
    if (p.transposed) operand.strides = {matrix, matrix, 1, p.depth()};
  }
}

void Arguments::describe_float_step(const Problem& p) {
  const qk::FloatStep step = float_step_of(p.step);
  if (p.apart) return;
  stage.float_step = qk::stage_step(step);
  if (step.combine == qk::FloatCombine::none) return;
  dense_extras.residual = y_matrix;
  conv_extras.residual = y_image;
  dense_extras.residual.data = conv_extras.residual.data = p.operand.data<float>();
}

void Arguments::describe_step(const Problem& p) {
  if (p.step == Step::none) return;
  if (p.has_float_step()) return describe_float_step(p);
  const auto function = [&](double x) {
    return p.step == Step::table ? qk::sigmoid(x) : x < 0 ? x * Problem::slope : x;
  };
  table = value_of(qk::lookup_table(qk::Type::uint8, qk::Type::uint8, {p.y_q, p.step_q}, function));
  binary = {p.y_q, p.operand_q, p.step_q, {}, stage.rounding};
  if (p.apart) return;

  if (p.step == Step::table) stage.table = &table;
  if (p.step == Step::slope) stage.slope = Problem::slope;
  if (p.step == Step::residual) {
    residual = {p.operand_q, p.step_q};
    stage.residual = &residual;
    dense_extras.residual = y_matrix;
    conv_extras.residual = y_image;
    dense_extras.residual.data = conv_extras.residual.data = p.operand.data();
  }
}

}  // namespace bench
