// Finds a formula in the graph. `Pattern("Erf", {"x"}) * "x"` is a Mul, in either order, of some
// value and its Erf.
#pragma once

#include "graph/graph.hpp"

namespace runner {

struct Pattern {
  // Any value, and the same one wherever its name recurs. With a '#' first, any constant number.
  Pattern(const char* label) : name(label) {}
  Pattern(double constant) : number(constant) {}
  // A step with one of these names, whose first inputs are `inputs`. `label` names its result.
  Pattern(const std::string& any_of, std::vector<Pattern> inputs, const char* label = "")
      : name(label), steps(" " + any_of + " "), operands(std::move(inputs)) {}

  std::string name, steps;
  std::vector<Pattern> operands;
  std::optional<double> number;
  bool is_optional = false;  // Whether its first operand will do in its place.
};

inline Pattern operator+(const Pattern& a, const Pattern& b) { return {"Add", {a, b}}; }
inline Pattern operator*(const Pattern& a, const Pattern& b) { return {"Mul", {a, b}}; }
inline Pattern operator/(const Pattern& a, const Pattern& b) { return {"Div", {a, b}}; }
inline Pattern operator|(const Pattern& a, const Pattern& b) { return {"|", {a, b}}; }  // Either.
inline Pattern maybe(Pattern step) {
  step.is_optional = true;
  return step;
}

struct Match {
  std::map<std::string, Value*> values;  // By the pattern's names.
  std::vector<const Node*> nodes;        // The last first.
};

// The first match that ends in `node`, and whose inner values nothing else reads.
std::optional<Match> find_match(const Pattern& pattern, const Node& node);

}  // namespace runner
