// Attention on floats, on codes, and over a KV cache.

namespace {

qk::AttentionParams read_attention(Reader& in, const char* name, const qk_attention_params* params,
                                   float scale) {
  const auto given = in.optional(name, params);
  return {scale, given.causal != 0, given.key_counts, in.optional_view("mask", given.mask)};
}

// All zeros leave `ours` at its default.
void read_intermediate(Reader& in, const char* name, const qk_attention_intermediate& theirs,
                       qk::AttentionIntermediate& ours) {
  const qk::Quantization quantization = from_c(theirs.quantization);
  if (theirs.type != 0 || !qk::detail::is_zero(quantization.scale) || quantization.zero_point != 0)
    ours = {in.type(name, theirs.type), quantization};
}

qk::KvCacheDesc read_cache(Reader& in, const qk_kv_cache_desc* desc) {
  const auto given = in.required("desc", desc);
  return {given.heads, given.key_size, given.value_size, given.capacity};
}

qk::KvCacheDesc desc_of(const qk_kv_cache* cache) {
  return cache != nullptr ? cache->object.desc() : qk::KvCacheDesc{};
}

qk_status size_for_shapes(decltype(&qk::attention_workspace_size) query, size_t rank,
                          const size_t* k_shape, const size_t* v_shape, size_t concurrency,
                          size_t* size, qk_error* error) {
  return enter(error, [&](Reader& in) -> Status {
    const qk::Dims k = in.dims("k_shape", rank, k_shape);
    const qk::Dims v = in.dims("v_shape", rank, v_shape);
    QK_TRY(in.fault());
    return answer("size", size, [&] { return query(k, v, concurrency); });
  });
}

template <class Read, class Run>
qk_status attend(const qk_const_tensor* q, const qk_const_tensor* k, const qk_const_tensor* v,
                 const qk_tensor* y, const qk_context* context, qk_error* error, const Read& read,
                 const Run& run) {
  return enter(error, [&](Reader& in) -> Status {
    const qk::ConstTensor queries = in.view("q", q);
    const qk::ConstTensor keys = in.view("k", k);
    const qk::ConstTensor values = in.view("v", v);
    const qk::Tensor to = in.view("y", y);
    const auto params = read(in);
    const qk::Context host = in.context(context);
    QK_TRY(in.fault());
    return run(queries, keys, values, to, params, host);
  });
}

}  // namespace

qk_status qk_attention_workspace_size(size_t rank, const size_t* k_shape, const size_t* v_shape,
                                      size_t concurrency, size_t* size, qk_error* error) {
  return size_for_shapes(qk::attention_workspace_size, rank, k_shape, v_shape, concurrency, size,
                         error);
}

qk_status qk_attention(const qk_const_tensor* q, const qk_const_tensor* k, const qk_const_tensor* v,
                       const qk_tensor* y, float scale, const qk_attention_params* params,
                       const qk_context* context, qk_error* error) {
  const auto read = [&](Reader& in) { return read_attention(in, "params", params, scale); };
  return attend(q, k, v, y, context, error, read, qk::attention);
}

qk_status qk_qattention_workspace_size(size_t rank, const size_t* k_shape, const size_t* v_shape,
                                       size_t concurrency, size_t* size, qk_error* error) {
  return size_for_shapes(qk::qattention_workspace_size, rank, k_shape, v_shape, concurrency, size,
                         error);
}

qk_status qk_qattention(const qk_const_tensor* q, const qk_const_tensor* k,
                        const qk_const_tensor* v, const qk_tensor* y, float scale, float gain,
                        const qk_qattention_params* params, const qk_context* context,
                        qk_error* error) {
  const auto read = [&](Reader& in) {
    const auto given = in.required("params", params);
    qk::QAttentionParams ours{from_c(given.q), from_c(given.k), from_c(given.v), from_c(given.y),
                              read_attention(in, "attention", given.attention, scale)};
    read_intermediate(in, "probabilities", given.probabilities, ours.probabilities);
    read_intermediate(in, "scores", given.scores, ours.scores);
    ours.gain = gain;
    ours.table = in.table(given.table);
    ours.mask = from_c(given.mask);
    read_intermediate(in, "masked_scores", given.masked_scores, ours.masked_scores);
    ours.integer_softmax = given.integer_softmax != 0;
    return ours;
  };
  return attend(q, k, v, y, context, error, read, qk::qattention);
}

qk_status qk_kv_cache_size(const qk_kv_cache_desc* desc, size_t* size, qk_error* error) {
  return size_of_described(read_cache, qk::kv_cache_size, desc, size, error);
}

qk_status qk_kv_cache_create(const qk_kv_cache_desc* desc, const qk_memory* memory,
                             qk_kv_cache** cache, qk_error* error) {
  return create_described(read_cache, qk::kv_cache, desc, memory, "cache", cache, error);
}

void qk_kv_cache_destroy(qk_kv_cache* cache) { delete cache; }

size_t qk_kv_cache_length(const qk_kv_cache* cache) {
  return cache != nullptr ? cache->object.length() : 0;
}

size_t qk_kv_cache_heads(const qk_kv_cache* cache) { return desc_of(cache).heads; }
size_t qk_kv_cache_key_size(const qk_kv_cache* cache) { return desc_of(cache).key_size; }
size_t qk_kv_cache_value_size(const qk_kv_cache* cache) { return desc_of(cache).value_size; }
size_t qk_kv_cache_capacity(const qk_kv_cache* cache) { return desc_of(cache).capacity; }

qk_status qk_kv_append(qk_kv_cache* cache, const qk_const_tensor* k, const qk_const_tensor* v,
                       const qk_context* context, qk_error* error) {
  return enter(error, [&](Reader& in) -> Status {
    in.given("cache", cache);
    const qk::ConstTensor keys = in.view("k", k);
    const qk::ConstTensor values = in.view("v", v);
    const qk::Context host = in.context(context);
    QK_TRY(in.fault());
    return qk::kv_append(cache->object, keys, values, host);
  });
}

qk_status qk_kv_roll_back(qk_kv_cache* cache, size_t length, qk_error* error) {
  return guard(error, [&]() -> Status {
    QK_TRY(check_given("cache", cache));
    return qk::kv_roll_back(cache->object, length);
  });
}

qk_status qk_cached_attention_workspace_size(const qk_kv_cache_desc* desc, size_t concurrency,
                                             size_t* size, qk_error* error) {
  const auto query = [&](const qk::KvCacheDesc& given) {
    return qk::cached_attention_workspace_size(given, concurrency);
  };
  return size_of_described(read_cache, query, desc, size, error);
}

qk_status qk_cached_attention(const qk_const_tensor* q, const qk_kv_cache* cache,
                              const qk_tensor* y, float scale, const qk_attention_params* params,
                              const qk_context* context, qk_error* error) {
  return enter(error, [&](Reader& in) -> Status {
    const qk::ConstTensor queries = in.view("q", q);
    in.given("cache", cache);
    const qk::Tensor to = in.view("y", y);
    const qk::AttentionParams given = read_attention(in, "params", params, scale);
    const qk::Context host = in.context(context);
    QK_TRY(in.fault());
    return qk::cached_attention(queries, cache->object, to, given, host);
  });
}
