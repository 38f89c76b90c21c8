#pragma once

#include <iosfwd>
#include <string>
#include <vector>

namespace runner {

// All of qk-run. Returns the exit status: 0, 1 for a bad model or input, 2 for a bad command line.
int run_command(const std::vector<std::string>& arguments, std::ostream& out, std::ostream& errors);

}  // namespace runner
