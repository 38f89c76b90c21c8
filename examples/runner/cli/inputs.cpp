#include "cli/inputs.hpp"

#include <fstream>
#include <random>

#include "load/load.hpp"

namespace runner {
namespace {

using Notes = std::vector<std::string>;
using Dimensions = std::vector<Dimension>;

std::string describe(const Dimensions& dimensions) {
  std::string list;
  for (const auto& [length, symbol] : dimensions)
    append(list, length >= 0 ? text(length) : symbol.empty() ? "?" : symbol);
  return "[" + list + "]";
}

std::string input_names(const Graph& graph) {
  std::string list;
  for (const Input& input : graph.inputs) append(list, "'" + input.value->name + "'");
  return list.empty() ? "the model has no inputs" : "the model's inputs are " + list;
}

bool fits(const Shape& shape, const Dimensions& dimensions) {
  return std::equal(shape.begin(), shape.end(), dimensions.begin(), dimensions.end(),
                    [](Index length, const Dimension& wanted) {
                      return wanted.length < 0 || wanted.length == length;
                    });
}

Tensor fit_type(const Tensor& data, DType type, const std::string& name, Notes& notes) {
  if (data.type == type) return data;
  // Only NumPy's default types are converted. A uint8 image for a float model lacks normalizing.
  const bool wide_integers = data.type == DType::s64 || data.type == DType::s32;
  require(wide_integers || (is_float(data.type) && is_float(type)), "it has the type ", data.type,
          ", but the model wants ", type);
  Tensor result = converted(data, type);
  require(is_float(type) || to_vector<Index>(result) == to_vector<Index>(data), "its ", data.type,
          " values do not fit the type ", type);
  notes.push_back(join("input '", name, "' was converted from ", data.type, " to ", type));
  return result;
}

Tensor fit_shape(const Tensor& data, const Dimensions& wanted, const std::string& name,
                 Notes& notes) {
  if (fits(data.shape, wanted)) return data;
  Tensor batch = with_rank(data, data.rank() + 1);
  if (fits(batch.shape, wanted)) {
    notes.push_back(
        join("input '", name, "' got a batch axis: ", data.shape, " became ", batch.shape));
    return batch;
  }
  const Tensor& image = data.rank() == 4 ? data : batch;
  const auto fits_as = [&](const Shape& order) {
    return image.rank() == 4 && fits(permuted(image, order).shape, wanted);
  };
  fail("it has the shape ", data.shape, ", but the model wants ", describe(wanted),
       fits_as({0, 3, 1, 2}) ? ": the data looks like NHWC and the model like NCHW, so transpose it"
       : fits_as({0, 2, 3, 1})
           ? ": the data looks like NCHW and the model like NHWC, so transpose it"
           : "");
}

void bind_file(Input& input, const std::string& path, Notes& notes) {
  const std::string& name = input.value->name;
  require(!input.data, "input '", name, "' is given twice");
  input.data = load_tensor(path);
  within(path + ", for input '" + name + "'", [&] {
    if (input.type) input.data = fit_type(input.data, *input.type, name, notes);
    if (input.dimensions) input.data = fit_shape(input.data, *input.dimensions, name, notes);
  });
}

void bind_files(Graph& graph, const std::vector<std::string>& arguments, Notes& notes) {
  std::vector<std::string> unnamed;
  for (const std::string& argument : arguments) {
    const auto named = std::find_if(
        graph.inputs.begin(), graph.inputs.end(),
        [&](const Input& input) { return argument.rfind(input.value->name + "=", 0) == 0; });
    if (named != graph.inputs.end()) {
      bind_file(*named, argument.substr(named->value->name.size() + 1), notes);
    } else {
      require(argument.find('=') == std::string::npos || std::ifstream(argument).good(), "'",
              argument, "' is neither a file nor NAME=FILE: ", input_names(graph));
      unnamed.push_back(argument);
    }
  }
  auto next = unnamed.begin();
  for (Input& input : graph.inputs) {
    if (input.data) continue;
    require(next != unnamed.end(), "no file was given for input '", input.value->name, "'");
    bind_file(input, *next++, notes);
  }
  if (next != unnamed.end()) fail(*next, ": one input file too many: ", input_names(graph));
}

// An open batch axis is 1. Other open dimensions need --shape, for this input or one that shares
// them.
Shape random_shape(const Input& input, const std::map<std::string, Index>& symbols) {
  const std::string advice = "give it with --shape " + input.value->name + "=...";
  if (!input.dimensions) fail("it declares no shape: ", advice);
  Shape shape;
  for (const auto& [length, symbol] : *input.dimensions) {
    const auto known = symbols.find(symbol);
    require(length >= 0 || known != symbols.end() || shape.empty(), "its shape ",
            describe(*input.dimensions), " is open: ", advice);
    shape.push_back(length >= 0 ? length : known != symbols.end() ? known->second : 1);
  }
  return shape;
}

// Floats lie in [-1, 1). Wide integers are 0 or 1, which serves for indices and masks alike.
Tensor random_tensor(DType type, const Shape& shape, std::mt19937& generator) {
  std::vector<float> values(checked_size(shape));
  for (float& value : values) {
    const auto bits = static_cast<float>(generator() >> (is_float(type)  ? 8U
                                                         : is_8bit(type) ? 24U
                                                                         : 31U));
    value = is_float(type) ? bits / (1 << 23) - 1 : bits;
  }
  return converted(from_vector(values, shape), type);
}

void bind_random(Graph& graph, std::map<std::string, Shape> shapes, Notes& notes) {
  std::mt19937 generator;
  std::map<std::string, Index> symbols;
  for (Input& input : graph.inputs) {
    const auto given = shapes.extract(input.value->name);
    if (!given) continue;
    const Shape& shape = given.mapped();
    within("--shape " + given.key(), [&] {
      input.data = random_tensor(input.type.value_or(DType::f32), shape, generator);
      if (input.dimensions)
        input.data = fit_shape(input.data, *input.dimensions, given.key(), notes);
    });
    for (Index axis = 0; input.dimensions && axis < input.data.rank(); ++axis) {
      symbols[(*input.dimensions)[axis].symbol] = input.data.shape[axis];
    }
  }
  if (!shapes.empty())
    fail("--shape names '", shapes.begin()->first, "', but ", input_names(graph));
  symbols.erase("");
  for (Input& input : graph.inputs) {
    if (input.data) continue;
    within("input '" + input.value->name + "'", [&] {
      input.data =
          random_tensor(input.type.value_or(DType::f32), random_shape(input, symbols), generator);
    });
  }
  if (!graph.inputs.empty())
    notes.emplace_back("no input files were given, so the inputs are seeded random data");
}

}  // namespace

std::vector<std::string> bind_inputs(Graph& graph, const Options& options) {
  Notes notes;
  if (options.inputs.empty()) {
    bind_random(graph, options.shapes, notes);
  } else {
    bind_files(graph, options.inputs, notes);
  }
  return notes;
}

}  // namespace runner
