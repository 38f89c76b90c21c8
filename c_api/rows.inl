// Normalization, softmax and rotary embeddings.

namespace {

qk::NormParams read_norm(Reader& in, const qk_norm_params* params, float epsilon) {
  const auto given = in.optional("params", params);
  return {in.list("gain", given.gain, 1.0F),
          in.list("shift", given.shift, 0.0F),
          epsilon,
          from_c(given.x),
          from_c(given.y),
          from_c(given.residual)};
}

qk_status normalize_rows(decltype(&qk::layer_norm) run, const qk_const_matrix* x,
                         const qk_matrix* y, float epsilon, const qk_norm_params* params,
                         const qk_norm_extras* extras, const qk_context* context, qk_error* error) {
  return enter(error, [&](Reader& in) -> Status {
    const qk::ConstMatrix from = in.view("x", x);
    const qk::Matrix to = in.view("y", y);
    const qk::NormParams norm = read_norm(in, params, epsilon);
    const auto given = in.optional("extras", extras);
    qk::NormExtras more{in.optional_view("residual", given.residual),
                        in.optional_view("sum", given.sum),
                        in.optional_view("floats", given.floats)};
    qk::RowQuantization rows;
    if (given.rows != nullptr) {
      rows = read_rows(in, given.rows);
      more.rows = &rows;
    }
    const qk::Context host = in.context(context);
    QK_TRY(in.fault());
    return run(from, to, norm, host, more);
  });
}

}  // namespace

qk_status qk_layer_norm(const qk_const_matrix* x, const qk_matrix* y, float epsilon,
                        const qk_norm_params* params, const qk_norm_extras* extras,
                        const qk_context* context, qk_error* error) {
  return normalize_rows(qk::layer_norm, x, y, epsilon, params, extras, context, error);
}

qk_status qk_rms_norm(const qk_const_matrix* x, const qk_matrix* y, float epsilon,
                      const qk_norm_params* params, const qk_norm_extras* extras,
                      const qk_context* context, qk_error* error) {
  return normalize_rows(qk::rms_norm, x, y, epsilon, params, extras, context, error);
}

qk_status qk_group_norm(const qk_const_tensor* x, const qk_tensor* y, size_t groups, int32_t axis,
                        float epsilon, const qk_norm_params* params, const qk_context* context,
                        qk_error* error) {
  const auto read = [&](Reader& in) { return read_norm(in, params, epsilon); };
  return unary(x, y, context, error, read, [&](auto& from, auto& to, auto& given, auto& host) {
    return qk::group_norm(from, to, {groups, axis}, given, host);
  });
}

qk_status qk_qsoftmax(const qk_const_tensor* x, const qk_tensor* y, int32_t axis,
                      const qk_softmax_params* params, const qk_context* context, qk_error* error) {
  const auto read = [&](Reader& in) -> qk::SoftmaxParams {
    const auto given = in.required("params", params);
    return {from_c(given.x), from_c(given.y), axis, in.rounding(given.rounding)};
  };
  return unary(x, y, context, error, read, qk::qsoftmax);
}

qk_status qk_masked_softmax(const qk_const_tensor* x, const qk_tensor* y, float scale,
                            const qk_masked_softmax_params* params, const qk_context* context,
                            qk_error* error) {
  const auto read = [&](Reader& in) -> qk::MaskedSoftmaxParams {
    const auto given = in.optional("params", params);
    return {scale, given.causal != 0, in.optional_view("key_counts", given.key_counts),
            in.optional_view("mask", given.mask)};
  };
  return unary(x, y, context, error, read, qk::masked_softmax);
}

qk_status qk_rotary_embedding(const qk_const_tensor* x, const qk_tensor* y, int32_t token_axis,
                              const qk_rotary_params* params, const qk_context* context,
                              qk_error* error) {
  const auto read = [&](Reader& in) -> qk::RotaryParams {
    const auto given = in.required("params", params);
    return {in.view("cosines", &given.cosines),
            in.view("sines", &given.sines),
            in.choice<qk::RotaryPairing>("pairing", given.pairing, QK_ROTARY_PAIRING_HALVES,
                                         QK_ROTARY_PAIRING_NEIGHBOURS),
            token_axis,
            given.first_position,
            in.optional_view("positions", given.positions)};
  };
  return unary(x, y, context, error, read, qk::rotary_embedding);
}

qk_status qk_rotary_tables(const qk_matrix* cosines, const qk_matrix* sines,
                           const qk_rotary_tables_params* params, const qk_context* context,
                           qk_error* error) {
  return enter(error, [&](Reader& in) -> Status {
    const qk::Matrix first = in.view("cosines", cosines);
    const qk::Matrix second = in.view("sines", sines);
    const auto given = in.optional("params", params);
    const qk::Context host = in.context(context);
    QK_TRY(in.fault());
    qk::RotaryFrequencies frequencies{};
    if (!qk::detail::is_zero(given.base)) frequencies.base = given.base;
    frequencies.each = given.each;
    return qk::rotary_tables(first, second, frequencies, host);
  });
}

qk_status qk_rotary_frequencies(float base, float* frequencies, size_t pairs, qk_error* error) {
  return report(error, qk::rotary_frequencies(base, frequencies, pairs));
}
