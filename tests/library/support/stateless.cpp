#include "support/stateless.hpp"

#include <cstdint>

#include "qk/reference/reference.hpp"

namespace qk::test {
namespace {

namespace reference = detail::reference;

// In place, the reference reads and writes its own copy of y.
const Array& source(const Array& x, const Array& y, const Array& out) { return &x == &y ? out : x; }

template <class Library, class Reference, class Params>
testing::AssertionResult check_unary(Library library, Reference specification, const Array& x,
                                     const Array& y, const Params& params, const Context& context) {
  return agree(
      y, [&](const Array& out) { return library(x.tensor(), out.tensor(), params, context); },
      [&](const Array& out) { specification(source(x, y, out).tensor(), out.tensor(), params); });
}

}  // namespace

testing::AssertionResult check_binary(Binary operation, const Array& a, const Array& b,
                                      const Array& y, const BinaryParams& params,
                                      const Context& context) {
  const auto library = operation == Binary::add        ? lib::qadd
                       : operation == Binary::subtract ? lib::qsub
                                                       : lib::qmul;
  return agree(
      y,
      [&](const Array& out) {
        return library(a.tensor(), b.tensor(), out.tensor(), params, context);
      },
      [&](const Array& out) {
        const ConstTensor left = source(a, y, out).tensor();
        const ConstTensor right = source(b, y, out).tensor();
        if (operation == Binary::add) reference::qadd(left, right, out.tensor(), params);
        if (operation == Binary::subtract) reference::qsub(left, right, out.tensor(), params);
        if (operation == Binary::multiply) reference::qmul(left, right, out.tensor(), params);
      });
}

testing::AssertionResult check_matmul(const Array& a, const Array& b, const Array& y,
                                      const MatmulParams& params, const ParallelFor& parallel) {
  const Result<std::size_t> size =
      lib::matmul_workspace_size(a.shape(), b.shape(), parallel.concurrency);
  if (!size.ok()) return succeeded(size.status());
  const Buffer workspace(*size, y.buffer().edge(), y.buffer().size() % 2);
  const Context context{parallel, workspace.memory()};
  testing::AssertionResult result = agree(
      y,
      [&](const Array& out) {
        return lib::qmatmul(a.tensor(), b.tensor(), out.tensor(), params, context);
      },
      [&](const Array& out) { reference::qmatmul(a.tensor(), b.tensor(), out.tensor(), params); });
  if (workspace.margins_intact()) return result;
  return testing::AssertionFailure() << "bytes outside the workspace were written";
}

testing::AssertionResult check_requantize(const Array& x, const Array& y,
                                          const RequantizeParams& params, const Context& context) {
  return check_unary(lib::requantize, reference::requantize, x, y, params, context);
}

testing::AssertionResult check_quantize(const Array& x, const Array& y,
                                        const QuantizeParams& params, const Context& context) {
  return check_unary(lib::quantize, reference::quantize, x, y, params, context);
}

testing::AssertionResult check_dequantize(const Array& x, const Array& y,
                                          const QuantizeParams& params, const Context& context) {
  return check_unary(lib::dequantize, reference::dequantize, x, y, params, context);
}

testing::AssertionResult check_softmax(const Array& x, const Array& y, const SoftmaxParams& params,
                                       const Context& context) {
  return check_unary(lib::qsoftmax, reference::qsoftmax, x, y, params, context);
}

testing::AssertionResult check_dynamic(const Array& x, const Array& y, const Context& context) {
  Quantization found;
  Quantization expected;
  testing::AssertionResult result = agree(
      y,
      [&](const Array& out) {
        const Result<Quantization> answer =
            lib::quantize_dynamic(x.tensor(), out.tensor(), context);
        found = *answer;
        return answer.status();
      },
      [&](const Array& out) { expected = reference::quantize_dynamic(x.tensor(), out.tensor()); });
  if (!result || (found.scale == expected.scale && found.zero_point == expected.zero_point)) {
    return result;
  }
  return testing::AssertionFailure()
         << "scale " << found.scale << " and zero point " << found.zero_point << " instead of "
         << expected.scale << " and " << expected.zero_point;
}

testing::AssertionResult check_dynamic_rows(const Array& x, const Array& y,
                                            const Context& context) {
  const Array scales(f32, {x.shape()[0]}, {}, y.buffer().edge());
  const Array zero_points(s32, {x.shape()[0]}, {}, y.buffer().edge());
  const Array expected_scales = scales.clone();
  const Array expected_zero_points = zero_points.clone();
  const auto floats = [](const Array& a) { return static_cast<float*>(a.pointer().address); };
  const auto integers = [](const Array& a) {
    return static_cast<std::int32_t*>(a.pointer().address);
  };
  testing::AssertionResult result = agree(
      y,
      [&](const Array& out) {
        return lib::quantize_dynamic_rows(x.matrix(), out.matrix(), floats(scales),
                                          integers(zero_points), context);
      },
      [&](const Array& out) {
        reference::quantize_dynamic_rows(x.matrix(), out.matrix(), floats(expected_scales),
                                         integers(expected_zero_points));
      });
  if (result) result = same_bytes(scales, expected_scales);
  if (result) result = same_bytes(zero_points, expected_zero_points);
  return result;
}

testing::AssertionResult check_pool(Pool pool, const Array& x, const Array& y,
                                    const PoolParams& params, const Context& context) {
  const auto library = pool == Pool::max ? lib::max_pool : lib::average_pool;
  const auto specification = pool == Pool::max ? reference::max_pool : reference::average_pool;
  return agree(
      y, [&](const Array& out) { return library(x.image(), out.image(), params, context); },
      [&](const Array& out) { specification(x.image(), out.image(), params); });
}

testing::AssertionResult check_global_pool(const Array& x, const Array& y,
                                           const UnaryParams& params, const Context& context) {
  return agree(
      y,
      [&](const Array& out) {
        return lib::global_average_pool(x.image(), out.image(), params, context);
      },
      [&](const Array& out) { reference::global_average_pool(x.image(), out.image(), params); });
}

testing::AssertionResult check_lookup(const Array& x, const LookupTable& table, const Array& y,
                                      const Context& context) {
  return agree(
      y, [&](const Array& out) { return lib::qlookup(x.tensor(), table, out.tensor(), context); },
      [&](const Array& out) {
        reference::qlookup(source(x, y, out).tensor(), table, out.tensor());
      });
}

Shape pooled_shape(const Array& x, const PoolParams& params) {
  const Shape& in = x.shape();
  const Size2 out =
      reference::sliding_axes(params.window, {in[1], in[2]}, params.ceil_mode).output();
  return {in[0], out.height, out.width, in[3]};
}

}  // namespace qk::test
