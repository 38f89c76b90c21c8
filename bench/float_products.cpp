#include "float_products.hpp"

#include <cmath>
#include <memory>

#include "arguments.hpp"
#include "qk/reference/reference.hpp"

namespace bench {
namespace {

struct Operands {
  qk::ConstTensor x, b, k, v;
  qk::Tensor y;
  qk::ConstImage x_image;
  qk::Image y_image;
  qk::FloatConvParams conv;
  qk::QAttentionParams params;

  Operands(const Problem& p, Bytes& output) {
    const qk::Type type = p.bytes ? qk::Type::uint8 : qk::Type::float32;
    const std::size_t inputs = p.input_channels;
    const std::size_t outputs = p.output_channels;
    const auto [height, width] = p.output();
    x_image = {{p.x.data(), type}, p.batch, p.input.height, p.input.width, inputs};
    y_image = {output.data<float>(), p.batch, height, width, outputs};
    x = {x_image.data, {p.batch, p.input.height, p.input.width, inputs}};
    y = {y_image.data, {p.batch, height, width, outputs}};
    b = {{p.operand.data(), type}, {p.batch, 1, inputs, outputs}};
    if (p.transposed) b.strides = {inputs * outputs, inputs * outputs, 1, inputs};
    k = {b.data, {p.batch, p.groups, p.keys, inputs}};
    v = {{p.operand.data() + p.operand.size() / 2, type}, k.shape};
    conv = {p.window, p.groups};
    params = {p.x_q, p.x_q, p.x_q, {}, {1 / std::sqrt(static_cast<float>(inputs)), p.causal}};
  }
};

qk::KvCacheDesc cache_of(const Problem& p) {
  return {p.groups, p.input_channels, p.input_channels, p.keys};
}

// As a decoder does it: each call appends the queries' own keys and values, and attends to all.
std::function<void()> cached_call(const Problem& p, const Operands& a, const qk::Context& context) {
  const auto cache = std::make_shared<qk::KvCache>(value_of(qk::kv_cache(cache_of(p))));
  require_ok(qk::kv_append(*cache, a.k, a.v));
  const std::size_t size = p.input_channels;
  const std::size_t earlier = p.keys - p.input.width;
  const auto latest = [&](const qk::ConstTensor& all) {
    return qk::ConstTensor{static_cast<const float*>(all.data.address) + earlier * size,
                           {p.groups, p.input.width, size},
                           {p.keys * size, size, 1}};
  };
  return [&context, a, cache, earlier, k = latest(a.k), v = latest(a.v)] {
    require_ok(qk::kv_roll_back(*cache, earlier));
    require_ok(qk::kv_append(*cache, k, v, context));
    require_ok(qk::cached_attention(a.x, *cache, a.y, a.params.attention, context));
  };
}

qk::Status run(const Problem& p, const Operands& a, const qk::Context& context) {
  if (p.op == Op::float_matmul) return qk::float_matmul(a.x, a.b, a.y, {}, context);
  if (p.op == Op::float_conv)
    return qk::float_conv(a.x_image, p.operand.data<float>(), a.y_image, a.conv, context);
  if (p.bytes) return qk::qattention(a.x, a.k, a.v, a.y, a.params, context);
  return qk::attention(a.x, a.k, a.v, a.y, a.params.attention, context);
}

}  // namespace

std::function<void()> float_product_call(const Problem& p, Bytes& output,
                                         const qk::Context& context) {
  const Operands a(p, output);
  if (p.cached) return cached_call(p, a, context);
  return [&p, &context, a] { require_ok(run(p, a, context)); };
}

std::size_t float_product_workspace(const Problem& p, std::size_t threads) {
  if (p.op == Op::float_matmul) return value_of(qk::float_matmul_workspace_size(threads));
  if (p.op == Op::float_conv) return value_of(qk::float_conv_workspace_size(threads));
  if (p.cached) return value_of(qk::cached_attention_workspace_size(cache_of(p), threads));
  const qk::Dims keys{p.groups, p.keys, p.input_channels};
  return value_of(p.bytes ? qk::qattention_workspace_size(keys, keys, threads)
                          : qk::attention_workspace_size(keys, keys, threads));
}

void exact_float_product(const Problem& p, Bytes& output) {
  namespace reference = qk::detail::reference;
  const Operands a(p, output);
  if (p.op == Op::float_matmul) return reference::float_matmul(a.x, a.b, a.y, {});
  if (p.op == Op::float_conv)
    return reference::float_conv(a.x_image, p.operand.data<float>(), a.y_image, a.conv);
  if (p.cached) return reference::cached_attention(a.x, a.k, a.v, a.y, a.params.attention);
  if (p.bytes) return reference::qattention(a.x, a.k, a.v, a.y, a.params);
  reference::attention(a.x, a.k, a.v, a.y, a.params.attention);
}

}  // namespace bench
