// Sums, products, tables, float steps, and moving data.

namespace {

qk::UnaryParams read_unary(Reader& in, const qk_unary_params* params) {
  const auto given = in.required("params", params);
  return {from_c(given.x), from_c(given.y), in.activation(given.activation),
          in.rounding(given.rounding), in.multipliers(given.multiplier)};
}

qk::FloatStep read_step(Reader& in, const char* name, const qk_float_step_params* step) {
  const auto given = in.optional(name, step);
  return {in.choice<qk::FloatFunction>("function", given.function, QK_FLOAT_FUNCTION_IDENTITY,
                                       QK_FLOAT_FUNCTION_ERF),
          in.choice<qk::FloatCombine>("combine", given.combine, QK_FLOAT_COMBINE_NONE,
                                      QK_FLOAT_COMBINE_MULTIPLY),
          in.activation(given.activation)};
}

qk_status combine_codes(decltype(&qk::qadd) run, const qk_const_tensor* a, const qk_const_tensor* b,
                        const qk_tensor* y, const qk_binary_params* params,
                        const qk_context* context, qk_error* error) {
  const auto read = [&](Reader& in) -> qk::BinaryParams {
    const auto given = in.required("params", params);
    return {from_c(given.a),
            from_c(given.b),
            from_c(given.y),
            in.activation(given.activation),
            in.rounding(given.rounding),
            in.multipliers(given.multipliers)};
  };
  return binary(a, b, y, context, error, read, run);
}

}  // namespace

qk_status qk_qadd(const qk_const_tensor* a, const qk_const_tensor* b, const qk_tensor* y,
                  const qk_binary_params* params, const qk_context* context, qk_error* error) {
  return combine_codes(qk::qadd, a, b, y, params, context, error);
}

qk_status qk_qsub(const qk_const_tensor* a, const qk_const_tensor* b, const qk_tensor* y,
                  const qk_binary_params* params, const qk_context* context, qk_error* error) {
  return combine_codes(qk::qsub, a, b, y, params, context, error);
}

qk_status qk_qmul(const qk_const_tensor* a, const qk_const_tensor* b, const qk_tensor* y,
                  const qk_binary_params* params, const qk_context* context, qk_error* error) {
  return combine_codes(qk::qmul, a, b, y, params, context, error);
}

double qk_sigmoid(double x, void* /*host*/) { return qk::sigmoid(x); }
double qk_tanh(double x, void* /*host*/) { return qk::tanh(x); }
double qk_hard_swish(double x, void* /*host*/) { return qk::hard_swish(x); }
double qk_gelu(double x, void* /*host*/) { return qk::gelu(x); }
double qk_gelu_tanh(double x, void* /*host*/) { return qk::gelu_tanh(x); }

qk_status qk_lookup_table_fill(qk_type x_type, qk_type y_type, const qk_unary_params* params,
                               qk_real_function function, void* host, qk_lookup_table* table,
                               qk_error* error) {
  return enter(error, [&](Reader& in) -> Status {
    const qk::Type from = in.type("x_type", x_type);
    const qk::Type to = in.type("y_type", y_type);
    const qk::UnaryParams given = read_unary(in, params);
    QK_TRY(in.fault());
    if (function == nullptr) return invalid("function", "is NULL");
    return answer("table", table, [&] {
      return qk::lookup_table(from, to, given, [&](double x) { return function(x, host); });
    });
  });
}

qk_status qk_qlookup(const qk_const_tensor* x, const qk_lookup_table* table, const qk_tensor* y,
                     const qk_context* context, qk_error* error) {
  const auto read = [&](Reader& in) {
    in.given("table", table);
    return in.table(table);
  };
  return unary(x, y, context, error, read, [](auto& from, auto& to, auto* codes, auto& host) {
    return qk::qlookup(from, *codes, to, host);
  });
}

qk_status qk_float_step(const qk_const_tensor* x, const qk_const_tensor* operand,
                        const qk_tensor* y, const qk_float_step_params* step,
                        const qk_context* context, qk_error* error) {
  qk::ConstTensor second;
  const auto read = [&](Reader& in) {
    second = in.optional_view("operand", operand);
    in.given("step", step);
    return read_step(in, "step", step);
  };
  return unary(x, y, context, error, read, [&](auto& from, auto& to, auto& given, auto& host) {
    return operand != nullptr ? qk::float_step(from, second, to, given, host)
                              : qk::float_step(from, to, given, host);
  });
}

qk_status qk_copy(const qk_const_tensor* x, const qk_tensor* y, const qk_context* context,
                  qk_error* error) {
  return unary(x, y, context, error, no_params,
               [](auto& from, auto& to, int, auto& host) { return qk::copy(from, to, host); });
}

qk_status qk_remap(const qk_const_tensor* x, const qk_tensor* y, const qk_remap_params* params,
                   const qk_context* context, qk_error* error) {
  const auto read = [&](Reader& in) { return in.required("params", params); };
  return unary(x, y, context, error, read, [](auto& from, auto& to, auto& given, auto& host) {
    qk::RemapParams lists{{}, given.fill};
    for (size_t axis = 0; given.sources != nullptr && axis < to.shape.size(); ++axis)
      lists.sources[axis] = given.sources[axis];
    return qk::remap(from, to, lists, host);
  });
}
