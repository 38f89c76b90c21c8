#include "cli/inputs.hpp"

#include <fstream>
#include <random>
#include <utility>

namespace runner {
namespace {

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

bool names(const std::string& argument, const Input& input) {
  return argument.rfind(input.value->name + "=", 0) == 0;
}

struct Binder {
  Graph& graph;
  LoadLog& log;
  Binding found{};
  Index drawn = 0;

  Tensor fit_type(const Tensor& data, DType type, const std::string& name) {
    if (data.type == type) return data;
    // Only NumPy's default types are converted. A uint8 image for a float model lacks normalizing.
    const bool wide_integers = data.type == DType::s64 || data.type == DType::s32;
    require(wide_integers || (is_float(data.type) && is_float(type)), "it has the type ", data.type,
            ", but the model wants ", type);
    Tensor result = converted(loaded(data), type);
    require(is_float(type) || to_vector<Index>(result) == to_vector<Index>(data), "its ", data.type,
            " values do not fit the type ", type);
    found.notes.push_back(join("input '", name, "' was converted from ", data.type, " to ", type));
    return result;
  }

  Tensor fit_shape(const Tensor& data, const Dimensions& wanted, const std::string& name) {
    if (fits(data.shape, wanted)) return data;
    Tensor batch = with_rank(data, data.rank() + 1);
    if (fits(batch.shape, wanted)) {
      found.notes.push_back(
          join("input '", name, "' got a batch axis: ", data.shape, " became ", batch.shape));
      return batch;
    }
    const Tensor& image = data.rank() == 4 ? data : batch;
    const auto fits_as = [&](const Shape& order) {
      return image.rank() == 4 && fits(permuted(image, order).shape, wanted);
    };
    fail("it has the shape ", data.shape, ", but the model wants ", describe(wanted),
         fits_as({0, 3, 1, 2})
             ? ": the data looks like NHWC and the model like NCHW, so transpose it"
         : fits_as({0, 2, 3, 1})
             ? ": the data looks like NCHW and the model like NHWC, so transpose it"
             : "");
  }

  void bind_file(Input& input, const std::string& path) {
    const std::string& name = input.value->name;
    require(!input.data, "input '", name, "' is given twice");
    input.data = open_tensor(path, log);
    within(path + ", for input '" + name + "'", [&] {
      if (input.dimensions) input.data = fit_shape(input.data, *input.dimensions, name);
      if (input.type) input.data = fit_type(input.data, *input.type, name);
    });
  }

  // An initializer gives way if its input is named, or if there are files to spare for it.
  void override_initializers(const Options& options) {
    const auto is_named = [&](const Input& input) {
      return options.shapes.count(input.value->name) != 0 ||
             !all_of(options.inputs, [&](const std::string& each) { return !names(each, input); });
    };
    Index spare = count(options.inputs) - count(graph.inputs);
    for (const auto& optional : log.optional_inputs) spare -= is_named(optional.second) ? 1 : 0;
    Index added = 0;
    for (const auto& [position, input] : log.optional_inputs) {
      if (!is_named(input) && spare-- <= 0) continue;
      input.value->constant = {};
      graph.inputs.insert(graph.inputs.begin() + position + added++, input);
      found.notes.push_back("input '" + input.value->name + "' overrides its initializer");
    }
  }

  void bind_files(const std::vector<std::string>& arguments) {
    std::vector<std::string> unnamed;
    for (const std::string& argument : arguments) {
      const auto named = std::find_if(graph.inputs.begin(), graph.inputs.end(),
                                      [&](const Input& input) { return names(argument, input); });
      if (named != graph.inputs.end()) {
        const std::string path = argument.substr(named->value->name.size() + 1);
        require(!path.empty(), "'", argument, "' names no file");
        require(path.find_first_not_of("0123456789x,") != std::string::npos ||
                    std::ifstream(path).good(),
                "'", path, "' is not a file: for random data, give --shape ", argument);
        bind_file(*named, path);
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
      bind_file(input, *next++);
    }
    if (next != unnamed.end()) fail(*next, ": one input file too many: ", input_names(graph));
  }

  // An open batch axis is 1. Other open dimensions need --shape, for this or another input.
  Shape random_shape(const Input& input, const std::map<std::string, Index>& symbols) {
    const std::string advice = "give it with --shape " + input.value->name + "=...";
    if (!input.dimensions) fail("it declares no shape: ", advice);
    Shape shape;
    for (const auto& [length, symbol] : *input.dimensions) {
      const auto known = symbols.find(symbol);
      require(length >= 0 || known != symbols.end() || shape.empty(), "its shape ",
              describe(*input.dimensions), " is open: ", advice);
      if (length < 0 && known == symbols.end())
        found.advice =
            join("; input '", input.value->name, "' has the shape ", describe(*input.dimensions),
                 ", whose first axis was taken as 1: if that is wrong, ", advice);
      shape.push_back(length >= 0 ? length : known != symbols.end() ? known->second : 1);
    }
    return shape;
  }

  // Floats lie in [-1, 1). Wide integers are 0 or 1, which serves for indices and masks alike.
  // All inputs draw from one sequence, of which `drawn` numbers are taken.
  Tensor random_tensor(DType type, const Shape& shape) {
    const Index start = std::exchange(drawn, drawn + checked_size(shape));
    return deferred(type, shape, [=] {
      std::mt19937 generator;
      generator.discard(start);
      const unsigned shift = is_float(type) ? 8 : is_8bit(type) ? 24 : 31;
      const Tensor values = zeros(DType::f32, shape);
      std::generate_n(values.data<float>(), values.size(), [&] {
        const auto bits = static_cast<float>(generator() >> shift);
        return is_float(type) ? bits / (1 << 23) - 1 : bits;
      });
      return std::move(converted(values, type).buffer->storage);
    });
  }

  void bind_random(std::map<std::string, Shape> shapes) {
    std::map<std::string, Index> symbols;
    for (Input& input : graph.inputs) {
      const auto given = shapes.extract(input.value->name);
      if (!given) continue;
      const Shape& shape = given.mapped();
      within("--shape " + given.key(), [&] {
        input.data = random_tensor(input.type.value_or(DType::f32), shape);
        if (input.dimensions) input.data = fit_shape(input.data, *input.dimensions, given.key());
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
        input.data = random_tensor(input.type.value_or(DType::f32), random_shape(input, symbols));
      });
    }
    if (!graph.inputs.empty())
      found.notes.emplace_back("no input files were given, so the inputs are seeded random data");
  }
};

}  // namespace

Binding bind_inputs(Graph& graph, const Options& options, LoadLog& log) {
  Binder binder{graph, log};
  binder.override_initializers(options);
  options.inputs.empty() ? binder.bind_random(options.shapes) : binder.bind_files(options.inputs);
  return binder.found;
}

}  // namespace runner
