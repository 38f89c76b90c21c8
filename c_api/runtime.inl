// The version, instruction sets and the thread pool.

int32_t qk_version() { return QK_VERSION; }

int32_t qk_isa_count() { return static_cast<int32_t>(qk::detail::isa_count); }
const char* qk_isa_name(qk_isa isa) { return qk::isa_name(static_cast<qk::Isa>(isa)); }
qk_bool qk_isa_available(qk_isa isa) { return qk::isa_available(static_cast<qk::Isa>(isa)); }
qk_isa qk_active_isa() { return to_c(qk::active_isa()); }

qk_status qk_parse_isa(const char* name, qk_isa* isa, qk_error* error) {
  return guard(error, [&]() -> Status {
    QK_TRY(check_given("name", name));
    return answer("isa", isa, [&] { return qk::parse_isa(name); });
  });
}

qk_status qk_set_max_isa(qk_isa cap, qk_error* error) {
  return report(error, qk::set_max_isa(static_cast<qk::Isa>(cap)));
}

qk_status qk_thread_pool_create(size_t threads, qk_thread_pool** pool, qk_error* error) {
  return guard(error, [&]() -> Status {
    // Above this it is a negative number or a stray value, and trying would exhaust the system.
    constexpr size_t most_threads = 65536;
    QK_TRY(check_given("pool", pool));
    if (threads > most_threads)
      return unsupported("threads", "is %, and the limit is %", threads, most_threads);
    *pool = new qk_thread_pool{qk::ThreadPool(threads)};
    return {};
  });
}

void qk_thread_pool_destroy(qk_thread_pool* pool) { delete pool; }

qk_status qk_thread_pool_parallel_for(qk_thread_pool* pool, qk_parallel_for* parallel,
                                      qk_error* error) {
  return guard(error, [&]() -> Status {
    QK_TRY(check_given("pool", pool));
    QK_TRY(check_given("parallel", parallel));
    const auto run = [](void* host, size_t count, qk_task task, const void* state) {
      const qk::ParallelFor threads = static_cast<qk_thread_pool*>(host)->object.parallel_for();
      threads.run(threads.host, count, {task, state});
    };
    *parallel = {pool->object.parallel_for().concurrency, run, pool};
    return {};
  });
}
