// Max and average pools.

namespace {

qk::PoolParams read_pool(Reader& in, const qk_pool_params* params) {
  const auto given = in.required("params", params);
  return {in.window(given.window),
          from_c(given.x),
          from_c(given.y),
          in.activation(given.activation),
          given.ceil_mode != 0,
          given.count_padding != 0,
          in.rounding(given.rounding),
          in.multipliers(given.multiplier)};
}

}  // namespace

qk_status qk_pool_output_size(const qk_pool_params* params, size_t height, size_t width,
                              qk_size2* size, qk_error* error) {
  return enter(error, [&](Reader& in) -> Status {
    const qk::PoolParams given = read_pool(in, params);
    QK_TRY(in.fault());
    return answer("size", size, [&] { return qk::pool_output_size(given, {height, width}); });
  });
}

qk_status qk_max_pool(const qk_const_image* x, const qk_image* y, const qk_pool_params* params,
                      const qk_context* context, qk_error* error) {
  const auto read = [&](Reader& in) { return read_pool(in, params); };
  return unary(x, y, context, error, read, qk::max_pool);
}

qk_status qk_average_pool(const qk_const_image* x, const qk_image* y, const qk_pool_params* params,
                          const qk_context* context, qk_error* error) {
  const auto read = [&](Reader& in) { return read_pool(in, params); };
  return unary(x, y, context, error, read, qk::average_pool);
}

qk_status qk_global_average_pool(const qk_const_image* x, const qk_image* y,
                                 const qk_unary_params* params, const qk_context* context,
                                 qk_error* error) {
  const auto read = [&](Reader& in) { return read_unary(in, params); };
  return unary(x, y, context, error, read, qk::global_average_pool);
}
