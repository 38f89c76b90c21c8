// The examples of statuses, views, threads and instruction sets.
#include <qk/copy.hpp>
#include <qk/isa.hpp>
#include <qk/quantize.hpp>
#include <qk/thread_pool.hpp>

#include "example.hpp"

TEST(Example, Status) {
  // [Status]
  const float x[4] = {};
  float y[5];
  const qk::Status status = qk::copy({x, {4}}, {y, {5}});
  assert(!status.ok() && status.code() == qk::StatusCode::invalid_argument);
  assert(std::strncmp(status.message(), "x: ", 3) == 0);
  // [Status]
}

TEST(Example, Result) {
  // [Result]
  const qk::Result<qk::Isa> good = qk::parse_isa("neon");
  assert(good.ok() && *good == qk::Isa::neon);
  const qk::Result<qk::Isa> bad = qk::parse_isa("mmx");
  assert(bad.status().code() == qk::StatusCode::invalid_argument);
  // [Result]
}

TEST(Example, Dims) {
  // [Dims]
  const std::vector<std::int64_t> from_a_model{1, 3};
  qk::Dims shape = from_a_model;
  shape.push_back(224);
  assert(shape.size() == 3 && shape[1] == 3);
  // [Dims]
}

TEST(Example, PerChannel) {
  // [PerChannel]
  const std::vector<float> scales{0.5F, 0.25F};
  const qk::PerChannel<float> each = scales;
  assert(each.size() == 2 && each.data() == scales.data());
  const qk::PerChannel<float> all = 0.5F;
  assert(all[7] == 0.5F);
  // [PerChannel]
}

TEST(Example, ParallelFor) {
  // [ParallelFor]
  // The least that a host must do. A real one shares the indices out among its threads.
  qk::Context context;
  context.parallel.concurrency = 4;
  context.parallel.run = [](void* /*host*/, std::size_t count, qk::Task task) {
    for (std::size_t index = 0; index < count; ++index) task(index, index % 4);
  };
  const std::vector<float> x(1 << 20, 3.0F);
  std::vector<std::int8_t> y(x.size());
  const qk::Status status =
      qk::quantize({x.data(), {x.size()}}, {y.data(), {y.size()}}, {{0.5F}}, context);
  assert(status.ok() && y.back() == 6);
  // [ParallelFor]
}

TEST(Example, ThreadPool) {
  // [ThreadPool]
  qk::ThreadPool pool(2);
  const qk::Context context{pool.parallel_for()};
  const std::vector<float> x(1 << 20, 3.0F);
  std::vector<std::int8_t> y(x.size());
  const qk::Status status =
      qk::quantize({x.data(), {x.size()}}, {y.data(), {y.size()}}, {{0.5F}}, context);
  assert(status.ok() && y.back() == 6);
  // [ThreadPool]
}

TEST(Example, ParseIsa) {
  // [parse_isa]
  const qk::Result<qk::Isa> isa = qk::parse_isa("avx2");
  assert(isa.ok() && *isa == qk::Isa::avx2);
  assert(std::strcmp(qk::isa_name(*isa), "avx2") == 0);
  // [parse_isa]
}

TEST(Example, SetMaxIsa) {
  // [set_max_isa]
  const qk::Isa best = qk::active_isa();
  assert(qk::isa_available(best));
  qk::Status status = qk::set_max_isa(qk::Isa::portable);
  assert(status.ok() && qk::active_isa() == qk::Isa::portable);
  status = qk::set_max_isa(best);
  assert(status.ok() && qk::active_isa() == best);
  // [set_max_isa]
}
