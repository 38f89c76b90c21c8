// The command line.
#pragma once

#include <iosfwd>
#include <map>

#include "graph/fusion.hpp"

namespace runner {

struct Options {
  std::string model;
  std::vector<std::string> inputs;  // FILE or NAME=FILE.
  std::vector<std::string> expected;
  std::map<std::string, Shape> shapes;
  std::string out, dump, report, labels, isa, cache;
  bool explain = false, profile = false, compact = false, help = false;
  bool dynamic_rows = false, int8_activations = false;
  Index repeat = 1, threads = 1;
  qk::Rounding rounding = qk::Rounding::ort;
};

extern const char* const usage;

Options parse_options(const std::vector<std::string>& arguments);

// All of qk-run. Returns the exit status: 0, 1 for a bad model or input, 2 for a bad command line.
int run_command(const std::vector<std::string>& arguments, std::ostream& out, std::ostream& errors);

}  // namespace runner
