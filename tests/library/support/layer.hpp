// A dense, convolution or transposed convolution layer with its data, and how to check it.
#pragma once

#include <gtest/gtest.h>

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "support/algorithms.hpp"
#include "support/array.hpp"
#include "support/geometry.hpp"
#include "support/lib.hpp"
#include "support/trial.hpp"

namespace qk::test {

struct Layer {
  Geometry geometry;
  Array x{};
  Array weights{};
  Type y_type = s32;

  Channels weight_quantization{};
  Channels input{};
  std::optional<Channels> dynamic_input{};
  Quantization output{};
  std::optional<Array> bias{};
  Activation activation{};
  Rounding rounding = Rounding::ort;
  const ChannelFixedPoint* multipliers = nullptr;
  std::vector<float> gain{1.0F};
  std::vector<float> shift{0.0F};
  std::vector<float> slope{1.0F};
  std::optional<LookupTable> table{};
  std::optional<ResidualAdd> add{};
  std::optional<Array> residual{};  // With `add` but without this, the residual is y itself.

  Algorithm algorithm = Algorithm::automatic;
  PackOptions pack_options{};
  bool callers_memory = true;  // Of exactly the size that qk asks for.
  Strides y_strides = Strides::packed;
  StageStep float_step{};  // It takes `residual` as `add` does.
  bool dynamic_stage = false;
  // Gives the weights to run in place of those that were packed.
  std::function<Result<PackedWeights>(const PackedWeights&)> replace_weights{};
  std::optional<Isa> stage_isa{};  // The stage is made from the same weights, packed for this set.
};

std::string describe(const Layer& layer);

// The packed weights and stage of a layer. Whatever they were made from is destroyed afterwards,
// and their own memory is read-only.
class Prepared {
 public:
  explicit Prepared(const Layer& layer);

  [[nodiscard]] const Status& status() const { return status_; }
  [[nodiscard]] const PackedWeights& weights() const { return weights_; }
  [[nodiscard]] bool margins_intact() const;
  [[nodiscard]] std::size_t workspace_size(std::size_t concurrency = 1) const;
  Status run(const Array& y, const Context& context = {}) const;

 private:
  Status pack(Algorithm algorithm);
  Status make_stage();

  const Layer& layer_;
  Buffer weight_memory_;
  Buffer stage_memory_;
  PackedWeights weights_;
  OutputStage stage_;
  Status status_;
};

void run_reference(const Layer& layer, const Array& y);

Array make_output(const Layer& layer);

testing::AssertionResult matches_reference(const Layer& layer, const ParallelFor& parallel = {});

// Both the library and the reference give these values.
testing::AssertionResult gives(const Layer& layer, const Values& expected);

}  // namespace qk::test
