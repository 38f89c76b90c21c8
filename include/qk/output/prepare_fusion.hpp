// Checking a stage's table, residual add or float step, and finding their constants.
#pragma once

#include <cstring>

#include "qk/core/checks.hpp"
#include "qk/elementwise/fixed_point_add.hpp"
#include "qk/output/fusion.hpp"
#include "qk/output/options.hpp"

namespace qk::detail {
inline namespace QK_BUILD {

// `own` is the meaning of the codes that the residual is added to.
inline Fault prepare_residual_add(const ResidualAdd& add, Quantization own, Rounding rounding,
                                  Type type, Isa isa, Fusion& fusion) {
  QK_TRY(check_quantization("residual", add.sum, type));
  QK_TRY(check_quantization("residual", add.residual,
                            add.residual.zero_point < 0 ? Type::int8 : Type::uint8));
  QK_TRY(check_activation(add.activation));
  const BinaryParams params{add.residual_first ? add.residual : own,
                            add.residual_first ? own : add.residual,
                            add.sum,
                            add.activation,
                            rounding,
                            add.multipliers};
  fusion.residual_first = add.residual_first;
  fusion.codes_signed = type == Type::int8;
  if (rounding != Rounding::ort || add.multipliers != nullptr) {
    fusion.fixed_point_add = fixed_point_add_kernels_for(isa);
    return prepare_fixed_point_add("residual", params, false, type, fusion.fixed_point_factors);
  }
  fusion.add = add_kernels_for(isa);
  fusion.add_factors =
      add_factors(params.a, params.b, false, false, type, params.y, params.activation);
  return {};
}

inline Fault prepare_stage_step(const StageOptions& options, Isa isa, Fusion& fusion,
                                Stage& stage) {
  const FloatStep& step = options.float_step.step;
  if (options.float_step.detail_prepare == nullptr) {
    const bool does_nothing =
        step.function == FloatFunction::identity && step.combine == FloatCombine::none &&
        is_unbounded(step.activation.min) && is_unbounded(step.activation.max);
    return does_nothing ? Fault{} : invalid("float_step", "must be made by qk::stage_step");
  }
  if (stage.type != Type::float32) return invalid("float_step", "needs float32 output");
  return options.float_step.detail_prepare(step, isa, fusion, stage);
}

// The caller keeps `fusion`, and points the stage to it.
inline Fault prepare_fusion(const StageOptions& options, Quantization output, Isa isa,
                            Fusion& fusion, Stage& stage) {
  QK_TRY(prepare_stage_step(options, isa, fusion, stage));
  const LookupTable* table = options.table;
  if (table == nullptr && options.residual == nullptr) return {};
  stage.fuse = fuse_rows;
  fusion.writing = write_kernels_for(isa);
  if (table != nullptr) {
    if (!is_8_bit(stage.type) || table->x_type != stage.type || table->y_type != stage.type)
      return invalid("table", "both of its types must be the output's, which must be 8-bit");
    fusion.lookup = lookup_kernels_for(isa);
    std::memcpy(fusion.table, table->bytes, sizeof fusion.table);
  }
  if (options.residual == nullptr) return {};
  if (table != nullptr) QK_TRY(check_quantization("table", table->y, stage.type));
  stage.has_residual = true;
  return prepare_residual_add(*options.residual, table != nullptr ? table->y : output,
                              options.rounding, stage.type, isa, fusion);
}

}  // namespace QK_BUILD
}  // namespace qk::detail
