// What the fuzz targets share.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>

namespace runner::fuzz {

// Returns the path of a file that holds these bytes, alone in its folder, until the next call.
std::string as_file(const std::uint8_t* data, std::size_t size);

[[noreturn]] void report_finding(const std::string& what);

// The message, if `step` refuses its input as qk-run would, or asks for much memory at once. Any
// other exception is a finding, since it would name no cause.
std::optional<std::string> refusal_of(const std::function<void()>& step);
inline constexpr const char* out_of_memory = "out of memory";

}  // namespace runner::fuzz
