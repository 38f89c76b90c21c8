// What dense layers and convolutions share: packed weights and their output stage.
#pragma once

#include "kernels/bridge.hpp"
#include "qk/output_stage.hpp"
#include "qk/weights.hpp"

namespace runner {

struct Layer {
  qk::PackedWeights weights;
  qk::OutputStage stage;
  RuntimeQuant input;
};

std::shared_ptr<const Layer> make_layer(Site& site, qk::PackedWeights weights);

}  // namespace runner
