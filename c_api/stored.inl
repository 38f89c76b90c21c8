// Storing weights as bytes, and opening those.

static_assert(QK_STORED_ALIGNMENT == qk::stored_alignment);

namespace {

qk::OpenOptions read_open_options(Reader& in, const qk_open_options* options) {
  const auto given = in.optional("options", options);
  return {given.verify_checksum != 0, given.copy != 0, from_c(given.memory)};
}

template <class Handle>
qk_status store(const Handle* weights, const qk_memory* memory, qk_error* error) {
  return guard(error, [&]() -> Status {
    QK_TRY(check_given("weights", weights));
    QK_TRY(check_given("memory", memory));
    return qk::store_weights(weights->object, from_c(*memory));
  });
}

template <class Open, class Handle>
qk_status open_stored(const Open& open, const void* data, size_t size,
                      const qk_open_options* options, Handle** opened, qk_error* error) {
  return enter(error, [&](Reader& in) -> Status {
    const qk::OpenOptions how = read_open_options(in, options);
    QK_TRY(in.fault());
    return create("opened", opened, [&] { return open(data, size, how); });
  });
}

}  // namespace

uint32_t qk_stored_version() { return qk::stored_version; }

qk_status qk_stored_weights_size(const qk_packed_weights* weights, size_t* size, qk_error* error) {
  return ask_weights(weights, size, error, [](auto& packed) { return qk::stored_size(packed); });
}

qk_status qk_stored_block_weights_size(const qk_block_weights* weights, size_t* size,
                                       qk_error* error) {
  return ask_weights(weights, size, error, [](auto& packed) { return qk::stored_size(packed); });
}

qk_status qk_store_weights(const qk_packed_weights* weights, const qk_memory* memory,
                           qk_error* error) {
  return store(weights, memory, error);
}

qk_status qk_store_block_weights(const qk_block_weights* weights, const qk_memory* memory,
                                 qk_error* error) {
  return store(weights, memory, error);
}

qk_status qk_stored_info(const void* data, size_t size, qk_stored_kind* kind, uint32_t* version,
                         size_t* stored_size, qk_error* error) {
  const qk::Result<qk::StoredInfo> info = qk::stored_info(data, size);
  if (!info.ok()) return report(error, info.status());
  if (kind != nullptr) *kind = static_cast<qk_stored_kind>(info->kind);
  if (version != nullptr) *version = info->version;
  if (stored_size != nullptr) *stored_size = info->size;
  return QK_OK;
}

qk_status qk_opened_size(const void* data, size_t size, const qk_open_options* options,
                         size_t* needed, qk_error* error) {
  return enter(error, [&](Reader& in) -> Status {
    const qk::OpenOptions how = read_open_options(in, options);
    QK_TRY(in.fault());
    return answer("needed", needed, [&] { return qk::opened_size(data, size, how); });
  });
}

qk_status qk_open_weights(const void* data, size_t size, const qk_open_options* options,
                          qk_packed_weights** opened, qk_error* error) {
  return open_stored(qk::open_weights, data, size, options, opened, error);
}

qk_status qk_open_block_weights(const void* data, size_t size, const qk_open_options* options,
                                qk_block_weights** opened, qk_error* error) {
  return open_stored(qk::open_block_weights, data, size, options, opened, error);
}

qk_bool qk_packed_weights_in_place(const qk_packed_weights* weights) {
  return weights != nullptr && weights->object.in_place();
}

qk_bool qk_block_weights_in_place(const qk_block_weights* weights) {
  return weights != nullptr && weights->object.in_place();
}

qk_status qk_stored_checksum(const void* data, size_t size, uint64_t seed, uint64_t* checksum,
                             qk_error* error) {
  return guard(error, [&]() -> Status {
    if (size != 0) QK_TRY(check_given("data", data));
    QK_TRY(check_given("checksum", checksum));
    *checksum = qk::stored_checksum(data, size, seed);
    return {};
  });
}
