// Outputs of the frameworks themselves, as tools/check_rounding.py writes them. That tool also runs
// this test on much larger files, which it names in QK_VECTORS.
#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <map>
#include <sstream>
#include <string>

#include "support/each_isa.hpp"
#include "support/layer.hpp"
#include "support/stateless.hpp"

namespace qk::test {
namespace {

QK_SUITE_ON_EACH_ISA(FrameworkVectors);

// A line of words of the form key=value.
class Recorded {
 public:
  explicit Recorded(const std::string& line) {
    std::istringstream in(line);
    for (std::string key; std::getline(in >> std::ws, key, '=');) in >> words_[key];
  }

  [[nodiscard]] bool has(const std::string& key) const { return words_.count(key) != 0; }
  [[nodiscard]] const std::string& word(const std::string& key) const { return words_.at(key); }

  template <class T>
  [[nodiscard]] std::vector<T> list(const std::string& key) const {
    std::istringstream in(has(key) ? word(key) : "");
    std::vector<T> values;
    for (T value; in >> value; in.ignore()) values.push_back(value);
    return values;
  }

  [[nodiscard]] Array array(const std::string& key) const {
    const std::string& type = word(key + ".type");
    Array result(type == "uint8"   ? u8
                 : type == "int8"  ? s8
                 : type == "int32" ? s32
                                   : f32,
                 list<std::size_t>(key + ".shape"));
    const std::string& hex = word(key);
    const auto digit = [&](std::size_t i) { return hex.at(i) - (hex[i] <= '9' ? '0' : 'a' - 10); };
    for (std::size_t i = 0; i < result.buffer().size(); ++i) {
      result.buffer().data()[i] = static_cast<std::uint8_t>(16 * digit(2 * i) + digit(2 * i + 1));
    }
    return result;
  }

  [[nodiscard]] Channels channels(const std::string& key) const {
    return {list<float>(key + ".scales"), list<std::int32_t>(key + ".zero")};
  }
  [[nodiscard]] Quantization quantization(const std::string& key) const {
    return {channels(key).scales.at(0), channels(key).zero_points.at(0)};
  }
  [[nodiscard]] Activation activation() const {
    return word("activation") == "relu"    ? relu
           : word("activation") == "relu6" ? relu6
                                           : Activation{};
  }
  [[nodiscard]] Window window() const {
    const Shape n = list<std::size_t>("window");
    return {{n[0], n[0]}, {n[1], n[1]}, {1, 1}, {n[2], n[2], n[2], n[2]}};
  }

 private:
  std::map<std::string, std::string> words_;
};

testing::AssertionResult replay_layer(const Recorded& call, Rounding rounding,
                                      const ChannelFixedPoint* multipliers, const Array& y) {
  const Shape in = call.list<std::size_t>("x.shape");
  const std::size_t outputs = y.shape().back();
  Layer layer{dense(in[0], in[1], outputs), call.array("x"), call.array("b"), y.type()};
  if (call.word("op") != "dense") {
    layer.geometry = (call.word("op") == "transposed" ? transposed : conv)(
        {in[1], in[2]}, in[3], outputs, call.window(), call.list<std::size_t>("window")[3]);
    layer.geometry.conv_layout = ConvLayout::ohwi;
  }
  layer.weight_quantization = call.channels("b");
  layer.input = call.channels("x");
  layer.output = call.quantization("y");
  layer.bias = call.array("bias");
  layer.activation = call.activation();
  layer.rounding = rounding;
  layer.multipliers = multipliers;
  return agree(
      y, [&](const Array& out) { return Prepared(layer).run(out); },
      [&](const Array& out) { run_reference(layer, out); });
}

// Fills y, and compares the library with the reference.
testing::AssertionResult replay(const Recorded& call, Rounding rounding, const Array& y) {
  const std::string& op = call.word("op");
  const Multipliers given{call.list<std::int32_t>("multipliers"),
                          call.list<std::int32_t>("shifts")};
  const ChannelFixedPoint view = given.view();
  const ChannelFixedPoint* multipliers = call.has("multipliers") ? &view : nullptr;
  if (call.has("bias")) return replay_layer(call, rounding, multipliers, y);

  const Array x = call.array("x");
  const Quantization from = call.quantization("x");
  const Quantization to = call.quantization("y");
  const Activation activation = call.activation();
  if (op == "quantize") return check_quantize(x, y, {to, activation, -1, rounding});
  if (op == "requantize")
    return check_requantize(x, y, {from, to, activation, -1, rounding, multipliers});
  if (op == "mean") return check_global_pool(x, y, {from, to, activation, rounding});
  if (op == "average")
    return check_pool(Pool::average, x, y,
                      {call.window(), from, to, activation, false, false, rounding});
  const Array b = call.array("b");
  if (op == "matmul")
    return check_matmul(x, b, y, {from, call.quantization("b"), to, activation, 1.0F, rounding});

  BinaryParams params{from, call.quantization("b"), to, activation, rounding};
  BinaryFixedPoint three;
  if (multipliers != nullptr) {
    const auto at = [&](std::size_t i) { return FixedPoint{view.multiplier[i], view.shift[i]}; };
    three = {at(0), at(1), at(2)};
    params.multipliers = &three;
  }
  return check_binary(op == "add"   ? Binary::add
                      : op == "sub" ? Binary::subtract
                                    : Binary::multiply,
                      x, b, y, params);
}

int differences(const Array& a, const Array& b) {
  int count = 0;
  for (std::size_t i = 0; i < a.buffer().size(); ++i)
    count += a.buffer().data()[i] != b.buffer().data()[i] ? 1 : 0;
  return count;
}

TEST_P(FrameworkVectors, GiveTheFrameworksBytes) {
  const char* const named = std::getenv("QK_VECTORS");
  std::ifstream file(named != nullptr ? named : QK_FRAMEWORK_VECTORS);
  int outputs = 0;
  int telling = 0;  // Those that another rounding gets wrong.
  int wrong = 0;
  int number = 0;
  for (std::string line; std::getline(file, line);) {
    SCOPED_TRACE(testing::Message() << "line " << ++number);
    if (line[0] == '#') continue;
    const Recorded call(line);
    const std::string& name = call.word("rounding");
    const Rounding own = name == "ort"      ? Rounding::ort
                         : name == "tflite" ? Rounding::tflite
                                            : Rounding::tvm_upward;
    const Rounding other = own == Rounding::tvm_upward ? Rounding::tvm_nearest
                           : call.has("multipliers")   ? Rounding::tflite_single
                           : own == Rounding::ort      ? Rounding::tvm_upward
                                                       : Rounding::ort;
    const Array expected = call.array("y");
    const Array y(expected.type(), expected.shape());
    EXPECT_TRUE(replay(call, own, y));
    EXPECT_TRUE(same_bytes(y, expected));
    outputs += static_cast<int>(y.buffer().size());
    wrong += differences(y, expected);
    EXPECT_TRUE(replay(call, other, y));
    telling += differences(y, expected);
  }
  EXPECT_GT(telling, 0);
  RecordProperty("outputs", outputs);
  RecordProperty("telling", telling);
  RecordProperty("wrong", wrong);
}

}  // namespace
}  // namespace qk::test
