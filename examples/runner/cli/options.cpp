#include "cli/command.hpp"

#include <charconv>

#include "base/error.hpp"
#include "qk/isa.hpp"

namespace runner {

const char* const usage =
    R"(usage: qk-run MODEL.onnx [INPUT.npy | INPUT.pb | NAME=FILE]... [OPTION]...

Runs a quantized ONNX model. Unnamed inputs are taken in the graph's order.
With no input files, it runs on seeded random data.

  --out DIR           write DIR/output_0.npy ... in the graph's output order
  --explain           print the rewritten graph, and why each float step is float
  --profile           print the time of each step, and of each operator in all
  --expect FILE       compare an output with FILE, in quantization steps; once per output
  --labels FILE       print the top-1 accuracy of output 0 against these class numbers
  --dump DIR          write every step's result
  --shape NAME=1x3x8  the shape of a random input; once per input
  --report FILE       write the instruction set and the steps as JSON
  --repeat N          run N times, and print the best and the median time
  --threads N         use N threads (default 1)
  --isa NAME          use no instruction set above NAME, such as portable or avx2
  --rounding NAME     the arithmetic to reproduce: ort (default), tflite, tflite_single,
                      tvm_upward or tvm_nearest
  --compact           never use an algorithm that enlarges the packed weights
  --cache FILE        use the packed weights in FILE, or else pack and write them there
  --dynamic-rows      give dynamic quantization a scale for each row, so that a result
                      does not depend on its batch
  --int8-activations  treat block-scaled products as accuracy_level 4
)";

namespace {

Index parse_number(const std::string& word, Index least, Index most) {
  Index number = -1;
  const char* end = word.data() + word.size();
  require(std::from_chars(word.data(), end, number).ptr == end && number >= least && number <= most,
          "'", word, "' is not a whole number from ", least, " to ", most);
  return number;
}

void add_shape(Options& options, const std::string& value) {
  const std::size_t equals = value.rfind('=');
  require(equals != std::string::npos, "'", value, "' is not like NAME=1x3x224x224");
  Shape shape;
  for (std::size_t at = equals + 1; equals + 1 < value.size() && at <= value.size();) {
    const std::size_t end = std::min(value.find_first_of("x,", at), value.size());
    shape.push_back(parse_number(value.substr(at, end - at), 0, max_elements));
    at = end + 1;
  }
  options.shapes[value.substr(0, equals)] = shape;
}

void set_rounding(Options& options, const std::string& value) {
  std::string names;
  int index = 0;
  for (const char* name : {"ort", "tflite", "tflite_single", "tvm_upward", "tvm_nearest"}) {
    if (value == name) return void(options.rounding = static_cast<qk::Rounding>(index));
    append(names, name);
    ++index;
  }
  require(false, "'", value, "' is none of ", names);
}

using Word = const std::string&;

const std::map<std::string, bool Options::*> switches{
    {"--explain", &Options::explain},
    {"--profile", &Options::profile},
    {"--compact", &Options::compact},
    {"--dynamic-rows", &Options::dynamic_rows},
    {"--int8-activations", &Options::int8_activations},
    {"--help", &Options::help},
    {"-h", &Options::help},
};

const std::map<std::string, void (*)(Options&, Word)> settings{
    {"--out", [](Options& o, Word value) { o.out = value; }},
    {"--dump", [](Options& o, Word value) { o.dump = value; }},
    {"--report", [](Options& o, Word value) { o.report = value; }},
    {"--cache", [](Options& o, Word value) { o.cache = value; }},
    {"--labels", [](Options& o, Word value) { o.labels = value; }},
    {"--expect", [](Options& o, Word value) { o.expected.push_back(value); }},
    {"--shape", add_shape},
    {"--repeat", [](Options& o, Word value) { o.repeat = parse_number(value, 1, 10000000); }},
    {"--threads", [](Options& o, Word value) { o.threads = parse_number(value, 1, 1024); }},
    {"--rounding", set_rounding},
    {"--isa",
     [](Options& o, Word value) {
       std::string names;
       for (const qk::Isa isa : qk::all_isas) append(names, qk::isa_name(isa));
       require(qk::parse_isa(value.c_str()).ok(), "'", value, "' is none of ", names);
       o.isa = value;
     }},
};

}  // namespace

Options parse_options(const std::vector<std::string>& arguments) {
  Options options;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const std::string& word = arguments[i];
    require(!word.empty(), "an argument is empty");
    const std::string name = word.substr(0, word.find('='));
    if (word[0] != '-') {
      (options.model.empty() ? options.model : options.inputs.emplace_back()) = word;
    } else if (switches.count(word) != 0) {
      options.*switches.at(word) = true;
    } else {
      require(settings.count(name) != 0, "unknown option ", word);
      const bool follows =
          name == word && i + 1 < arguments.size() && arguments[i + 1].rfind("--", 0) != 0;
      const std::string value =
          follows ? arguments[++i] : word.substr(std::min(name.size() + 1, word.size()));
      require(!value.empty(), name, " needs a value");
      within(name, [&] { settings.at(name)(options, value); });
    }
  }
  require(options.help || !options.model.empty(), "no model was given");
  require(options.shapes.empty() || options.inputs.empty(),
          "--shape is for random data, not for input files");
  return options;
}

}  // namespace runner
