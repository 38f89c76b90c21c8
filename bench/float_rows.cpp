#include "float_rows.hpp"

#include <cstdint>

#include "arguments.hpp"
#include "qk/reference/reference.hpp"

namespace bench {
namespace {

// A call's tensors. The operand's floats also serve as shifts, masks and tables.
struct FloatCall {
  const Problem& p;
  const qk::Context* context;
  const float* numbers = p.operand.data<float>();
  qk::ConstTensor x{};
  qk::Tensor y{};
  qk::RowQuantization rows{};

  void view(Bytes& output) {
    const std::size_t channels = p.input_channels;
    const auto [height, width] = p.input;
    x = {{p.x.data(), p.bytes ? qk::Type::uint8 : qk::Type::float32},
         {p.batch, height, width, channels}};
    if (p.nchw) x.strides = {channels * height * width, width, 1, height * width};
    y = {{output.data(), p.float_output ? qk::Type::float32 : qk::Type::uint8}, x.shape, x.strides};
    if (!p.per_row) return;
    rows = {output.data<float>(), output.data<std::int32_t>() + p.batch, p.rotated,
            p.rotated ? 64U : 0U};
    y.data.address = rows.zero_points + p.batch;
  }

  [[nodiscard]] qk::ConstMatrix matrix(qk::ConstPointer data) const {
    return {data, p.batch, p.input_channels};
  }
  [[nodiscard]] qk::Matrix y_matrix() const { return {y.data, p.batch, p.input_channels}; }

  void norm() const {
    namespace reference = qk::detail::reference;
    qk::NormParams params{p.channel_scales, 0.0F, 1e-5F, p.x_q, p.y_q};
    const bool centres = p.op_word != "rms_norm";
    if (centres) params.shift = {numbers, p.input_channels};
    if (p.op_word == "group_norm") {
      if (context == nullptr) return reference::group_norm(x, y, {p.groups, -1}, params);
      return require_ok(qk::group_norm(x, y, {p.groups, -1}, params, *context));
    }
    qk::NormExtras extras;
    if (p.skip) extras.residual = matrix(numbers);
    if (p.per_row) extras.rows = &rows;
    if (context == nullptr)
      return reference::normalize_each_row(centres, matrix(x.data), y_matrix(), params, extras);
    require_ok((centres ? qk::layer_norm : qk::rms_norm)(matrix(x.data), y_matrix(), params,
                                                         *context, extras));
  }

  void softmax() const {
    qk::MaskedSoftmaxParams params{1.0F, p.causal};
    if (p.masked) params.mask = {numbers, {p.input_channels}};
    if (context == nullptr) return qk::detail::reference::masked_softmax(x, y, params);
    require_ok(qk::masked_softmax(x, y, params, *context));
  }

  void rotary() const {
    const std::size_t tokens = p.input.width;
    const std::size_t pairs = p.input_channels / 2;
    const qk::RotaryParams params{
        {numbers, tokens, pairs},
        {numbers + tokens * pairs, tokens, pairs},
        p.interleaved ? qk::RotaryPairing::neighbours : qk::RotaryPairing::halves};
    if (context == nullptr) return qk::detail::reference::rotary_embedding(x, y, params);
    require_ok(qk::rotary_embedding(x, y, params, *context));
  }

  void row_codes() const {
    if (context == nullptr)
      return qk::detail::reference::quantize_rows(matrix(x.data), y_matrix(), rows);
    require_ok(qk::quantize_rows(matrix(x.data), y_matrix(), rows, *context));
  }

  void rotate() const {
    constexpr std::size_t rotation = 64;
    if (context == nullptr)
      return qk::detail::reference::rotate_rows(matrix(x.data), y_matrix(), rotation);
    require_ok(qk::rotate_rows(matrix(x.data), y_matrix(), rotation, *context));
  }

  void weights() const {
    const qk::QuantizeWeightsParams params{0, rows.rotation};
    if (context == nullptr)
      return qk::detail::reference::quantize_weights(matrix(x.data), y_matrix(), rows.scales,
                                                     params);
    require_ok(qk::quantize_weights(matrix(x.data), y_matrix(), rows.scales, params, *context));
  }
};

}  // namespace

qk::FloatStep float_step_of(Step step) {
  using qk::FloatFunction;
  static constexpr qk::FloatStep from_gelu_on[] = {
      {FloatFunction::gelu},
      {FloatFunction::gelu_tanh},
      {FloatFunction::silu},
      {FloatFunction::sigmoid},
      {FloatFunction::tanh},
      {FloatFunction::exp},
      {FloatFunction::erf},
      {FloatFunction::silu, qk::FloatCombine::multiply},
      {FloatFunction::identity, qk::FloatCombine::add}};
  if (step < Step::gelu) throw std::runtime_error("the row needs a float step");
  return from_gelu_on[static_cast<int>(step) - static_cast<int>(Step::gelu)];
}

void run_float_step(const Problem& p, const qk::ConstTensor& x, const qk::Tensor& y,
                    const qk::Context* context) {
  const qk::FloatStep step = float_step_of(p.step);
  const qk::ConstTensor operand{p.operand.data<float>(), y.shape};
  if (context == nullptr) return qk::detail::reference::float_step(x, operand, y, step);
  require_ok(step.combine == qk::FloatCombine::none
                 ? qk::float_step(x, y, step, *context)
                 : qk::float_step(x, operand, y, step, *context));
}

void run_float_rows(const Problem& p, Bytes& output, const qk::Context* context) {
  FloatCall call{p, context};
  call.view(output);
  if (p.op_word == "float_step") return run_float_step(p, call.x, call.y, context);
  if (p.op_word == "masked_softmax") return call.softmax();
  if (p.op_word == "rotary") return call.rotary();
  if (p.op_word == "rotate_rows") return call.rotate();
  if (p.op_word == "row_codes") return call.row_codes();
  if (p.op_word == "quantize_weights") return call.weights();
  call.norm();
}

}  // namespace bench
