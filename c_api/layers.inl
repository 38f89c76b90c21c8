// Dense layers and convolutions: their weights, their output stages and their calls.

namespace {

qk::PackOptions read_pack_options(Reader& in, const qk_pack_options* options) {
  const auto given = in.optional("options", options);
  return {from_c(given.memory), given.compact != 0, from_c(given.typical_input),
          given.typical_rows};
}

qk::DenseDesc read_dense(Reader& in, const qk_dense_desc* desc) {
  const auto given = in.required("desc", desc);
  return {
      given.output_channels, given.input_channels, in.channels("quantization", given.quantization),
      in.choice<qk::DenseLayout>("layout", given.layout, QK_DENSE_LAYOUT_NK, QK_DENSE_LAYOUT_KN)};
}

qk::ConvTransposeDesc read_conv_transpose(Reader& in, const qk_conv_desc* desc) {
  const auto given = in.required("desc", desc);
  return {
      {given.output_channels, given.input_channels, in.window(given.window),
       in.channels("quantization", given.quantization), or_one(given.groups),
       in.choice<qk::ConvLayout>("layout", given.layout, QK_CONV_LAYOUT_OIHW, QK_CONV_LAYOUT_IOHW)},
      from_c(given.output_padding)};
}

qk::ConvDesc read_conv(Reader& in, const qk_conv_desc* desc) {
  const qk::ConvTransposeDesc given = read_conv_transpose(in, desc);
  if (given.output_padding.height != 0 || given.output_padding.width != 0)
    in.refuse(invalid("output_padding", "is only for a transposed convolution"));
  return given.conv;
}

template <class Read, class Query, class Desc>
qk_status packed_size(const Read& read, const Query& query, const Desc* desc,
                      const qk_pack_options* options, size_t* size, qk_error* error) {
  return enter(error, [&](Reader& in) -> Status {
    const auto layer = read(in, desc);
    const qk::PackOptions how = read_pack_options(in, options);
    QK_TRY(in.fault());
    return answer("size", size, [&] { return query(layer, how); });
  });
}

template <class Read, class Pack, class Desc>
qk_status pack_weights(const Read& read, const Pack& pack, const void* weights, qk_type type,
                       const Desc* desc, const qk_pack_options* options, qk_packed_weights** packed,
                       qk_error* error) {
  return enter(error, [&](Reader& in) -> Status {
    const qk::ConstPointer source{weights, in.type("weights", type)};
    const auto layer = read(in, desc);
    const qk::PackOptions how = read_pack_options(in, options);
    QK_TRY(in.fault());
    return create("packed", packed, [&] { return pack(source, layer, how); });
  });
}

qk::Bias read_bias(Reader& in, const qk_bias& bias) {
  if (bias.data == nullptr && bias.count == 0) return {};
  if (bias.count == 0) in.refuse(invalid("bias", "has data, and a count of 0"));
  return {{bias.data, in.type("bias", bias.type)}, bias.count};
}

// The arguments of output_stage. It points into itself, so it stays where it is made.
struct StageArguments {
  qk::Type type;
  qk::ChannelQuantization input;
  qk::Quantization output;
  qk::Bias bias;
  qk::Activation activation;
  qk::StageOptions options;
  qk::ResidualAdd residual;
};

void read_stage(Reader& in, const qk_output_stage_desc* desc, StageArguments& stage) {
  const auto given = in.required("desc", desc);
  stage.type = in.type("desc", given.type);
  stage.input = in.channels("input", given.input);
  stage.output = from_c(given.output);
  stage.bias = read_bias(in, given.bias);
  stage.activation = in.activation(given.activation);
  qk::StageOptions& options = stage.options;
  options.rounding = in.rounding(given.rounding);
  options.multipliers = in.multipliers(given.multipliers);
  options.gain = in.list("gain", given.gain, 1.0F);
  options.shift = in.list("shift", given.shift, 0.0F);
  options.slope = in.list("slope", given.slope, 1.0F);
  options.table = in.table(given.table);
  if (given.residual != nullptr) {
    const auto add = in.required("residual", given.residual);
    stage.residual = {from_c(add.residual), from_c(add.sum), in.activation(add.activation),
                      add.residual_first != 0, in.multipliers(add.multipliers)};
    options.residual = &stage.residual;
  }
  options.memory = from_c(given.memory);
  if (given.float_step != nullptr)
    options.float_step = qk::stage_step(read_step(in, "float_step", given.float_step));
  options.dynamic = given.dynamic != 0;
}

template <class Run, class X, class Y, class Extras>
qk_status run_layer(const Run& run, const X* x, const qk_packed_weights* weights,
                    const qk_output_stage* stage, const Y* y, const Extras* extras,
                    const qk_context* context, qk_error* error) {
  return enter(error, [&](Reader& in) -> Status {
    const auto from = in.view("x", x);
    in.given("weights", weights);
    in.given("stage", stage);
    const auto to = in.view("y", y);
    const Extras given = in.optional("extras", extras);
    const qk::ChannelQuantization* input = in.optional_channels("input", given.input);
    const auto residual = in.optional_view("residual", given.residual);
    const qk::Context host = in.context(context);
    QK_TRY(in.fault());
    return run(from, weights->object, stage->object, to, host, {input, residual});
  });
}

}  // namespace

qk_status qk_packed_dense_size(const qk_dense_desc* desc, const qk_pack_options* options,
                               size_t* size, qk_error* error) {
  return packed_size(read_dense, qk::packed_dense_size, desc, options, size, error);
}

qk_status qk_packed_conv_size(const qk_conv_desc* desc, const qk_pack_options* options,
                              size_t* size, qk_error* error) {
  return packed_size(read_conv, qk::packed_conv_size, desc, options, size, error);
}

qk_status qk_packed_conv_transpose_size(const qk_conv_desc* desc, const qk_pack_options* options,
                                        size_t* size, qk_error* error) {
  return packed_size(read_conv_transpose, qk::packed_conv_transpose_size, desc, options, size,
                     error);
}

qk_status qk_pack_dense(const void* weights, qk_type type, const qk_dense_desc* desc,
                        const qk_pack_options* options, qk_packed_weights** packed,
                        qk_error* error) {
  return pack_weights(read_dense, qk::pack_dense, weights, type, desc, options, packed, error);
}

qk_status qk_pack_conv(const void* weights, qk_type type, const qk_conv_desc* desc,
                       const qk_pack_options* options, qk_packed_weights** packed,
                       qk_error* error) {
  return pack_weights(read_conv, qk::pack_conv, weights, type, desc, options, packed, error);
}

qk_status qk_pack_conv_transpose(const void* weights, qk_type type, const qk_conv_desc* desc,
                                 const qk_pack_options* options, qk_packed_weights** packed,
                                 qk_error* error) {
  return pack_weights(read_conv_transpose, qk::pack_conv_transpose, weights, type, desc, options,
                      packed, error);
}

void qk_packed_weights_destroy(qk_packed_weights* weights) { delete weights; }

qk_isa qk_packed_weights_isa(const qk_packed_weights* weights) {
  return weights != nullptr ? to_c(weights->object.isa()) : 0;
}

size_t qk_packed_weights_output_channels(const qk_packed_weights* weights) {
  return weights != nullptr ? weights->object.output_channels() : 0;
}

size_t qk_packed_weights_size_bytes(const qk_packed_weights* weights) {
  return weights != nullptr ? weights->object.size_bytes() : 0;
}

const char* qk_packed_weights_algorithm(const qk_packed_weights* weights) {
  return weights != nullptr ? weights->object.algorithm() : "";
}

qk_status qk_output_stage_size(const qk_packed_weights* weights, const qk_output_stage_desc* desc,
                               size_t* size, qk_error* error) {
  return enter(error, [&](Reader& in) -> Status {
    StageArguments given{};
    in.given("weights", weights);
    read_stage(in, desc, given);
    in.given("size", size);
    QK_TRY(in.fault());
    *size = qk::output_stage_size(weights->object, given.options);
    return {};
  });
}

qk_status qk_output_stage_create(const qk_packed_weights* weights, const qk_output_stage_desc* desc,
                                 qk_output_stage** stage, qk_error* error) {
  return enter(error, [&](Reader& in) -> Status {
    StageArguments given{};
    in.given("weights", weights);
    read_stage(in, desc, given);
    QK_TRY(in.fault());
    return create("stage", stage, [&] {
      return qk::output_stage(given.type, weights->object, given.input, given.output, given.bias,
                              given.activation, given.options);
    });
  });
}

void qk_output_stage_destroy(qk_output_stage* stage) { delete stage; }

qk_status qk_dense_workspace_size(const qk_packed_weights* weights, size_t rows, size_t concurrency,
                                  size_t* size, qk_error* error) {
  return ask_weights(weights, size, error, [&](const qk::PackedWeights& packed) {
    return qk::dense_workspace_size(packed, rows, concurrency);
  });
}

qk_status qk_conv_workspace_size(const qk_packed_weights* weights, size_t batch, size_t height,
                                 size_t width, size_t concurrency, size_t* size, qk_error* error) {
  return ask_weights(weights, size, error, [&](const qk::PackedWeights& packed) {
    return qk::conv_workspace_size(packed, batch, {height, width}, concurrency);
  });
}

qk_status qk_conv_output_size(const qk_packed_weights* weights, size_t height, size_t width,
                              qk_size2* size, qk_error* error) {
  return ask_weights(weights, size, error, [&](const qk::PackedWeights& packed) {
    return qk::conv_output_size(packed, {height, width});
  });
}

qk_status qk_qdense(const qk_const_matrix* x, const qk_packed_weights* weights,
                    const qk_output_stage* stage, const qk_matrix* y, const qk_dense_extras* extras,
                    const qk_context* context, qk_error* error) {
  return run_layer(qk::qdense, x, weights, stage, y, extras, context, error);
}

qk_status qk_qconv(const qk_const_image* x, const qk_packed_weights* weights,
                   const qk_output_stage* stage, const qk_image* y, const qk_conv_extras* extras,
                   const qk_context* context, qk_error* error) {
  return run_layer(qk::qconv, x, weights, stage, y, extras, context, error);
}

qk_status qk_qconv_transpose(const qk_const_image* x, const qk_packed_weights* weights,
                             const qk_output_stage* stage, const qk_image* y,
                             const qk_conv_extras* extras, const qk_context* context,
                             qk_error* error) {
  return run_layer(qk::qconv_transpose, x, weights, stage, y, extras, context, error);
}
