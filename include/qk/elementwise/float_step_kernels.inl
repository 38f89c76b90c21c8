template <FloatFunction function, class Real>
QK_INLINE Real function_of(Real x) {
  if constexpr (function == FloatFunction::gelu) return gelu(x);
  if constexpr (function == FloatFunction::gelu_tanh) return gelu_tanh(x);
  if constexpr (function == FloatFunction::silu) return silu(x);
  if constexpr (function == FloatFunction::sigmoid) return sigmoid(x);
  if constexpr (function == FloatFunction::tanh) return tanh_of(x);
  if constexpr (function == FloatFunction::exp) return exp_of(x);
  if constexpr (function == FloatFunction::erf) return erf_of(x);
  return x;
}

template <FloatFunction function>
inline void step_rows(const FloatStep& step, const FloatStepRows& given) {
  const FloatStepRows at = given;  // Stores to y cannot alias a local copy.
  const FloatCombine combine = step.combine;
  const bool clamps = !is_unbounded(step.activation.min) || !is_unbounded(step.activation.max);
  const Floats low = splat(float_bound(step.activation.min));
  const Floats high = splat(float_bound(step.activation.max));
  const size_t bytes = 4 * at.columns;
  for (size_t row = 0; row < at.rows; ++row) {
    const Byte* const x = at.x + row * at.x_stride;
    Byte* const y = at.y + row * at.y_stride;
    size_t i = 0;
    for (; i + 4 * batch_lanes <= bytes; i += 4 * batch_lanes) {
      FloatBatch values = function_of<function>(load_batch(x + i));
      if (combine != FloatCombine::none) {
        const FloatBatch operands = load_batch(at.operand + row * at.operand_stride + i);
        values = combine == FloatCombine::add ? add(values, operands) : mul(values, operands);
      }
      if (clamps) values = clamp(values, low, high);
      store_batch(y + i, same_nan(values));
    }
    for (; i < bytes; i += vector_bytes) {
      Floats value = function_of<function>(as_floats(load_some(x + i, bytes - i)));
      if (combine != FloatCombine::none) {
        const Floats operand =
            as_floats(load_some(at.operand + row * at.operand_stride + i, bytes - i));
        value = combine == FloatCombine::add ? add(value, operand) : mul(value, operand);
      }
      if (clamps) value = clamp(value, low, high);
      store_some(y + i, same_nan(value), bytes - i);
    }
  }
}

inline void apply_float_step(const FloatStep& step, const FloatStepRows& rows) {
  switch (step.function) {
    case FloatFunction::identity:
      return step_rows<FloatFunction::identity>(step, rows);
    case FloatFunction::gelu:
      return step_rows<FloatFunction::gelu>(step, rows);
    case FloatFunction::gelu_tanh:
      return step_rows<FloatFunction::gelu_tanh>(step, rows);
    case FloatFunction::silu:
      return step_rows<FloatFunction::silu>(step, rows);
    case FloatFunction::sigmoid:
      return step_rows<FloatFunction::sigmoid>(step, rows);
    case FloatFunction::tanh:
      return step_rows<FloatFunction::tanh>(step, rows);
    case FloatFunction::exp:
      return step_rows<FloatFunction::exp>(step, rows);
    case FloatFunction::erf:
      return step_rows<FloatFunction::erf>(step, rows);
  }
}

inline constexpr FloatStepKernels float_step_kernels{apply_float_step};
