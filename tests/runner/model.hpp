// Builds small ONNX models, and runs them with and without the rewrites.
#pragma once

#include <gtest/gtest.h>

#include <map>
#include <string>
#include <variant>
#include <vector>

#include "base/error.hpp"
#include "base/tensor.hpp"
#include "qk/core/quantization.hpp"

namespace runner::test {

using Name = std::string;
using Names = std::vector<std::string>;
using Numbers = std::vector<double>;
using Attributes = std::map<std::string, std::variant<int, float, Shape, std::string>>;

constexpr DType u8 = DType::u8;
constexpr DType s8 = DType::s8;
constexpr DType s32 = DType::s32;

struct Params {
  Numbers scale{1};
  int zero_point = 0;
  DType type = s8;
  int axis = 1;
};
// Most tests need no other.
inline const Params fine{{0.0625}};

Tensor tensor(const Numbers& values, const Shape& shape, DType type = DType::f32);
Tensor random_integers(const Shape& shape, int low, int high, DType type, unsigned seed);

struct Model {
  struct Operation {
    std::string op;  // Or "domain.Name".
    Names inputs, outputs;
    Attributes attributes;
  };
  struct Stored {
    Name name;
    Tensor data;
    Shape declared;     // An input's dimensions. -2 is symbolic.
    int onnx_type = 0;  // In place of the data's, if set.
    std::map<std::string, std::string> external{};
  };

  int opset = 17;
  qk::Rounding rounding = qk::Rounding::ort;  // To run it in.
  bool dynamic_rows = false;
  std::vector<Operation> nodes;
  std::vector<Stored> inputs, constants;
  Names outputs;

  Name input(const Tensor& data);
  Name constant(const Tensor& data);
  Name number(double value, DType type = DType::f32) { return constant(scalar(value, type)); }
  Name ints(const Shape& values) { return constant(from_vector(values, {count(values)})); }
  Name op(const std::string& name, const Names& operands, const Attributes& attributes = {});

  Names with(const Name& x, const Params& params);  // x, its scale and its zero point.
  Name q(const Name& x, const Params& params = {});
  Name dq(const Name& x, const Params& params = {});
  Name qdq(const Name& x, const Params& params = {}) { return dq(q(x, params), params); }
  // Codes behind a DQ: an 8-bit graph input, or a constant.
  Name activation(const Numbers& codes, const Shape& shape, const Params& params = {});
  Name weights(const Numbers& codes, const Shape& shape, const Params& params = {});
  Name random_activation(const Shape& shape, const Params& params = {{0.0625}});
  Name random_weights(const Shape& shape, const Params& params = {{0.0625}});

  [[nodiscard]] std::string bytes() const;
};

struct Outcome {
  std::vector<Tensor> outputs;
  std::string steps;  // Their operators, with spaces between.
  Index float_steps = 0;
  std::string explanation;
  Index arena_size = 0;

  [[nodiscard]] Numbers values(Index i = 0) const { return to_vector<double>(outputs[i]); }
};

enum class Meaning { rewritten, plain };
Outcome run_file(const std::string& path, const std::vector<Tensor>& inputs, Meaning meaning,
                 qk::Rounding rounding = qk::Rounding::ort, bool dynamic_rows = false);
Outcome run(Model& model, const Names& outputs, Meaning meaning = Meaning::rewritten);
// Also expects the plain meaning's very values: for graphs whose float arithmetic is exact.
Outcome run_exact(Model& model, const Names& outputs);

// Whether running the model for `output` fails with a message that has these words.
testing::AssertionResult refuses(Model& model, const Name& output, const std::string& words);

// A temporary folder, with a space and an accent in its name.
class Folder {
 public:
  Folder();
  Folder(const Folder&) = delete;
  Folder& operator=(const Folder&) = delete;
  ~Folder();

  std::string operator/(const std::string& name) const { return path_ + "/" + name; }
  std::string write(const std::string& name, const std::string& bytes) const;  // Returns the path.

 private:
  std::string path_;
};

std::string tensor_proto_bytes(const Tensor& data);

}  // namespace runner::test
