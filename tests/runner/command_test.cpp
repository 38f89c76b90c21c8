// qk-run as its users meet it: the command line, files as people save them, and refusals.
#include "cli/command.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <filesystem>
#include <fstream>
#include <numeric>
#include <optional>
#include <regex>
#include <sstream>

#include "load/load.hpp"
#include "model.hpp"

namespace runner::test {
namespace {

namespace fs = std::filesystem;

#define EXPECT_HAS(text, words) EXPECT_NE((text).find(words), std::string::npos) << (text)

std::string npy(const std::string& header, const std::string& data, char version = 1) {
  std::string length(version == 1 ? 2 : 4, '\0');
  length[0] = static_cast<char>(header.size());
  return std::string("\x93NUMPY") + version + '\0' + length + header + data;
}

// The model doubles a [1, 2, 3] input on an integer kernel.
class Command : public testing::Test {
 protected:
  Command() {
    const Name x = model_.qdq(model_.input(data_));
    model_.outputs = {model_.qdq(
        model_.op("MatMul", {x, model_.weights({2, 0, 0, 0, 2, 0, 0, 0, 2}, {3, 3})}), {{0.5}})};
  }

  int call(const Names& arguments) {
    std::ostringstream out;
    std::ostringstream errors;
    const int status = run_command(arguments, out, errors);
    out_ = out.str();
    errors_ = errors.str();
    return status;
  }

  int run_model(Names arguments) {
    arguments.insert(arguments.begin(),
                     {folder_.write("model.onnx", bytes_.value_or(model_.bytes())), "--out",
                      folder_ / "new/out"});
    return call(arguments);
  }

  [[nodiscard]] Numbers output() const {
    return to_vector<double>(load_tensor(folder_ / "new/out/output_0.npy"));
  }

  void expect_doubled(const std::string& file) {
    ASSERT_EQ(run_model({folder_.write("in", file)}), 0) << errors_;
    EXPECT_EQ(output(), (Numbers{2, 4, 6, 8, 10, 12}));
  }

  void expect_refusal(const Names& arguments, const Names& words) {
    EXPECT_EQ(run_model(arguments), 1);
    for (const std::string& each : words) EXPECT_HAS(errors_, each);
    EXPECT_EQ(std::count(errors_.begin(), errors_.end(), '\n'), 1);
    EXPECT_FALSE(fs::exists(folder_ / "new"));
  }

  std::string save(const Tensor& data, const std::string& name = "in.npy") {
    return folder_.write(name, encode_npy(data));
  }

  const Folder folder_;
  const Tensor data_ = tensor({1, 2, 3, 4, 5, 6}, {1, 2, 3});
  Model model_;
  std::optional<std::string> bytes_;  // In place of the model's.
  std::string out_, errors_;
};

// Each change leaves all sizes as they were.
TEST_F(Command, ACacheOfOtherWeightsIsNeverUsed) {
  const auto build = [&](int changed) {
    const auto own = [&](int part) { return changed == part ? 1 : 0; };
    Model m;
    const Name x = m.random_activation({1, 2, 3, 3});
    const auto weights = [&](int first) {
      return m.weights({1, 2, 3, 4.0 + own(first)}, {2, 2, 1, 1},
                       {{0.25 * (1 + own(first + 1))}, own(first + 2)});
    };
    const Name plain = m.op("Conv", {x, weights(1)}, {{"pads", Shape{own(4), 0, 1 - own(4), 0}}});
    const Name spread = m.op("ConvTranspose", {x, weights(5)}, {{"strides", Shape{2, 2}}});
    const Name product = m.op("MatMul", {x, m.weights({1, 2, 3.0 + own(8)}, {3, 1})});
    const Name blocks = m.op("com.microsoft.MatMulNBits",
                             {m.input(random_integers({1, 16}, 1, 9, DType::f32, 1)),
                              m.constant(random_integers({2, 1, 8}, 0, 255, u8, 1 + own(9))),
                              m.constant(tensor({1, 2.0 + own(10)}, {2}))},
                             {{"K", 16}, {"N", 2}, {"bits", 4}, {"block_size", 16}});
    m.outputs = {m.qdq(plain, fine), m.qdq(spread, fine), m.qdq(product, fine), blocks};
    bytes_ = m.bytes();
  };
  const auto results = [&](const Names& arguments) {
    EXPECT_EQ(run_model(arguments), 0) << errors_;
    std::vector<Numbers> all(4);
    for (std::size_t i = 0; i < all.size(); ++i)
      all[i] = to_vector<double>(load_tensor(folder_ / join("new/out/output_", i, ".npy")));
    return all;
  };
  const Names cached{"--cache", folder_ / "cache"};
  for (int changed = 1; changed <= 10; ++changed) {
    build(0);
    results(cached);
    build(changed);
    const std::vector<Numbers> expected = results({});
    EXPECT_EQ(results(cached), expected) << changed;
    EXPECT_HAS(out_, "is of other weights") << changed;
    EXPECT_EQ(results(cached), expected) << changed;
    EXPECT_EQ(out_.find("the cache"), std::string::npos) << out_;
  }
}

TEST_F(Command, ReadsEveryNpyVersionByteOrderAndLayout) {
  const std::string header = "{'descr': '<f4', 'fortran_order': False, 'shape': (1, 2, 3), }\n";
  std::string bytes = data_.buffer->storage;
  for (const char version : {'\1', '\2', '\3'}) expect_doubled(npy(header, bytes, version));
  for (auto at = bytes.begin(); at != bytes.end(); at += 4) std::reverse(at, at + 4);
  expect_doubled(npy(R"({"shape":(1L,2L,3L),"descr":">f4","fortran_order":False})", bytes));
  expect_doubled(npy("{'descr': '<f4', 'fortran_order': True, 'shape': (1, 2, 3)}",
                     tensor({1, 4, 2, 5, 3, 6}, {6}).buffer->storage));
  expect_doubled(tensor_proto_bytes(data_));
}

TEST_F(Command, ConvertsWideTypesAndAddsABatchAxisAndSaysSo) {
  expect_doubled(encode_npy(converted(data_, DType::f64)));
  EXPECT_HAS(out_, "converted from float64 to float32");
  expect_doubled(encode_npy(try_reshape(data_, {2, 3})));
  EXPECT_HAS(out_, "[2, 3] became [1, 2, 3]");
}

TEST_F(Command, NarrowsInt64OnlyIfTheValuesFit) {
  model_ = {};
  model_.outputs = {model_.op("Neg", {model_.input(tensor({0}, {1}, s32))})};
  expect_refusal({save(tensor({3e9}, {1}, DType::s64))}, {"in.npy", "do not fit the type int32"});
  ASSERT_EQ(run_model({save(tensor({7}, {1}, DType::s64))}), 0);
  EXPECT_EQ(output(), Numbers{-7});
}

TEST_F(Command, TakesInputsByNameOrInOrder) {
  model_ = {};
  model_.outputs = {model_.op("Sub", {model_.input(scalar(0)), model_.input(scalar(0))})};
  const std::string five = save(scalar(5), "x=5.npy");
  const std::string two = save(scalar(2));
  expect_refusal({five}, {"no file was given for input 'input1'"});
  expect_refusal({five, two, two}, {"too many"});
  expect_refusal({"inptu0=" + five}, {"the model's inputs are 'input0', 'input1'"});
  expect_refusal({"input0=" + five, "input0=" + two}, {"given twice"});
  ASSERT_EQ(run_model({five, two}), 0);
  EXPECT_EQ(output(), Numbers{3});
  ASSERT_EQ(run_model({five, "input0=" + two}), 0);
  EXPECT_EQ(output(), Numbers{-3});
}

TEST_F(Command, RunsOnSeededRandomDataOfAGivenShape) {
  model_.inputs[0].declared = {-1, -2, 3};
  expect_refusal({}, {"[?, n, 3]", "--shape input0="});
  expect_refusal({"--shape", "other=1"}, {"'other'"});
  ASSERT_EQ(run_model({"--shape", "input0=4x5x3"}), 0);
  EXPECT_HAS(out_, "float32[4, 5, 3]");
  const Numbers first = output();
  ASSERT_EQ(run_model({"--shape=input0=4x5x3"}), 0);
  EXPECT_EQ(output(), first);
  EXPECT_NE(first, Numbers(60, 0));
}

TEST_F(Command, TakesEachRoundingAndNotesWhereOrtStays) {
  model_ = {};
  const Name x = model_.activation({0}, {1, 1}, {{0.25}});
  model_.outputs = {model_.q(model_.op("MatMul", {x, model_.weights({1}, {1, 1})})), model_.q(x),
                    model_.q(model_.op("Softmax", {x}))};
  const std::string input = save(tensor({-10}, {1, 1}, s8));
  const std::map<std::string, Numbers> expected{{"ort", {-2, -2}},
                                                {"tflite", {-3, -3}},
                                                {"tflite_single", {-3, -2}},
                                                {"tvm_upward", {-2, -2}},
                                                {"tvm_nearest", {-3, -3}}};
  for (const auto& [name, values] : expected) {
    ASSERT_EQ(run_model({input, "--rounding", name}), 0) << errors_;
    const Numbers second = to_vector<double>(load_tensor(folder_ / "new/out/output_1.npy"));
    EXPECT_EQ((Numbers{output()[0], second[0]}), values) << name;
    EXPECT_EQ(out_.find("ort's rounding stays in 1 of") == std::string::npos, name == "ort")
        << out_;
  }
}

TEST_F(Command, PrintsAndWritesWhatItIsAskedFor) {
  const std::string near = save(tensor({2, 4, 6, 8, 10, 13}, {1, 2, 3}), "near.npy");
  ASSERT_EQ(run_model({save(data_), "--explain", "--profile", "--repeat", "3", "--expect", near,
                       "--dump", folder_ / "dump", "--report", folder_ / "report.json",
                       "--rounding", "ort", "--compact"}),
            0)
      << errors_;
  for (const char* line :
       {R"(input: input0 float32\[1, 2, 3\])", R"(output: \w+ float32\[1, 2, 3\])", R"(isa: \w+)",
        R"(load: [\d.]+ ms)", R"(time: best [\d.]+ ms, median [\d.]+ ms, 3 runs)",
        R"(integer +qdense\()", R"(ms +[\d.]+% +integer +qdense)",
        "largest difference 2.00 steps, 5 of 6 equal"}) {
    EXPECT_TRUE(std::regex_search(out_, std::regex(line))) << line << " in\n" << out_;
  }
  EXPECT_EQ(to_vector<double>(load_tensor(folder_ / "dump/0001_qdense.npy")),
            (Numbers{4, 8, 12, 16, 20, 24}));
  std::string report;
  std::getline(std::ifstream(folder_ / "report.json"), report, '\0');
  EXPECT_HAS(report, R"({"op": "qdense", "kind": "integer")");
  EXPECT_HAS(report, R"({"op": "quantize", "kind": "convert")");
}

TEST_F(Command, ABadCommandLineIsStatus2) {
  for (const Names& arguments : std::vector<Names>{{},
                                                   {"m", "--fast"},
                                                   {"m", "--out"},
                                                   {"m", "--out", "--explain"},
                                                   {"m", "--repeat", "0"},
                                                   {"m", "--threads", "2x"},
                                                   {"m", "--isa", "sse9"},
                                                   {"m", "--rounding", "up"},
                                                   {"m", "--shape", "1x3"},
                                                   {"m", "--shape", "x=1x"},
                                                   {"m", "in.npy", "--shape", "x=1"}}) {
    EXPECT_EQ(call(arguments), 2) << testing::PrintToString(arguments);
    EXPECT_HAS(errors_, "--help");
  }
  EXPECT_EQ(call({"--help"}), 0);
  EXPECT_HAS(out_, "usage: qk-run");
}

TEST_F(Command, NamesFromTheModelStayText) {
  model_.nodes.back().outputs = model_.outputs = {"a\"\\\x1B[2J\n\xFF\xC3\xA9"};
  ASSERT_EQ(run_model({"--explain", "--report", folder_ / "report.json"}), 0);
  EXPECT_HAS(out_, "a\"\\\\x1b[2J\\x0a\\xff\xC3\xA9");
  EXPECT_EQ(out_.find('\x1B'), std::string::npos);
  std::string report;
  std::getline(std::ifstream(folder_ / "report.json"), report, '\0');
  EXPECT_HAS(report, "\"a\\\"\\\\\\u001b[2J\\u000a\\u00ff\xC3\xA9\"");
}

TEST_F(Command, TheReportEscapesWholeCharacters) {
  model_.nodes.back().outputs = model_.outputs = {"\xC2\x9B \xE2\x80\xA8"};
  ASSERT_EQ(run_model({"--report", folder_ / "report.json"}), 0);
  std::string report;
  std::getline(std::ifstream(folder_ / "report.json"), report, '\0');
  EXPECT_HAS(report, "\"\\u009b \\u2028\"");
}

TEST_F(Command, RefusesUnfitInputs) {
  expect_refusal({folder_ / "absent.npy"}, {"absent.npy", "cannot read"});
  expect_refusal({save(converted(data_, u8))}, {"in.npy", "uint8", "float32"});
  expect_refusal({folder_.write("in", encode_npy(data_).substr(0, 140))}, {"truncated"});
  expect_refusal({folder_.write("in", npy("{'descr': '<c8', 'shape': (1,)}", ""))}, {"type '<c8'"});
  expect_refusal({folder_.write("in", npy("{'descr': '<f4', 'shape': (99999, 99999)}", ""))},
                 {"size limit"});
  model_.inputs[0].declared = {1, 3, 8, 8};
  expect_refusal({save(zeros(DType::f32, {1, 8, 8, 3}))}, {"[1, 3, 8, 8]", "looks like NHWC"});
}

TEST_F(Command, RefusesDamagedModelFiles) {
  const std::string whole = model_.bytes();
  for (std::size_t size = 0; size < whole.size() - 20; size += 7) {
    bytes_ = whole.substr(0, size);
    expect_refusal({}, {"model.onnx", size == 0 ? "empty" : "truncated"});
  }
  bytes_ = "version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n";
  expect_refusal({}, {"Git LFS"});
}

TEST_F(Command, ListsAllUnsupportedOperatorsAtOnce) {
  model_.outputs = {
      model_.op("If", {model_.op("my.domain.Blur", {model_.op("LSTM", model_.outputs)})})};
  expect_refusal({}, {"LSTM", "my.domain.Blur", "If (control flow"});
}

TEST_F(Command, ChecksItsFilesBeforeItMakesConstants) {
  model_.outputs = {model_.op("Gather", {model_.constant(data_), model_.ints({7})})};
  expect_refusal({}, {"index 7"});
  expect_refusal({"--expect", save(tensor({1}, {1}))}, {"the output has"});
}

TEST_F(Command, RefusesMalformedGraphs) {
  const Model sound = model_;
  const auto refuse = [&](const Names& words) {
    expect_refusal({}, words);
    model_ = sound;
  };
  model_.constants[1].onnx_type = 26;
  refuse({"tensor 'constant1'", "int2"});
  model_.constants[1].onnx_type = 4;
  refuse({"tensor 'constant1'", "uint16"});
  model_.constants[0].declared = {Index{1} << 40, Index{1} << 40};
  refuse({"size limit"});
  model_.constants[0].declared = Shape(9, 1);
  refuse({"rank 9"});
  model_.constants[0].declared = {5};
  refuse({"20 bytes"});
  for (const double scale : {0.0, -1.0, std::nan("")}) {
    model_.constants[0].data = scalar(scale);
    refuse({"node 'value0'", "scale"});
  }
  model_.nodes[0].inputs[0] = model_.outputs[0];
  refuse({"cycle"});
  model_.nodes[3].inputs.push_back(model_.inputs[0].name);
  refuse({"(MatMul)", "too many inputs"});
  model_.nodes[0].inputs[0] = "ghost";
  refuse({"'ghost'"});
  model_.outputs = {model_.op("Gather", {model_.outputs[0], model_.number(1, DType::s64)})};
  refuse({"(Gather)", "index 1"});
}

TEST_F(Command, ExternalDataComesOnlyFromTheModelsFolder) {
  const Folder elsewhere;
  const std::string bytes = "12345678" + scalar(1).buffer->storage;
  fs::create_symlink(elsewhere.write("data", bytes), folder_ / "link");
  const std::string upward = fs::relative(elsewhere / "data", folder_ / ".").string();
  auto& external = model_.constants[0].external;
  for (const std::string& location : {elsewhere / "data", upward, std::string("link")}) {
    external = {{"location", location}, {"offset", "8"}};
    expect_refusal({}, {"tensor 'constant0'", "outside the model's folder"});
  }
  external = {{"location", fs::path(folder_.write("data", bytes)).filename().string()},
              {"offset", "9"}};
  expect_refusal({}, {"external data 'data'", "truncated"});
  external["offset"] = "8";
  expect_doubled(encode_npy(data_));
}

TEST_F(Command, ExternalDataIsNeverReplaced) {
  model_.constants[0].external = {{"location", "data"}};
  const std::string data = folder_.write("data", scalar(1).buffer->storage);
  expect_refusal({"--report", data}, {"it is the input"});
  EXPECT_EQ(fs::file_size(data), 4U);
}

TEST_F(Command, ExternalDataMayLieBesideTheFileThatTheModelLinksTo) {
  for (const char* name : {"blobs", "snapshots/main", "other"})
    fs::create_directories(folder_ / name);
  model_.constants[0].external = {{"location", "weights"}};
  const std::string model = folder_ / "snapshots/main/model.onnx";
  const std::string weights = folder_ / "snapshots/main/weights";
  folder_.write("blobs/1f", model_.bytes());
  fs::create_symlink("../../blobs/1f", model);
  const Names arguments{model, save(data_), "--out", folder_ / "new/out"};

  for (const std::string name : {"other/2e", "blobs-2e", "blobs/2e"}) {
    folder_.write(name, scalar(1).buffer->storage);
    fs::create_symlink("../../" + name, weights);
    const bool in_blobs = name == "blobs/2e";
    EXPECT_EQ(call(arguments), in_blobs ? 0 : 1) << errors_;
    EXPECT_EQ(errors_.find("outside the model's folder") == std::string::npos, in_blobs);
    fs::remove(weights);
  }
  EXPECT_EQ(output(), (Numbers{2, 4, 6, 8, 10, 12}));
  fs::rename(folder_ / "blobs/2e", folder_ / "blobs/weights");
  EXPECT_EQ(call(arguments), 0) << errors_;
  fs::rename(folder_ / "blobs/weights", weights);
  EXPECT_EQ(call(arguments), 0) << errors_;
}

TEST_F(Command, NotesANewerOpsetOrIrVersion) {
  const auto notes_for = [&](int opset, char ir_version) {
    model_.opset = opset;
    bytes_ = model_.bytes() + '\x08' + ir_version;  // Field 1 of the model.
    expect_doubled(encode_npy(data_));
    return errors_;
  };
  EXPECT_EQ(notes_for(29, 14), "");
  const std::string opset = notes_for(99, 14);
  EXPECT_HAS(opset, "note: the model has opset 99, newer than");
  const std::string ir_version = notes_for(17, 77);
  EXPECT_HAS(ir_version, "note: the model has IR version 77, newer than");

  model_.opset = 99;
  model_.outputs = {model_.op("Novelty", model_.outputs)};
  bytes_.reset();
  EXPECT_EQ(run_model({}), 1);
  EXPECT_HAS(errors_, "opset 99");
}

TEST_F(Command, AnInputMayOverrideItsInitializer) {
  model_ = {};
  const Name first = model_.input(scalar(100));
  const Name difference = model_.op("Sub", {first, model_.input(scalar(0))});
  model_.outputs = {model_.op("Div", {difference, model_.input(scalar(2))})};
  model_.constants = {model_.inputs[0], model_.inputs[2]};
  const std::string four = save(scalar(4), "4.npy");
  const std::string twenty = save(scalar(20), "20.npy");
  expect_refusal({four, four, four, four}, {"too many"});
  expect_refusal({four, "input0=" + save(scalar(1, u8))}, {"for input 'input0'", "uint8"});
  for (const auto& [arguments, result] :
       std::map<Names, double>{{{four}, 48},
                               {{twenty, four}, 8},
                               {{twenty, four, four}, 4},
                               {{"input2=" + four, twenty}, 20},
                               {{four, twenty, "input2=" + four}, -4}}) {
    ASSERT_EQ(run_model(arguments), 0) << errors_;
    EXPECT_EQ(output(), Numbers{result});
    EXPECT_EQ(out_.find("overrides its initializer") != std::string::npos, arguments.size() > 1);
  }
}

TEST_F(Command, OverriddenWeightsAndScalesStayOnTheIntegerKernels) {
  const auto weights =
      std::find_if(model_.constants.begin(), model_.constants.end(),
                   [](const Model::Stored& each) { return each.data.size() == 9; });
  model_.inputs.insert(model_.inputs.end(), {*weights, model_.constants[0]});
  const Tensor swap = tensor({0, 1, 0, 1, 0, 0, 0, 0, 1}, {3, 3}, s8);
  ASSERT_EQ(run_model({save(data_), weights->name + "=" + save(swap, "w.npy"),
                       model_.constants[0].name + "=" + save(scalar(0.5), "scale.npy")}),
            0)
      << errors_;
  EXPECT_EQ(output(), (Numbers{4, 2, 6, 10, 8, 12}));
  EXPECT_HAS(out_, " 0 float");
}

TEST_F(Command, SuggestsShapeWhereThatIsTheCure) {
  model_.inputs[0].declared = {-2, 2, 3};
  expect_refusal({"input0=4x2x3"}, {"give --shape input0=4x2x3"});
  model_.outputs = {model_.op("Reshape", {model_.outputs[0], model_.ints({4, 6})})};
  expect_refusal({}, {"(Reshape)", "[n, 2, 3]", "--shape input0="});
  EXPECT_EQ(run_model({save(data_)}), 1);
  EXPECT_EQ(errors_.find("--shape"), std::string::npos);
  EXPECT_EQ(run_model({"--shape", "input0=4,2,3"}), 0) << errors_;
  model_.constants[0].data = scalar(1, s32);
  EXPECT_EQ(run_model({}), 1);
  EXPECT_EQ(errors_.find("--shape"), std::string::npos) << errors_;
}

TEST_F(Command, NotesWhenMostMultipliesRunInFloat) {
  const Model doubling = model_;  // 18 multiplies in integers.
  const auto weights = [&](const Shape& shape) {
    return model_.constant(zeros(DType::f32, shape));
  };
  const auto note_with = [&](const char* op, const Shape& shape,
                             const Attributes& attributes = {}) {
    const Name x = model_.outputs[0];
    model_.outputs = {model_.op(
        op, {shape.size() == 2 ? model_.op("Flatten", {x}) : x, weights(shape)}, attributes)};
    EXPECT_EQ(run_model({}), 0) << errors_;
    model_ = doubling;
    std::smatch found;
    std::regex_search(out_, found, std::regex(R"(note: (\d+)% of the multiplies run in float)"));
    return found.str(1);
  };
  EXPECT_EQ(note_with("MatMul", {6, 3}), "");
  EXPECT_EQ(note_with("MatMul", {6, 9}), "75");
  EXPECT_EQ(note_with("Gemm", {1, 12}, {{"transA", 1}}), "80");
  EXPECT_EQ(note_with("Conv", {9, 2, 2}), "80");
  EXPECT_EQ(note_with("ConvTranspose", {2, 3, 3}), "75");
}

TEST_F(Command, ProfileAndExplainEndWithTotals) {
  const Name root = model_.op("Sqrt", {model_.op("Sqrt", {model_.inputs[0].name})});
  model_.outputs.push_back(model_.op("MatMul", {root, model_.constant(zeros(DType::f32, {3, 1}))}));
  ASSERT_EQ(run_model({"--explain", "--profile"}), 0) << errors_;
  EXPECT_HAS(out_,
             "\nreason: 2 steps in float, as its input is not quantized\n"
             "reason: 1 step in float, as its weights are float, with no Q and DQ\nsteps: ");
  const std::regex total(R"(total: (\w+) +[\d.]+ ms +([\d.]+)% +(\d+) steps?\n)");
  std::map<std::string, int> steps;
  Numbers shares;
  for (std::sregex_iterator line(out_.begin(), out_.end(), total), end; line != end; ++line) {
    steps[line->str(1)] = std::stoi(line->str(3));
    shares.push_back(std::stod(line->str(2)));
  }
  const std::map<std::string, int> expected{
      {"quantize", 1}, {"qdense", 1}, {"dequantize", 1}, {"Sqrt", 2}, {"MatMul", 1}};
  EXPECT_EQ(steps, expected);
  EXPECT_TRUE(std::is_sorted(shares.rbegin(), shares.rend()));
  EXPECT_NEAR(std::accumulate(shares.begin(), shares.end(), 0.0), 100, 0.3);
}

TEST_F(Command, InputsCountTowardsALimitBeforeTheyAreMade) {
  model_ = {};
  for (int i = 0; i < 5; ++i) {
    model_.outputs.push_back(model_.op("Gather", {model_.input(data_), model_.number(0, s32)}));
    model_.inputs.back().declared = {max_elements};
  }
  expect_refusal({}, {"its inputs need 21474836480 bytes"});
}

TEST_F(Command, LabelsAreWholeNumbersOfAnyType) {
  const auto arguments = [&](const Tensor& labels) {
    return Names{save(data_), "--labels", save(labels, "labels.npy")};
  };
  for (const double bad : {-1.0, 3.0, 1.5, std::nan("")})
    expect_refusal(arguments(tensor({2, bad}, {2})), {"labels.npy", "not one of 3 classes"});
  for (const DType type : {DType::f64, DType::f32, DType::s64, u8}) {
    ASSERT_EQ(run_model(arguments(tensor({2, 1}, {2, 1}, type))), 0) << errors_;
    EXPECT_HAS(out_, "accuracy: 50.00% (1 of 2)");
  }
}

TEST_F(Command, AFailureLeavesNoFiles) {
  expect_refusal({"--dump", folder_ / "new/dump", "--report", folder_ / "model.onnx/report.json"},
                 {"cannot make this folder"});
  expect_refusal({"--expect", save(scalar(1))}, {"in.npy", "shape"});
}

TEST_F(Command, TheDemoModelClassifiesDigitsAlikeOnAnyThreadsAndInstructionSet) {
  const std::string digits = QK_DIGITS_DIR;
  const Names arguments{
      digits + "/model.onnx", digits + "/images.npy", "--labels", digits + "/labels.npy", "--out",
      folder_ / "new/out"};
  ASSERT_EQ(call(arguments), 0) << errors_;
  EXPECT_HAS(out_, " 0 float");
  std::smatch found;
  ASSERT_TRUE(std::regex_search(out_, found, std::regex(R"(isa: (\w+)[^]*accuracy: ([\d.]+)%)")));
  EXPECT_GE(std::stod(found[2]), 98);
  const Numbers first = output();
  for (const std::string& isa : {std::string("portable"), found[1].str()}) {
    Names varied = arguments;
    varied.insert(varied.end(), {"--threads", "3", "--isa", isa});
    ASSERT_EQ(call(varied), 0) << errors_;
    EXPECT_HAS(out_, "isa: " + isa);
    EXPECT_EQ(output(), first);
  }
}

TEST_F(Command, DynamicRowsSaysWhereOneScaleStays) {
  model_.outputs = {model_.op("DynamicQuantizeLinear", {model_.inputs[0].name})};
  ASSERT_EQ(run_model({"--dynamic-rows"}), 0) << errors_;
  EXPECT_HAS(out_, "one scale for the whole batch stays in 1 of the steps");
}

}  // namespace
}  // namespace runner::test
