// Block-scaled weights, and the dense layer on them.

namespace {

qk::GgufDesc read_gguf(Reader& in, const qk_gguf_desc* desc) {
  const auto given = in.required("desc", desc);
  return {static_cast<qk::GgufType>(given.type), given.output_channels, given.input_channels,
          given.data, given.size};
}

qk::BlockArray read_array(Reader& in, const char* type_name, const qk_block_array& array) {
  return {array.data, array.size,
          in.choice<qk::BlockElement>(type_name, array.type, QK_BLOCK_ELEMENT_UINT4,
                                      QK_BLOCK_ELEMENT_FLOAT32),
          array.channel_stride, or_one(array.depth_stride)};
}

qk::BlockDesc read_blocks(Reader& in, const qk_block_desc* desc) {
  const auto given = in.required("desc", desc);
  const qk_block_array& zeros = given.zero_points;
  const bool has_zeros = zeros.data != nullptr || zeros.size != 0 || zeros.type != 0;
  const qk::BlockDesc blocks{
      given.output_channels,
      given.input_channels,
      given.block_size,
      read_array(in, "codes.type", given.codes),
      read_array(in, "scales.type", given.scales),
      has_zeros ? read_array(in, "zero_points.type", zeros) : qk::BlockArray{},
      given.zero_point};
  return given.as_matmul_nbits != 0 ? qk::as_matmul_nbits(blocks) : blocks;
}

qk::BlockDenseParams read_block_dense(Reader& in, const qk_block_dense_params* params) {
  const auto given = in.optional("params", params);
  return {given.bias, read_step(in, "step", given.step), in.optional_view("operand", given.operand),
          given.keep_floats != 0};
}

}  // namespace

qk_status qk_gguf_size(const qk_gguf_desc* desc, size_t* size, qk_error* error) {
  return size_of_described(read_gguf, qk::gguf_size, desc, size, error);
}

qk_status qk_packed_gguf_size(const qk_gguf_desc* desc, size_t* size, qk_error* error) {
  return size_of_described(read_gguf, qk::packed_gguf_size, desc, size, error);
}

qk_status qk_packed_blocks_size(const qk_block_desc* desc, size_t* size, qk_error* error) {
  return size_of_described(read_blocks, qk::packed_blocks_size, desc, size, error);
}

qk_status qk_pack_gguf(const qk_gguf_desc* desc, const qk_memory* memory, qk_block_weights** packed,
                       qk_error* error) {
  return create_described(read_gguf, qk::pack_gguf, desc, memory, "packed", packed, error);
}

qk_status qk_pack_blocks(const qk_block_desc* desc, const qk_memory* memory,
                         qk_block_weights** packed, qk_error* error) {
  return create_described(read_blocks, qk::pack_blocks, desc, memory, "packed", packed, error);
}

void qk_block_weights_destroy(qk_block_weights* weights) { delete weights; }

size_t qk_block_weights_output_channels(const qk_block_weights* weights) {
  return weights != nullptr ? weights->object.output_channels() : 0;
}

size_t qk_block_weights_input_channels(const qk_block_weights* weights) {
  return weights != nullptr ? weights->object.input_channels() : 0;
}

size_t qk_block_weights_activation_block(const qk_block_weights* weights) {
  return weights != nullptr ? weights->object.activation_block() : 0;
}

size_t qk_block_weights_size_bytes(const qk_block_weights* weights) {
  return weights != nullptr ? weights->object.size_bytes() : 0;
}

qk_status qk_read_block_rows(const qk_block_weights* weights, size_t first, const qk_matrix* y,
                             qk_error* error) {
  return enter(error, [&](Reader& in) -> Status {
    in.given("weights", weights);
    const qk::Matrix to = in.view("y", y);
    QK_TRY(in.fault());
    return qk::read_block_rows(weights->object, first, to);
  });
}

qk_status qk_block_dense_workspace_size(const qk_block_weights* weights, size_t rows,
                                        size_t concurrency, size_t* size, qk_error* error) {
  return ask_weights(weights, size, error, [&](const qk::BlockWeights& packed) {
    return qk::block_dense_workspace_size(packed, rows, concurrency);
  });
}

qk_status qk_block_dense(const qk_const_matrix* x, const qk_block_weights* weights,
                         const qk_matrix* y, const qk_block_dense_params* params,
                         const qk_context* context, qk_error* error) {
  const auto read = [&](Reader& in) {
    in.given("weights", weights);
    return read_block_dense(in, params);
  };
  return unary(x, y, context, error, read, [&](auto& from, auto& to, auto& given, auto& host) {
    return qk::block_dense(from, weights->object, to, given, host);
  });
}

qk_status qk_quantize_blocks(const qk_const_matrix* x, const qk_matrix* codes, float* scales,
                             size_t block_size, const qk_context* context, qk_error* error) {
  return enter(error, [&](Reader& in) -> Status {
    const qk::ConstMatrix from = in.view("x", x);
    const qk::Matrix to = in.view("codes", codes);
    const qk::Context host = in.context(context);
    QK_TRY(in.fault());
    return qk::quantize_blocks(from, to, scales, block_size, host);
  });
}

qk_status qk_block_dense_from_codes(const qk_const_matrix* codes, const float* scales,
                                    size_t block_size, const qk_block_weights* weights,
                                    const qk_matrix* y, const qk_block_dense_params* params,
                                    const qk_context* context, qk_error* error) {
  return enter(error, [&](Reader& in) -> Status {
    const qk::BlockCodes from(in.view("codes", codes), scales, block_size);
    in.given("weights", weights);
    const qk::Matrix to = in.view("y", y);
    const qk::BlockDenseParams given = read_block_dense(in, params);
    const qk::Context host = in.context(context);
    QK_TRY(in.fault());
    return qk::block_dense(from, weights->object, to, given, host);
  });
}
