#pragma once

#include <string>
#include <vector>

#include "operators/site.hpp"

namespace runner {

// Appends the lines that --explain prints for a prepared node.
void explain(const Site& site, std::vector<std::string>& lines);

}  // namespace runner
