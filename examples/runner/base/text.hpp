// Names come from the model, and must stay text wherever they are shown.
#pragma once

#include <string>

namespace runner {

// Control characters, direction overrides and bytes that are not UTF-8 become \xNN.
std::string printable(const std::string& raw);
std::string json_string(const std::string& raw);
std::string fixed(double number, int decimals);
std::string padded(std::string words, std::size_t width);

}  // namespace runner
