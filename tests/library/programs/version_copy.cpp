// One copy of qk, in one of the ways that two_versions.cmake compiles it.
#include <cstdint>
#include <vector>

#include "qk/kv_cache.hpp"
#include "qk/qdense.hpp"
#include "qk/thread_pool.hpp"

// As in the headers of an engine that hides qk from its own users.
namespace qk {
class PackedWeights;
class ThreadPool;
struct Context;
}  // namespace qk

namespace version_test::QK_COPY {

// Without SIMD the cap would change nothing, so this returns the state that holds it.
const void* cap_state() { return &qk::detail::chosen_isa; }
const void* isa_list() { return qk::all_isas; }
int version() { return QK_VERSION; }

// 1 * 3 + 2 * 4, or 0 if a call fails.
int product() {
  const std::uint8_t x[] = {1, 2};
  const std::int8_t w[] = {3, 4};
  std::vector<qk::PackedWeights> layers(3);
  for (qk::PackedWeights& layer : layers) layer = *qk::pack_dense(w, {1, 2, {1.0F}});
  layers.resize(layers.capacity() + 1);  // Which moves them.
  const std::vector<qk::KvCache> caches(2);
  const auto stage = qk::output_stage<std::uint8_t>(layers[0], {1.0F, 0}, {1.0F, 0});
  qk::ThreadPool pool(2);
  std::uint8_t y[1] = {};
  // Unqualified, because argument-dependent lookup must find it.
  return qdense({x, 1, 2}, layers[0], *stage, {y, 1, 1}, qk::Context{pool.parallel_for()}).ok()
             ? y[0]
             : 0;
}

}  // namespace version_test::QK_COPY
