/// @file
/// A dense layer with block-scaled weights of 4 to 8 bits, from floats to floats.
#pragma once

#include <cstddef>
#include <cstring>

#include "qk/block_weights.hpp"
#include "qk/blocks/run.hpp"
#include "qk/elementwise/float_step.hpp"
#include "qk/isa.hpp"

namespace qk {

/// `y = step(x * weights^T + bias, operand)`
struct BlockDenseParams {
  const float* bias = nullptr;  ///< One for each output channel, or none.
  FloatStep step{};             ///< Gives the same bytes as `float_step` afterwards.
  ConstMatrix operand{};        ///< For a step that combines. It has y's shape, and may be y.
  /// Multiply float activations as they are. That gives the bytes of `float_matmul` with the
  /// weights of `read_block_rows`, and takes several times as long.
  bool keep_floats = false;
};

/// What `quantize_blocks` wrote.
struct BlockCodes {
  ConstMatrix codes;       ///< int8 `[rows, input channels]`, from -127 to 127.
  const float* scales;     ///< `[rows, blocks]`, without gaps.
  std::size_t block_size;  ///< The weights' `activation_block()`.

  /// Not an aggregate, which would also take the braces of a matrix.
  QK_INLINE BlockCodes(const ConstMatrix& matrix, const float* block_scales, std::size_t size)
      : codes(matrix), scales(block_scales), block_size(size) {}
};

inline namespace QK_BUILD {

/// The bytes of `Context::workspace` that `block_dense` needs. Also enough for fewer rows and
/// workers.
/// @snippet blocks.cpp block_dense
inline Result<std::size_t> block_dense_workspace_size(const BlockWeights& weights, std::size_t rows,
                                                      std::size_t concurrency = 1);

/// Multiplies x `[rows, input channels]` by the weights, into y `[rows, output channels]`. Both are
/// float32. Unless told to keep floats, it quantizes x as `quantize_blocks` does. A row's result
/// never depends on the other rows.
/// @snippet blocks.cpp block_dense
inline Status block_dense(const ConstMatrix& x, const BlockWeights& weights, const Matrix& y,
                          const BlockDenseParams& params = {}, const Context& context = {});

/// The same bytes, from activations that several layers share.
/// @snippet blocks.cpp quantize_blocks
inline Status block_dense(const BlockCodes& x, const BlockWeights& weights, const Matrix& y,
                          const BlockDenseParams& params = {}, const Context& context = {});

/// Gives each `block_size` floats of a row, from 16 to 256, symmetric codes and a scale. x is
/// float32 `[rows, columns]`, `codes` is int8 of that shape, and `scales` receives
/// `[rows, ceil(columns / block_size)]`. A block that is not finite gets a NaN scale, and so makes
/// its row's results NaN. Needs no workspace.
/// @snippet blocks.cpp quantize_blocks
inline Status quantize_blocks(const ConstMatrix& x, const Matrix& codes, float* scales,
                              std::size_t block_size, const Context& context = {});

}  // namespace QK_BUILD

namespace detail {
inline namespace QK_BUILD {

QK_INLINE Plane plane_of_rows(const Strided& view) {
  return {view.data, view.strides[width_axis], size_of(view.type)};
}

inline Fault check_rows(const char* name, size_t rows, size_t needed) {
  return rows == needed ? Fault{} : invalid(name, "has % rows, and needs %", rows, needed);
}

inline Fault resolve_block_codes(const BlockCodes& given, size_t depth, Strided& codes,
                                 Strided& scales) {
  if (given.block_size < smallest_block || given.block_size > largest_block)
    return unsupported("block_size", "is %, and must be from 16 to 256", given.block_size);
  if (given.codes.data.type != Type::int8) return invalid("codes", "type must be int8");
  if (given.codes.columns != depth)
    return invalid("codes", "has % columns, and needs %", given.codes.columns, depth);
  QK_TRY(resolve("codes", as_image(given.codes), codes));
  return resolve("scales",
                 ConstTensor{given.scales, {given.codes.rows, divide_up(depth, given.block_size)}},
                 scales);
}

// For checked weights and activations. The scales have no axes if x is floats.
inline Fault finish_block_dense(const Strided& x, const Strided& scales,
                                const BlockWeights& weights, const Strided& packed, const Matrix& y,
                                const BlockDenseParams& params, const Context& context) {
  const size_t outputs = weights.output_channels();
  Strided out{};
  Strided bias{};
  Strided operand{};
  QK_TRY(resolve_floats("y", y, outputs, out));
  QK_TRY(check_rows("y", y.rows, x.shape[width_axis]));
  QK_TRY(resolve_bias(params.bias, outputs, bias));
  QK_TRY(check_float_step("step", params.step));
  if (params.step.combine != FloatCombine::none) {
    QK_TRY(resolve_floats("operand", params.operand, outputs, operand));
    QK_TRY(check_rows("operand", params.operand.rows, y.rows));
    QK_TRY(check_apart_or_same(out, operand));
    QK_TRY(check_workspace_apart(context.workspace, operand));
  } else if (params.operand.data.address != nullptr) {
    return invalid("step", "has an operand, so it must add or multiply");
  }
  QK_TRY(check_output_apart(out, {&x, &scales, &packed, &bias}, context));
  if (out.elements == 0) return {};
  const BlockLayout layout = layout_of(weights);
  BlockCall call{};
  call.layout = &layout;
  call.packed = weights.detail_panels();
  call.rows = y.rows;
  call.x = plane_of_rows(x);
  call.scales = scales.data;
  call.stays_float = params.keep_floats;
  call.bias = params.bias;
  call.step = params.step;
  call.operand = plane_of_rows(operand);
  call.y = plane_of_rows(out);
  call.isa = active_isa();
  return run_block_dense(call, context);
}

}  // namespace QK_BUILD
}  // namespace detail

inline namespace QK_BUILD {

inline Result<std::size_t> block_dense_workspace_size(const BlockWeights& weights, std::size_t rows,
                                                      std::size_t concurrency) {
  detail::Strided packed{};
  QK_TRY(detail::resolve_weights(weights, packed));
  return detail::workspace_size(detail::block_scratch(detail::layout_of(weights), rows).total,
                                concurrency);
}

inline Status block_dense(const ConstMatrix& x, const BlockWeights& weights, const Matrix& y,
                          const BlockDenseParams& params, const Context& context) {
  using namespace detail;
  Strided packed{};
  Strided in{};
  QK_TRY(resolve_weights(weights, packed));
  QK_TRY(resolve_floats("x", x, weights.input_channels(), in));
  return finish_block_dense(in, {}, weights, packed, y, params, context);
}

inline Status block_dense(const BlockCodes& x, const BlockWeights& weights, const Matrix& y,
                          const BlockDenseParams& params, const Context& context) {
  using namespace detail;
  Strided packed{};
  Strided codes{};
  Strided scales{};
  QK_TRY(resolve_weights(weights, packed));
  if (params.keep_floats) return invalid("keep_floats", "is set, and x is already quantized");
  if (x.block_size != weights.activation_block())
    return invalid("block_size", "is %, and the weights need %", x.block_size,
                   weights.activation_block());
  QK_TRY(resolve_block_codes(x, weights.input_channels(), codes, scales));
  for (size_t row = 0; codes.elements != 0 && row < x.codes.rows; ++row) {
    if (std::memchr(matrix_row(codes, row), 0x80, x.codes.columns) != nullptr)
      return invalid("codes", "row % has -128, and codes go from -127 to 127", row);
  }
  return finish_block_dense(codes, scales, weights, packed, y, params, context);
}

inline Status quantize_blocks(const ConstMatrix& x, const Matrix& codes, float* scales,
                              std::size_t block_size, const Context& context) {
  using namespace detail;
  Strided in{};
  Strided out{};
  Strided out_scales{};
  QK_TRY(resolve_floats("x", x, x.columns, in));
  QK_TRY(check_rows("codes", codes.rows, x.rows));
  QK_TRY(resolve_block_codes({codes, scales, block_size}, x.columns, out, out_scales));
  if (overlap(out, in) || overlap(out, out_scales))
    return invalid("codes", "overlap x or the scales");
  if (overlap(out_scales, in)) return invalid("scales", "overlap x");
  if (in.elements == 0) return {};
  const ActivationKernels& kernels = *activation_kernels_for(active_isa());
  run_ranges(context, x.rows, in.elements / 2, [&](Range rows, size_t /*worker*/) {
    const QuietFloats quiet;
    for (size_t row = rows.begin; row < rows.end; ++row) {
      kernels.quantize(matrix_row(in, row), x.columns, block_size, matrix_row(out, row),
                       out_scales.data + row * out_scales.strides[0]);
    }
  });
  return {};
}

}  // namespace QK_BUILD
}  // namespace qk
