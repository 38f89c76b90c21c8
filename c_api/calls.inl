// The forms of call that several functions share.

namespace {

// Runs `body`, which reads its arguments from a new Reader and gives a Status.
template <class Body>
qk_status enter(qk_error* error, const Body& body) {
  return guard(error, [&]() -> Status {
    Reader in;
    return body(in);
  });
}

// For an operator from x to y. `read` gives its parameters, and `run` takes x, y, those and the
// context.
template <class X, class Y, class Read, class Run>
qk_status unary(const X* x, const Y* y, const qk_context* context, qk_error* error,
                const Read& read, const Run& run) {
  return enter(error, [&](Reader& in) -> Status {
    const auto from = in.view("x", x);
    const auto to = in.view("y", y);
    const auto params = read(in);
    const qk::Context host = in.context(context);
    QK_TRY(in.fault());
    return run(from, to, params, host);
  });
}

// The same, from a and b to y.
template <class Read, class Run>
qk_status binary(const qk_const_tensor* a, const qk_const_tensor* b, const qk_tensor* y,
                 const qk_context* context, qk_error* error, const Read& read, const Run& run) {
  return enter(error, [&](Reader& in) -> Status {
    const qk::ConstTensor first = in.view("a", a);
    const qk::ConstTensor second = in.view("b", b);
    const qk::Tensor to = in.view("y", y);
    const auto params = read(in);
    const qk::Context host = in.context(context);
    QK_TRY(in.fault());
    return run(first, second, to, params, host);
  });
}

// The `read` of an operator that has no parameters.
int no_params(Reader& /*in*/) { return 0; }

// For a query that takes the object of a handle.
template <class Handle, class Size, class Query>
qk_status ask_weights(const Handle* weights, Size* size, qk_error* error, const Query& query) {
  return guard(error, [&]() -> Status {
    QK_TRY(check_given("weights", weights));
    return answer("size", size, [&] { return query(weights->object); });
  });
}

// For a query that takes a description alone.
template <class Read, class Query, class Desc>
qk_status size_of_described(const Read& read, const Query& query, const Desc* desc, size_t* size,
                            qk_error* error) {
  return enter(error, [&](Reader& in) -> Status {
    const auto given = read(in, desc);
    QK_TRY(in.fault());
    return answer("size", size, [&] { return query(given); });
  });
}

// For what is made from a description, perhaps in the caller's memory.
template <class Read, class Make, class Desc, class Handle>
qk_status create_described(const Read& read, const Make& make, const Desc* desc,
                           const qk_memory* memory, const char* name, Handle** handle,
                           qk_error* error) {
  return enter(error, [&](Reader& in) -> Status {
    const auto given = read(in, desc);
    QK_TRY(in.fault());
    return create(name, handle, [&] { return make(given, from_c(memory)); });
  });
}

}  // namespace
