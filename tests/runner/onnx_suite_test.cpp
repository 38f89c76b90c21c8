// ONNX's own node tests.
#include <gtest/gtest.h>

#include <cmath>
#include <filesystem>
#include <set>

#include "load/load.hpp"
#include "model.hpp"

namespace runner::test {
namespace {

namespace fs = std::filesystem;

std::vector<Tensor> load_all(const fs::path& folder, const char* stem) {
  std::vector<Tensor> tensors;
  for (fs::path file;
       fs::exists(file = folder / "test_data_set_0" / join(stem, tensors.size(), ".pb"));) {
    tensors.push_back(load_tensor(file.string()));
  }
  return tensors;
}

Outcome expect_outputs(const fs::path& folder, Meaning meaning) {
  SCOPED_TRACE(folder.filename().string());
  Outcome outcome = run_file((folder / "model.onnx").string(), load_all(folder, "input_"), meaning);
  const std::vector<Tensor> expected = load_all(folder, "output_");
  EXPECT_EQ(outcome.outputs.size(), expected.size());
  for (Index i = 0; i < count(expected); ++i) {
    EXPECT_EQ(outcome.outputs[i].type, expected[i].type);
    EXPECT_EQ(outcome.outputs[i].shape, expected[i].shape);
    // The suite's own tolerance, for floats only.
    const auto close = [real = is_float(expected[i].type)](double a, double b) {
      return a == b || (std::isnan(a) && std::isnan(b)) ||
             (real && std::abs(a - b) <= 1e-7 + 1e-3 * std::abs(b));
    };
    const Numbers got = outcome.values(i);
    const Numbers wanted = to_vector<double>(expected[i]);
    EXPECT_TRUE(std::equal(got.begin(), got.end(), wanted.begin(), wanted.end(), close))
        << testing::PrintToString(got) << " is not\n"
        << testing::PrintToString(wanted);
  }
  return outcome;
}

class OnnxSuite : public testing::Test {
 protected:
  void SetUp() override {
    if (!fs::is_directory(root_))
      GTEST_SKIP() << "install libonnx-testdata, or set QK_ONNX_NODE_TESTS";
  }
  const fs::path root_ = QK_ONNX_NODE_TESTS;
};

TEST_F(OnnxSuite, EightBitQuantizationRunsOnIntegerKernels) {
  for (const std::string name :
       {"basic_convinteger", "convinteger_with_padding", "convinteger_without_padding",
        "dequantizelinear", "dequantizelinear_axis", "dynamicquantizelinear",
        "dynamicquantizelinear_max_adjusted", "dynamicquantizelinear_min_adjusted", "matmulinteger",
        "qlinearconv", "qlinearmatmul_2D", "qlinearmatmul_3D", "quantizelinear",
        "quantizelinear_axis"}) {
    fs::path folder = root_ / ("test_" + name);
    if (!fs::exists(folder)) folder += "_uint8_float32";  // Its name in later releases.
    expect_outputs(folder, Meaning::plain);
    EXPECT_EQ(expect_outputs(folder, Meaning::rewritten).float_steps, 0) << name;
  }
}

TEST_F(OnnxSuite, EveryTestPassesOrIsRefusedAsUnsupported) {
  // These two align the corners to a fractional length. The specification's text, ONNX Runtime and
  // PyTorch use the output's real length.
  const std::set<std::string> disputed{"test_resize_downsample_scales_linear_align_corners",
                                       "test_resize_downsample_scales_cubic_align_corners"};
  int passed = 0;
  for (const fs::directory_entry& entry : fs::directory_iterator(root_)) {
    const fs::path& folder = entry.path();
    const std::string name = folder.filename().string();
    if (disputed.count(name) != 0) continue;
    try {
      LoadLog log;  // The model comes before its inputs, which may not be tensors.
      load_model((folder / "model.onnx").string(), log);
      expect_outputs(folder, Meaning::rewritten);
      ++passed;
    } catch (const Error& error) {
      const auto says = [&](const char* words) {
        return error.message.find(words) != std::string::npos;
      };
      EXPECT_TRUE(says("supported") || says("not a tensor")) << name << ": " << error.message;
    }
  }
  EXPECT_GE(passed, 460);
}

}  // namespace
}  // namespace runner::test
