#include "cli/report.hpp"

#include <cmath>
#include <numeric>

#include "base/text.hpp"

namespace runner {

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
  std::vector<std::string> lines;
  for (Index i = 0; i < count(plan.steps); ++i) {
    const Step& step = plan.steps[i];
    lines.push_back(padded(fixed(milliseconds[i], 3) + " ms", 12) +
                    padded(fixed(100 * milliseconds[i] / total, 1) + "%", 7) +
                    padded(text(step.kind), 9) + padded(step.op, 22) +
                    padded(text(step.result.shape), 20) + step.name);
  }
  return lines;
}

double quantization_step(const Value& value) {
  if (!is_float(value.type)) return 1;
  if (value.producer == nullptr || value.producer->kernel != Kernel::dequantize) return 0;
  const std::vector<float>& scales = value.producer->fusion.a.scale;
  return *std::max_element(scales.begin(), scales.end());
}

std::string comparison(const Tensor& actual, const Tensor& expected, double step) {
  require(actual.shape == expected.shape ||
              with_rank(expected, expected.rank() + 1).shape == actual.shape,
          "it has the shape ", expected.shape, ", but the output has ", actual.shape);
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
  require(!is_float(labels.type), "the labels have the type ", labels.type,
          ", but must be integers");
  const Index rows = labels.size();
  const Index classes = scores.rank() > 0 ? scores.shape.back() : 0;
  require(rows > 0 && classes > 0 && rows * classes == scores.size(), rows,
          " labels do not fit the output's shape ", scores.shape);
  const std::vector<double> values = to_vector<double>(scores);
  Index right = 0;
  auto row = values.begin();
  for (const Index label : to_vector<Index>(labels)) {
    require(label >= 0 && label < classes, "the label ", label, " is not one of ", classes,
            " classes");
    if (std::max_element(row, row + classes) - row == label) ++right;
    row += classes;
  }
  return join(fixed(100 * static_cast<double>(right) / static_cast<double>(rows), 2), "% (", right,
              " of ", rows, ")");
}

}  // namespace runner
