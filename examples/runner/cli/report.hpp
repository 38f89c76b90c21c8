// What a run has to say, as text.
#pragma once

#include <string>
#include <vector>

#include "plan/plan.hpp"

namespace runner {

std::string json_report(const Plan& plan, const std::string& isa);
std::string step_counts(const Plan& plan);
std::string timing(std::vector<double> milliseconds);
std::vector<std::string> profile(const Plan& plan, const std::vector<double>& milliseconds);

// The quantization step of a value, or 0 if it has none.
double quantization_step(const Value& value);
std::string comparison(const Tensor& actual, const Tensor& expected, double step);
std::string accuracy(const Tensor& scores, const Tensor& labels);

}  // namespace runner
