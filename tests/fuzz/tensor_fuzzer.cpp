// Any bytes as a .npy or .pb file: they are refused, or give a tensor that survives being saved.
#include "cli/inputs.hpp"
#include "harness.hpp"
#include "load/load.hpp"

using namespace runner;

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  Options options;
  options.inputs = {fuzz::as_file(data, size)};
  Tensor tensor;
  if (fuzz::refusal_of([&] { tensor = load_tensor(options.inputs[0]); })) return 0;

  for (const DType type : {DType::f32, DType::s8, DType::s32, DType::boolean}) {
    Graph graph;
    const std::vector<Dimension> image{{-1, "n"}, {3, ""}, {-1, ""}, {-1, ""}};
    graph.inputs.push_back({graph.add_value("x"), type, image, {}});
    LoadLog log;
    fuzz::refusal_of([&] {
      bind_inputs(graph, options, log);
      loaded(graph.inputs[0].data);
    });
  }

  const std::string saved = encode_npy(tensor);
  const Tensor again =
      load_tensor(fuzz::as_file(reinterpret_cast<const std::uint8_t*>(saved.data()), saved.size()));
  if (again.type != tensor.type || again.shape != tensor.shape ||
      to_bytes(again) != to_bytes(tensor)) {
    fuzz::report_finding("the tensor changed when it was saved");
  }
  return 0;
}
