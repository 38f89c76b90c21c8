// What the runner's own loops share: wider vectors, threads, element-wise walks, late tables.
#pragma once

#include <utility>

#include "base/rows.hpp"
#include "operators/bridge.hpp"
#include "qk/isa.hpp"

namespace runner {

#if defined(__x86_64__) && defined(__GNUC__)
#define RUNNER_FOR(features) __attribute__((target(features), flatten))
#else
#define RUNNER_FOR(features)
#endif

// Runs `loop`, compiled again for wider vectors if the CPU has them.
template <class Loop>
void vectorized(const Loop& loop) {
  const auto with_avx2 = [&]() RUNNER_FOR("avx2") { loop(); };
  const auto with_avx512 = [&]() RUNNER_FOR("avx512f,avx512bw,avx512dq,avx512vl") { loop(); };
  const qk::Isa isa = qk::active_isa();
  if (isa == qk::Isa::avx2 || isa == qk::Isa::avx_vnni) return with_avx2();
  isa == qk::Isa::avx512 || isa == qk::Isa::avx512_vnni || isa == qk::Isa::amx ? with_avx512()
                                                                               : loop();
}

// Calls function(task) for each task, on the context's threads if `work` operations repay that.
template <class Function>
void run_tasks(const Context& context, Index tasks, Index work, const Function& function) {
  const qk::ParallelFor& parallel = context.parallel;
  const auto shares = static_cast<Index>(parallel.run && work >= 32768 ? parallel.concurrency : 1);
  const auto share = [&](Index i) {
    for (Index task = tasks * i / shares, end = tasks * (i + 1) / shares; task < end; ++task)
      function(task);
  };
  const auto call = [](const void* state, std::size_t i, std::size_t /*worker*/) {
    (*static_cast<decltype(&share)>(state))(static_cast<Index>(i));
  };
  shares > 1 ? parallel.run(parallel.host, parallel.concurrency, {call, &share}) : share(0);
}

// Calls `function` with matching parts of `y` and of tensors that broadcast to it, one for each
// thread. They are cut along the slowest axis that gives about equal parts.
template <class Function, class... Tensors>
void in_parts(const Context& context, const Function& function, const Tensor& y,
              const Tensors&... x) {
  const auto parts = static_cast<Index>(context.parallel.concurrency);
  for (const Index axis : parts > 1 && y.size() >= 32768 ? memory_order(y) : Shape{}) {
    const Index length = y.shape[axis];
    if (length % parts != 0 && length < 4 * parts) continue;
    return run_tasks(context, parts, y.size(), [&](Index i) {
      const Index start = length * i / parts, size = length * (i + 1) / parts - start;
      function(sliced(y, axis, start, size), sliced(broadcast(x, y.shape), axis, start, size)...);
    });
  }
  function(y, x...);
}

// A stretch of one tensor's row, made contiguous, so that one loop serves all strides.
template <class T>
struct Stretch {
  static constexpr Index longest = 512;
  const T* values;
  T copies[longest];

  Stretch(const Rows& rows, int tensor, Index start, Index size)
      : values(&rows.at<T>(tensor, start)) {
    const Index stride = rows.stride(tensor);
    if (stride == 1) return;
    if (stride == 0) std::fill_n(copies, size, T{*values});
    for (Index i = 0; stride != 0 && i < size; ++i) copies[i] = values[i * stride];
    values = copies;
  }
};

template <class Y, class... X, class Function, int... tensor>
void map_rows(Rows rows, Function function, std::integer_sequence<int, tensor...> /*numbers*/) {
  const auto loop = [=](Index size, Y* __restrict y, const X*... x) {
    for (Index i = 0; i < size; ++i) y[i] = static_cast<Y>(function(x[i]...));
  };
  while (rows.next()) {
    for (Index at = 0, size = 0; at < rows.length(); at += size) {
      size = std::min(Stretch<Y>::longest, rows.length() - at);
      loop(size, rows.row<Y>(0) + at, Stretch<X>(rows, tensor + 1, at, size).values...);
    }
  }
}

// A new tensor of Y, which is function(x...) in each place. The operands hold X, and broadcast.
template <class Y, class... X, class Function, class... Tensors>
Tensor map_elements(Site& site, Function function, const Tensors&... x) {
  Shape shape;
  ((shape = broadcast_shapes(shape, x.shape)), ...);
  Tensor y = site.temporary(dtype_of<Y>, shape, site.preferred_order(shape));
  const auto part = [=](const auto&... tensors) {
    const auto walk = [&] {
      map_rows<Y, X...>({&tensors...}, function, std::make_integer_sequence<int, sizeof...(X)>{});
    };
    if constexpr ((std::is_same_v<X, float> || ...)) return vectorized(walk);
    walk();
  };
  site.run([=](const Context& context) { in_parts(context, part, y, x...); });
  return y;
}

// Calls `make` on first use only. A table with an entry for each index must wait until the run, so
// that a shape beyond the limits is refused before anything of its size is allocated.
template <class Make>
auto lazily(Make make) {
  return [ make, made = std::make_shared<std::optional<decltype(make())>>() ]() -> const auto& {
    if (!made->has_value()) *made = make();
    return **made;
  };
}

}  // namespace runner
