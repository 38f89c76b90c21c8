#include "views.hpp"

namespace bench {

Views::Views(const Problem& p, Bytes& output) {
  qk::ConstPointer x = p.x.data();
  if (p.op == Op::requantize) x.type = qk::Type::int32;
  if (p.op == Op::quantize) x.type = qk::Type::float32;
  const qk::Pointer y = output.data();
  x_matrix = {x, p.batch, p.input_channels};
  y_matrix = {y, p.batch, p.output_channels};
  x_image = {x, p.batch, p.input.height, p.input.width, p.input_channels};
  y_image = {y, p.batch, p.output().height, p.output().width, p.output_channels};
  const qk::Dims shape{p.batch, p.input.height, p.input.width, p.input_channels};
  x_tensor = {x, shape};
  operand = {p.operand.data(), p.per_channel_operand ? qk::Dims{1, 1, 1, p.input_channels} : shape};
  y_tensor = {y, shape};
}

}  // namespace bench
