// Between floats and codes.

namespace {

qk::QuantizeParams read_quantize(Reader& in, const qk_quantize_params* params, int32_t axis) {
  const auto given = in.required("params", params);
  return {in.channels("quantization", given.quantization), in.activation(given.activation), axis,
          in.rounding(given.rounding)};
}

qk::RowQuantization read_rows(Reader& in, const qk_row_quantization* rows) {
  const auto given = in.required("rows", rows);
  return {given.scales, given.zero_points, given.symmetric != 0, given.rotation};
}

}  // namespace

qk_status qk_quantize(const qk_const_tensor* x, const qk_tensor* y, int32_t axis,
                      const qk_quantize_params* params, const qk_context* context,
                      qk_error* error) {
  const auto read = [&](Reader& in) { return read_quantize(in, params, axis); };
  return unary(x, y, context, error, read, qk::quantize);
}

qk_status qk_dequantize(const qk_const_tensor* x, const qk_tensor* y, int32_t axis,
                        const qk_quantize_params* params, const qk_context* context,
                        qk_error* error) {
  const auto read = [&](Reader& in) { return read_quantize(in, params, axis); };
  return unary(x, y, context, error, read, qk::dequantize);
}

qk_status qk_requantize(const qk_const_tensor* x, const qk_tensor* y, int32_t axis,
                        const qk_requantize_params* params, const qk_context* context,
                        qk_error* error) {
  const auto read = [&](Reader& in) -> qk::RequantizeParams {
    const auto given = in.required("params", params);
    return {in.channels("x", given.x),       in.channels("y", given.y),
            in.activation(given.activation), axis,
            in.rounding(given.rounding),     in.multipliers(given.multipliers)};
  };
  return unary(x, y, context, error, read, qk::requantize);
}

qk_status qk_quantize_dynamic(const qk_const_tensor* x, const qk_tensor* y, qk_quantization* chosen,
                              const qk_context* context, qk_error* error) {
  return unary(x, y, context, error, no_params, [&](auto& from, auto& to, int, auto& host) {
    return answer("chosen", chosen, [&] { return qk::quantize_dynamic(from, to, host); });
  });
}

qk_status qk_quantize_dynamic_rows(const qk_const_matrix* x, const qk_matrix* y, float* scales,
                                   int32_t* zero_points, const qk_context* context,
                                   qk_error* error) {
  return unary(x, y, context, error, no_params, [&](auto& from, auto& to, int, auto& host) {
    return qk::quantize_dynamic_rows(from, to, scales, zero_points, host);
  });
}

qk_status qk_quantize_rows(const qk_const_matrix* x, const qk_matrix* y,
                           const qk_row_quantization* rows, const qk_context* context,
                           qk_error* error) {
  const auto read = [&](Reader& in) { return read_rows(in, rows); };
  return unary(x, y, context, error, read, qk::quantize_rows);
}

qk_status qk_quantize_weights(const qk_const_matrix* weights, const qk_matrix* y, float* scales,
                              const qk_quantize_weights_params* params, const qk_context* context,
                              qk_error* error) {
  return enter(error, [&](Reader& in) -> Status {
    const qk::ConstMatrix from = in.view("weights", weights);
    const qk::Matrix to = in.view("y", y);
    const auto given = in.optional("params", params);
    const qk::Context host = in.context(context);
    QK_TRY(in.fault());
    return qk::quantize_weights(from, to, scales, {given.axis, given.rotation}, host);
  });
}

qk_status qk_rotate_rows(const qk_const_matrix* x, const qk_matrix* y, size_t rotation,
                         const qk_context* context, qk_error* error) {
  const auto read = [&](Reader& /*in*/) { return rotation; };
  return unary(x, y, context, error, read, qk::rotate_rows);
}
