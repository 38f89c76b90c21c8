#include "cli/report.hpp"

#include <cmath>
#include <numeric>
#include <tuple>

#include "base/text.hpp"

namespace runner {
namespace {

template <class Amount>
std::vector<std::pair<std::string, Amount>> largest_first(
    const std::map<std::string, Amount>& all) {
  std::vector<std::pair<std::string, Amount>> list(all.begin(), all.end());
  std::sort(list.begin(), list.end(), [](const auto& a, const auto& b) {
    return std::tie(b.second, a.first) < std::tie(a.second, b.first);
  });
  return list;
}

std::string steps(Index number) { return join(number, number == 1 ? " step" : " steps"); }

}  // namespace

std::string json_report(const Plan& plan, const std::string& isa) {
  std::string json = "{\"isa\": " + json_string(isa) + ", \"steps\": [";
  for (const Step& step : plan.steps) {
    json +=
        join(&step == plan.steps.data() ? "\n" : ",\n", "  {\"op\": ", json_string(step.op),
             ", \"kind\": ", json_string(text(step.kind)), ", \"name\": ", json_string(step.name),
             ", \"type\": ", json_string(text(step.result.type)), "}");
  }
  return json + "\n]}\n";
}

std::string step_counts(const Plan& plan) {
  std::string list;
  for (const StepKind kind :
       {StepKind::integer, StepKind::floating, StepKind::convert, StepKind::layout}) {
    const auto is_kind = [&](const Step& step) { return step.kind == kind; };
    append(list, join(std::count_if(plan.steps.begin(), plan.steps.end(), is_kind), " ", kind));
  }
  return list;
}

std::string timing(std::vector<double> milliseconds) {
  std::sort(milliseconds.begin(), milliseconds.end());
  const std::size_t runs = milliseconds.size();
  const double median = (milliseconds[(runs - 1) / 2] + milliseconds[runs / 2]) / 2;
  return join("best ", fixed(milliseconds[0], 3), " ms, median ", fixed(median, 3), " ms, ", runs,
              " runs");
}

std::vector<std::string> profile(const Plan& plan, const std::vector<double>& milliseconds) {
  const double total =
      std::max(std::accumulate(milliseconds.begin(), milliseconds.end(), 0.0), 1e-9);
  const auto share = [&](double time) {
    return padded(fixed(time, 3) + " ms", 12) + padded(fixed(100 * time / total, 1) + "%", 7);
  };
  std::vector<std::string> lines;
  std::map<std::string, std::pair<double, Index>> totals;  // Time and steps.
  for (Index i = 0; i < count(plan.steps); ++i) {
    const Step& step = plan.steps[i];
    lines.push_back("  " + share(milliseconds[i]) + padded(text(step.kind), 9) +
                    padded(step.op, 22) + padded(text(step.result.shape), 20) + step.name);
    totals[step.op].first += milliseconds[i];
    ++totals[step.op].second;
  }
  for (const auto& [op, sum] : largest_first(totals))
    lines.push_back("total: " + padded(op, 22) + share(sum.first) + steps(sum.second));
  return lines;
}

std::vector<std::string> reason_counts(const Plan& plan) {
  std::vector<std::string> lines;
  for (const auto& [reason, number] : largest_first(plan.reasons))
    lines.push_back("reason: " + steps(number) + " in " + reason);
  return lines;
}

double quantization_step(const Value& value) {
  if (!is_float(value.type)) return 1;
  if (value.producer == nullptr || value.producer->kernel != Kernel::dequantize) return 0;
  const Floats& scales = value.producer->fusion.a.scale;
  return *std::max_element(scales.begin(), scales.end());
}

Tensor checked_expectation(const Shape& output, const Tensor& expected) {
  require(output == expected.shape || with_rank(expected, expected.rank() + 1).shape == output,
          "it has the shape ", expected.shape, ", but the output has ", output);
  return loaded(expected);
}

Tensor checked_labels(const Shape& output, const Tensor& labels) {
  const Index rows = labels.size();
  const Index classes = output.empty() ? 0 : output.back();
  require(rows > 0 && classes > 0 && rows * classes == product(output), rows,
          " labels do not fit the output's shape ", output);
  // Floats are welcome, since that is what NumPy reads from a text file.
  for (const double label : to_vector<double>(loaded(labels))) {
    require(label >= 0 && label < static_cast<double>(classes) && label == std::floor(label),
            "the label ", label, " is not one of ", classes, " classes");
  }
  return loaded(labels);
}

std::string comparison(const Tensor& actual, const Tensor& expected, double step) {
  const std::vector<double> a = to_vector<double>(actual);
  const std::vector<double> b = to_vector<double>(expected);
  double worst = 0;
  Index equal = 0;
  for (Index i = 0; i < count(a); ++i) {
    const double error = a[i] == b[i] ? 0 : std::abs(a[i] - b[i]);
    if (error > worst || std::isnan(error)) worst = error;
    if (error <= step / 100) ++equal;
  }
  const auto dot = [](const auto& x, const auto& y) {
    return std::inner_product(x.begin(), x.end(), y.begin(), 0.0);
  };
  const double norms = std::sqrt(dot(a, a) * dot(b, b));
  const double cosine = norms != 0 ? dot(a, b) / norms : static_cast<double>(a == b);
  return join("largest difference ",
              step > 0 ? fixed(worst / step, 2) + " steps" : text(worst) + " (not quantized)", ", ",
              equal, " of ", a.size(), " equal, cosine ", fixed(cosine, 6));
}

std::string accuracy(const Tensor& scores, const Tensor& labels) {
  const Index rows = labels.size();
  const Index classes = scores.shape.back();
  const std::vector<double> values = to_vector<double>(scores);
  Index right = 0;
  auto row = values.begin();
  for (const Index label : to_vector<Index>(labels)) {
    if (std::max_element(row, row + classes) - row == label) ++right;
    row += classes;
  }
  return join(fixed(100 * static_cast<double>(right) / static_cast<double>(rows), 2), "% (", right,
              " of ", rows, ")");
}

}  // namespace runner
