// Checking a float step, and running it on tensors or on a stage's results.
#pragma once

#include "qk/core/checks.hpp"
#include "qk/core/quiet_floats.hpp"
#include "qk/elementwise/float_step_kernels.hpp"
#include "qk/elementwise/walk.hpp"
#include "qk/output/fusion.hpp"

namespace qk::detail {
inline namespace QK_BUILD {

inline Fault check_float_step(const char* name, const FloatStep& step) {
  if (step.function < FloatFunction::identity || step.function > FloatFunction::erf)
    return invalid(name, "function % is unknown", step.function);
  if (step.combine < FloatCombine::none || step.combine > FloatCombine::multiply)
    return invalid(name, "combine % is unknown", step.combine);
  return check_activation(step.activation);
}

// The views have one shape. The operand is x itself for a step that combines with none.
inline void run_float_step(const FloatStep& step, const Strided& x, const Strided& operand,
                           const Strided& y, Isa isa, const Context& context) {
  if (y.elements == 0) return;
  const FloatStepKernels& kernels = *float_step_kernels_for(isa);
  if (step.combine == FloatCombine::none) {
    return map_unary<QuietFloats>(x, y, isa, context,
                                  [&](const Byte* from, Byte* to, size_t count) {
                                    kernels.apply(step, {from, 0, nullptr, 0, to, 0, 1, count});
                                  });
  }
  const Walk<3> walk({&y, &x, &operand}, isa);
  run_ranges(context, walk.chunks(), y.elements / 2, [&](Range range, size_t /*worker*/) {
    const QuietFloats quiet;
    walk.run(range, [&](const Chunk<3>& chunk) {
      for_each_array(chunk, [&](size_t row, size_t count) {
        kernels.apply(step,
                      {chunk.row(1, row), 0, chunk.row(2, row), 0, chunk.row(0, row), 0, 1, count});
      });
    });
  });
}

inline void fuse_float_step(const Fusion& fusion, const FusedRows& part) {
  // Shorter rows would not fill the kernel's batches, so their function runs while they are one
  // array.
  constexpr size_t long_row_bytes = 256;
  const bool joined = part.y.stride == part.width &&
                      (part.residual == nullptr || part.residual_stride == part.width);
  const QuietFloats quiet;
  FloatStep step = fusion.float_step;
  if (!joined && part.width < long_row_bytes && step.function != FloatFunction::identity) {
    fusion.float_kernels->apply(
        {step.function}, {part.codes, 0, nullptr, 0, part.codes, 0, 1, part.rows * part.width / 4});
    step.function = FloatFunction::identity;
  }
  fusion.float_kernels->apply(
      step, {part.codes, part.width, part.residual, part.residual_stride, part.y.data,
             part.y.stride, joined ? 1 : part.rows, (joined ? part.rows : 1) * part.width / 4});
}

inline Fault prepare_float_step(const FloatStep& step, Isa isa, Fusion& fusion, Stage& stage) {
  QK_TRY(check_float_step("float_step", step));
  fusion.float_step = step;
  fusion.float_kernels = float_step_kernels_for(isa);
  stage.fuse = fuse_float_step;
  stage.has_residual = step.combine != FloatCombine::none;
  return {};
}

}  // namespace QK_BUILD
}  // namespace qk::detail
