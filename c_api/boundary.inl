// What crosses back into C: statuses, results and handles, and no exception.
#include <cstdio>
#include <exception>
#include <memory>
#include <new>
#include <utility>

struct qk_thread_pool {
  qk::ThreadPool object;
};
struct qk_packed_weights {
  qk::PackedWeights object;
};
struct qk_output_stage {
  qk::OutputStage object;
};
struct qk_block_weights {
  qk::BlockWeights object;
};
struct qk_kv_cache {
  qk::KvCache object;
};

namespace {

using qk::Status;
using qk::detail::Fault;
using qk::detail::invalid;
using qk::detail::unsupported;

qk_status fail(qk_error* error, qk_status code, const char* message, const char* more = "") {
  if (error != nullptr) {
    error->code = code;
    std::snprintf(error->message, sizeof error->message, "%s%s", message, more);
  }
  return code;
}

qk_status report(qk_error* error, const Status& status) {
  return status.ok() ? QK_OK : fail(error, static_cast<qk_status>(status.code()), status.message());
}

// Only a thread pool's constructor and the host's callbacks can throw. The body is behind a
// pointer, so that the handlers are compiled once.
qk_status guard(qk_error* error, Status (*body)(const void*), const void* state) {
#if defined(__cpp_exceptions) || defined(_CPPUNWIND)
  try {
    return report(error, body(state));
  } catch (const std::bad_alloc&) {
    return fail(error, QK_OUT_OF_MEMORY, "exception: an allocation failed");
  } catch (const std::exception& exception) {
    return fail(error, QK_SYSTEM_ERROR, "exception: ", exception.what());
  } catch (...) {
    return fail(error, QK_SYSTEM_ERROR, "exception: a callback threw one of an unknown type");
  }
#else
  return report(error, body(state));
#endif
}

template <class Body>
qk_status guard(qk_error* error, const Body& body) {
  return guard(
      error, [](const void* state) -> Status { return (*static_cast<const Body*>(state))(); },
      &body);
}

size_t to_c(size_t size) { return size; }
qk_isa to_c(qk::Isa isa) { return static_cast<qk_isa>(isa); }
qk_type to_c(qk::Type type) { return static_cast<qk_type>(type) + QK_TYPE_UINT8; }
qk_size2 to_c(qk::Size2 size) { return {size.height, size.width}; }
qk_quantization to_c(qk::Quantization given) { return {given.scale, given.zero_point}; }

qk_lookup_table to_c(const qk::LookupTable& table) {
  qk_lookup_table result{to_c(table.x_type), to_c(table.y_type), {}, to_c(table.y)};
  std::memcpy(result.bytes, table.bytes, sizeof result.bytes);
  return result;
}

Fault check_given(const char* name, const void* pointer) {
  return pointer != nullptr ? Fault{} : invalid(name, "is NULL");
}

// `compute` gives a Result. It runs only once there is a place for that, since it may write too.
template <class Value, class Compute>
Status answer(const char* name, Value* place, const Compute& compute) {
  QK_TRY(check_given(name, place));
  const auto result = compute();
  if (result.ok()) *place = to_c(*result);
  return result.status();
}

// The handle is allocated first, so that no failure comes after the caller's memory is written.
template <class Handle, class Make>
Status create(const char* name, Handle** place, const Make& make) {
  QK_TRY(check_given(name, place));
  std::unique_ptr<Handle> handle(new (std::nothrow) Handle{});
  if (handle == nullptr)
    return Fault{qk::StatusCode::out_of_memory, name, "allocation of its handle failed"};
  auto result = make();
  if (!result.ok()) return result.status();
  handle->object = std::move(*result);
  *place = handle.release();
  return {};
}

}  // namespace
