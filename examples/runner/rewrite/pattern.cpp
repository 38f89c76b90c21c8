#include "rewrite/pattern.hpp"

#include <cmath>
#include <utility>

#include "rewrite/match.hpp"

namespace runner {
namespace {

// Appends to `found` each way in which `value` continues `match`.
void extend(const Pattern& pattern, Value* value, const Match& match, std::vector<Match>& found) {
  if (value == nullptr) return;
  if (pattern.steps == " | ") {
    for (const Pattern& choice : pattern.operands) extend(choice, value, match, found);
    return;
  }
  Match grown = match;
  bool fits =
      pattern.name.empty() || grown.values.emplace(pattern.name, value).first->second == value;
  if (pattern.name[0] == '#') fits = fits && scalar_of(value);
  // Exporters print constants such as sqrt 2 to different numbers of digits.
  if (const auto number = pattern.number)
    fits = std::abs(scalar_of(value).value_or(NAN) - *number) <= 1e-6 * *number;
  if (fits && pattern.steps.empty()) found.push_back(grown);

  const Node* node = value->producer;
  if (fits && node != nullptr &&
      pattern.steps.find(" " + (node->runs(Kernel::onnx) ? node->op : node->kernel.name) + " ") !=
          std::string::npos) {
    if (std::count(grown.nodes.begin(), grown.nodes.end(), node) == 0) grown.nodes.push_back(node);
    for (Index swap = 0; swap < (node->is("Add", "Mul") ? 2 : 1); ++swap) {
      std::vector<Match> ways{grown};
      for (Index i = 0; i < count(pattern.operands); ++i) {
        for (const Match& way : std::exchange(ways, {}))
          extend(pattern.operands[i], node->input(i ^ swap), way, ways);
      }
      found.insert(found.end(), ways.begin(), ways.end());
    }
  }
  if (pattern.is_optional) extend(pattern.operands[0], value, match, found);
}

}  // namespace

std::optional<Match> find_match(const Pattern& pattern, const Node& node) {
  std::vector<Match> found;
  if (node.output()->size() > 0) extend(pattern, node.output(), {}, found);
  for (const Match& match : found) {
    std::map<const Value*, Index> reads{{node.output(), node.output()->uses}};
    for (const Node* reader : match.nodes) {
      for (const Value* input : reader->inputs) ++reads[input];
    }
    if (all_of(match.nodes,
               [&](const Node* each) { return reads[each->output()] == each->output()->uses; }))
      return match;
  }
  return {};
}

}  // namespace runner
