#include "support/attention.hpp"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <functional>

#include "qk/reference/attention.hpp"

namespace qk::test {
namespace {

namespace reference = detail::reference;

testing::AssertionResult agree_in_workspace(
    const Array& y, const Result<std::size_t>& size, const ParallelFor& parallel,
    const std::function<Status(const Array&, const Context&)>& library,
    const std::function<void(const Array&)>& specification) {
  if (!size.ok()) return succeeded(size.status());
  const Buffer workspace(*size, y.buffer().edge());
  const testing::AssertionResult result = agree(
      y,
      [&](const Array& out) {
        return library(out, {parallel, workspace.memory()});
      },
      specification);
  if (workspace.margins_intact()) return result;
  return testing::AssertionFailure() << "bytes outside the workspace were written";
}

}  // namespace

Array random_reals(Trial& trial, const Shape& shape, Strides strides) {
  Array array = trial.array(f32, shape, strides);
  for (std::size_t i = 0; i < array.buffer().size() / 4; ++i) {
    const auto bits = reference::read_as<std::uint32_t>(array.buffer().data(), i);
    reference::write_as(array.buffer().data(), i, (bits & 0x81FFFFFFU) + (125U << 23U));
  }
  return array;
}

testing::AssertionResult check_float_matmul(const Array& a, const Array& b, const Array& y,
                                            const FloatMatmulParams& params,
                                            const ParallelFor& parallel) {
  return agree_in_workspace(
      y, float_matmul_workspace_size(parallel.concurrency), parallel,
      [&](const Array& out, const Context& context) {
        return lib::float_matmul(a.tensor(), b.tensor(), out.tensor(), params, context);
      },
      [&](const Array& out) {
        reference::float_matmul(a.tensor(), b.tensor(), out.tensor(), params);
      });
}

Shape convolved_shape(const Array& x, const Array& weights, const Window& window) {
  const Size2 size = reference::sliding_axes(window, {x.shape()[1], x.shape()[2]}).output();
  return {x.shape()[0], size.height, size.width, weights.shape()[3]};
}

testing::AssertionResult check_float_conv(const Array& x, const Array& weights, const Array& y,
                                          const FloatConvParams& params,
                                          const ParallelFor& parallel) {
  return agree_in_workspace(
      y, float_conv_workspace_size(parallel.concurrency), parallel,
      [&](const Array& out, const Context& context) {
        return lib::float_conv(x.image(), floats_in(weights), out.image(), params, context);
      },
      [&](const Array& out) {
        reference::float_conv(x.image(), floats_in(weights), out.image(), params);
      });
}

Heads random_heads(Trial& trial, const HeadSizes& sizes, bool floats, Strides strides) {
  const auto draw = [&](const Shape& shape, Strides kind) {
    return floats ? random_reals(trial, shape, kind) : trial.array(trial.byte_type(), shape, kind);
  };
  const std::size_t heads = sizes.kv_heads * sizes.group;
  return {draw({sizes.batch, heads, sizes.queries, sizes.key_size}, strides),
          draw({sizes.batch, sizes.kv_heads, sizes.keys, sizes.key_size}, strides),
          draw({sizes.batch, sizes.kv_heads, sizes.keys, sizes.value_size}, strides),
          draw({sizes.batch, heads, sizes.queries, sizes.value_size},
               std::min(strides, Strides::gaps))};
}

testing::AssertionResult check_attention(const Heads& h, const AttentionParams& params,
                                         const ParallelFor& parallel) {
  return agree_in_workspace(
      h.y, attention_workspace_size(h.k.shape(), h.v.shape(), parallel.concurrency), parallel,
      [&](const Array& out, const Context& context) {
        return lib::attention(h.q.tensor(), h.k.tensor(), h.v.tensor(), out.tensor(), params,
                              context);
      },
      [&](const Array& out) {
        reference::attention(h.q.tensor(), h.k.tensor(), h.v.tensor(), out.tensor(), params);
      });
}

testing::AssertionResult check_qattention(const Heads& h, const QAttentionParams& params,
                                          const ParallelFor& parallel) {
  return agree_in_workspace(
      h.y, qattention_workspace_size(h.k.shape(), h.v.shape(), parallel.concurrency), parallel,
      [&](const Array& out, const Context& context) {
        return lib::qattention(h.q.tensor(), h.k.tensor(), h.v.tensor(), out.tensor(), params,
                               context);
      },
      [&](const Array& out) {
        reference::qattention(h.q.tensor(), h.k.tensor(), h.v.tensor(), out.tensor(), params);
      });
}

testing::AssertionResult check_cached_attention(const Heads& h, const AttentionParams& params,
                                                const ParallelFor& parallel) {
  const KvCacheDesc desc{h.k.shape()[1], h.k.shape()[3], h.v.shape()[3], h.k.shape()[2]};
  const Buffer memory(*kv_cache_size(desc), h.y.buffer().edge());
  Result<KvCache> cache = kv_cache(desc, memory.memory());
  const Status appended = lib::kv_append(*cache, h.k.tensor(), h.v.tensor(), {parallel});
  if (!appended.ok()) return succeeded(appended);
  if (!memory.margins_intact())
    return testing::AssertionFailure() << "bytes outside the cache were written";
  return agree_in_workspace(
      h.y, cached_attention_workspace_size(desc, parallel.concurrency), parallel,
      [&](const Array& out, const Context& context) {
        return lib::cached_attention(h.q.tensor(), *cache, out.tensor(), params, context);
      },
      [&](const Array& out) {
        reference::cached_attention(h.q.tensor(), h.k.tensor(), h.v.tensor(), out.tensor(), params);
      });
}

void visit_attention_calls(Trial& trial,
                           const std::function<void(const std::function<Status()>&)>& visit) {
  const HeadSizes sizes{1, 2, 1, 37, 37, 6, 6};
  const Heads f = random_heads(trial, sizes, true);
  const Heads c = random_heads(trial, sizes, false);
  const Buffer workspace(std::size_t{1} << 21U, Edge::end);
  const Context context{{}, workspace.memory()};
  const float mask = -FLT_MAX;
  const AttentionParams params{1e37F, true, nullptr, {&mask, {1}}};
  Result<KvCache> cache = kv_cache({2, 6, 6, 37});
  visit([&] {
    return lib::float_matmul(f.q.tensor(), {f.k.pointer(), {6, 6}}, f.y.tensor(), {3e38F}, context);
  });
  for (const std::size_t groups : {1, 3, 6})
    visit([&] {
      return lib::float_conv(f.q.image(), floats_in(f.k), f.y.image(), {{}, groups}, context);
    });
  visit([&] {
    return lib::attention(f.q.tensor(), f.k.tensor(), f.v.tensor(), f.y.tensor(), params, context);
  });
  visit([&] { return lib::kv_append(*cache, f.k.tensor(), f.v.tensor()); });
  visit([&] { return lib::cached_attention(f.q.tensor(), *cache, f.y.tensor(), params, context); });
  for (const bool integer : {false, true}) {
    QAttentionParams steps;
    steps.attention = integer ? AttentionParams{} : params;
    steps.scores = {u8, {}};
    steps.integer_softmax = integer;
    visit([&] {
      return lib::qattention(c.q.tensor(), c.k.tensor(), c.v.tensor(), c.y.tensor(), steps,
                             context);
    });
  }
}

Tensor tokens_of(const Array& heads, std::size_t first, std::size_t count) {
  const Shape& shape = heads.shape();
  const std::size_t head = shape[2] * shape[3];
  return {
      {heads.buffer().data() + first * shape[3] * (is_byte(heads.type()) ? 1 : 4), heads.type()},
      {shape[0], shape[1], count, shape[3]},
      {shape[1] * head, head, shape[3], 1}};
}

Values attention_in_float64(const Heads& heads, double scale, bool causal) {
  const Values q = heads.q.values();
  const Values k = heads.k.values();
  const Values v = heads.v.values();
  const std::size_t queries = heads.q.shape()[2];
  const std::size_t keys = heads.k.shape()[2];
  const std::size_t key_size = heads.k.shape()[3];
  const std::size_t value_size = heads.v.shape()[3];
  const std::size_t group = heads.q.shape()[1] / heads.k.shape()[1];
  Values y(q.size() / key_size * value_size);
  for (std::size_t row = 0; row < q.size() / key_size; ++row) {
    const std::size_t first = row / queries / group * keys;
    const std::size_t end = first + (causal ? keys - queries + row % queries + 1 : keys);
    double total = 0;
    for (std::size_t key = first; key < end; ++key) {
      double score = 0;
      for (std::size_t i = 0; i < key_size; ++i)
        score += q[row * key_size + i] * k[key * key_size + i];
      const double term = std::exp(score * scale);
      total += term;
      for (std::size_t i = 0; i < value_size; ++i)
        y[row * value_size + i] += term * v[key * value_size + i];
    }
    for (std::size_t i = 0; i < value_size; ++i) y[row * value_size + i] /= total;
  }
  return y;
}

}  // namespace qk::test
