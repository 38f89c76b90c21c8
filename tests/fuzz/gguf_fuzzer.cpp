// Any bytes as a GGUF file: they are refused with a message, or give a model that runs.
#include <cstdint>
#include <sstream>

#include "decoder.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) try {
  std::istringstream stream(std::string(reinterpret_cast<const char*>(data), size));
  llama::Gguf file(stream);
  const llama::Model model(file);
  const std::size_t ids[] = {0, model.embedding.outputs - 1, 0};
  std::vector<float> logits(model.embedding.outputs);
  llama::Decoder decoder(model, 4, 3, {});
  decoder.run(ids, 3, 1, logits.data());
  decoder.run(ids, 1, 1, logits.data());
  return 0;
} catch (const common::Error&) {
  return 0;
}
