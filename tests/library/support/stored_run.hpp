// Running weights that were opened from untrusted bytes. The tests and the fuzzer share this.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <vector>

#include "qk/qk.hpp"

namespace qk::test {

// So that a changed header gets past its checksum, to the checks behind it.
inline void reseal(std::uint8_t* stored) {
  const std::uint64_t checksum = stored_checksum(stored, 248);
  std::memcpy(stored + 248, &checksum, sizeof checksum);
}

// Makes a stage and a call for each method that the layer may choose. `workspace_of` gives exactly
// that many bytes. Returns the number of calls, which is 0 if the layer is too large to try.
template <class WorkspaceOf>
int run_opened(const PackedWeights& weights, Type y_type, const WorkspaceOf& workspace_of,
               Rounding rounding = Rounding::ort) {
  constexpr std::size_t most = 1U << 20U;
  const detail::LayerShape& shape = weights.detail_layer()->shape;
  StageOptions options;
  options.rounding = rounding;
  const auto stage = output_stage(y_type, weights, {0.02F, 3}, {0.5F, 1}, {}, {}, options);
  if (!stage.ok() || shape.inputs > 4096 || shape.window.kernel.height > 64 ||
      shape.window.kernel.width > 64)
    return 0;
  int calls = 0;
  for (const std::size_t width : {1U, 3U, 9U}) {
    const bool dense = shape.op == detail::Operator::dense;
    const Size2 input{dense ? 1 : (width + 1) / 2, width};
    const Result<Size2> output = dense ? input : conv_output_size(weights, input);
    const Result<std::size_t> scratch =
        dense ? dense_workspace_size(weights, width) : conv_workspace_size(weights, 1, input);
    if (!output.ok() || !scratch.ok() || *scratch > 8 * most ||
        std::max(output->height, output->width) > 64 ||
        output->height * output->width * shape.outputs > most / (shape.depth + 1))
      continue;
    const std::vector<std::uint8_t> x(input.height * width * shape.inputs, 201);
    std::vector<std::uint8_t> y(output->height * output->width * shape.outputs *
                                detail::size_of(y_type));
    const ConstImage from{x.data(), 1, input.height, width, shape.inputs};
    const Image to{{y.data(), y_type}, 1, output->height, output->width, shape.outputs};
    const Context context{{}, workspace_of(*scratch)};
    const Status status = dense ? qdense({from.data, width, shape.inputs}, weights, *stage,
                                         {to.data, width, shape.outputs}, context)
                          : shape.op == detail::Operator::conv
                              ? qconv(from, weights, *stage, to, context)
                              : qconv_transpose(from, weights, *stage, to, context);
    calls += status.ok() ? 1 : 0;
  }
  return calls;
}

template <class WorkspaceOf>
int run_opened(const BlockWeights& weights, const WorkspaceOf& workspace_of) {
  const std::size_t depth = weights.input_channels();
  const std::size_t outputs = weights.output_channels();
  if (std::max(depth, outputs) > 4096) return 0;
  int calls = 0;
  for (const std::size_t rows : {1U, 5U}) {
    std::vector<float> x(rows * depth, 0.75F);
    std::vector<float> y(rows * outputs);
    const Context context{{}, workspace_of(*block_dense_workspace_size(weights, rows))};
    for (const bool keep_floats : {false, true}) {
      calls += block_dense({x.data(), rows, depth}, weights, {y.data(), rows, outputs},
                           {nullptr, {}, {}, keep_floats}, context)
                       .ok()
                   ? 1
                   : 0;
    }
    calls += read_block_rows(weights, outputs - 1, {x.data(), 1, depth}).ok() ? 1 : 0;
  }
  return calls;
}

}  // namespace qk::test
