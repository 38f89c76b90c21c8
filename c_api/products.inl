// Products whose operands are not packed beforehand.

qk_status qk_matmul_workspace_size(size_t a_rank, const size_t* a_shape, size_t b_rank,
                                   const size_t* b_shape, size_t concurrency, size_t* size,
                                   qk_error* error) {
  return enter(error, [&](Reader& in) -> Status {
    const qk::Dims a = in.dims("a_shape", a_rank, a_shape);
    const qk::Dims b = in.dims("b_shape", b_rank, b_shape);
    QK_TRY(in.fault());
    return answer("size", size, [&] { return qk::matmul_workspace_size(a, b, concurrency); });
  });
}

qk_status qk_qmatmul(const qk_const_tensor* a, const qk_const_tensor* b, const qk_tensor* y,
                     float gain, const qk_matmul_params* params, const qk_context* context,
                     qk_error* error) {
  const auto read = [&](Reader& in) -> qk::MatmulParams {
    const auto given = in.required("params", params);
    return {in.channels("a", given.a),
            in.channels("b", given.b),
            from_c(given.y),
            in.activation(given.activation),
            gain,
            in.rounding(given.rounding),
            in.multipliers(given.multipliers),
            given.a_per_matrix != 0,
            given.b_per_matrix != 0};
  };
  return binary(a, b, y, context, error, read, qk::qmatmul);
}

qk_status qk_float_matmul_workspace_size(size_t concurrency, size_t* size, qk_error* error) {
  return report(error,
                answer("size", size, [&] { return qk::float_matmul_workspace_size(concurrency); }));
}

qk_status qk_float_matmul(const qk_const_tensor* a, const qk_const_tensor* b, const qk_tensor* y,
                          float scale, const qk_float_matmul_params* params,
                          const qk_context* context, qk_error* error) {
  const auto read = [&](Reader& in) -> qk::FloatMatmulParams {
    const auto given = in.optional("params", params);
    return {scale, given.bias, in.activation(given.activation)};
  };
  return binary(a, b, y, context, error, read, qk::float_matmul);
}

qk_status qk_float_conv_workspace_size(size_t concurrency, size_t* size, qk_error* error) {
  return report(error,
                answer("size", size, [&] { return qk::float_conv_workspace_size(concurrency); }));
}

qk_status qk_float_conv(const qk_const_image* x, const float* weights, const qk_image* y,
                        const qk_float_conv_params* params, const qk_context* context,
                        qk_error* error) {
  const auto read = [&](Reader& in) -> qk::FloatConvParams {
    const auto given = in.required("params", params);
    return {in.window(given.window), or_one(given.groups), given.bias,
            in.activation(given.activation)};
  };
  return unary(x, y, context, error, read, [&](auto& from, auto& to, auto& given, auto& host) {
    return qk::float_conv(from, weights, to, given, host);
  });
}
