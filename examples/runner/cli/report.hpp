// What a run has to say, as text.
#pragma once

#include "plan/plan.hpp"

namespace runner {

std::string json_report(const Plan& plan, const std::string& isa);
std::string step_counts(const Plan& plan);
std::string timing(std::vector<double> milliseconds);
std::vector<std::string> profile(const Plan& plan, const std::vector<double>& milliseconds);
std::vector<std::string> reason_counts(const Plan& plan);

// The quantization step of a value, or 0 if it has none.
double quantization_step(const Value& value);
// These two load the tensor, if it suits an output of that shape.
Tensor checked_expectation(const Shape& output, const Tensor& expected);
Tensor checked_labels(const Shape& output, const Tensor& labels);
std::string comparison(const Tensor& actual, const Tensor& expected, double step);
std::string accuracy(const Tensor& scores, const Tensor& labels);

}  // namespace runner
