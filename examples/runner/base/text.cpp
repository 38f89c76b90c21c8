#include "base/text.hpp"

#include <cstdio>

#include "base/error.hpp"

namespace runner {
namespace {

struct Character {
  unsigned code;
  std::size_t length;
  bool harmless;
};

// The UTF-8 character at `at`, or else that byte alone.
Character character_at(const std::string& raw, std::size_t at) {
  const unsigned lead = static_cast<unsigned char>(raw[at]);
  const Character byte{lead, 1, lead >= 0x20 && lead < 0x7F};
  const std::size_t length = lead >= 0xF0 ? 4 : lead >= 0xE0 ? 3 : 2;
  if (lead < 0xC2 || lead > 0xF4 || at + length > raw.size()) return byte;
  unsigned code = lead & (0x7FU >> length);
  for (std::size_t i = 1; i < length; ++i) {
    const unsigned next = static_cast<unsigned char>(raw[at + i]);
    if ((next & 0xC0U) != 0x80) return byte;
    code = code << 6U | (next & 0x3FU);
  }
  const unsigned least = length == 2 ? 0x80 : length == 3 ? 0x800 : 0x10000;
  if (code < least || code > 0x10FFFF || (code >= 0xD800 && code <= 0xDFFF)) return byte;
  const bool reorders = (code >= 0x2028 && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069);
  return {code, length, code >= 0xA0 && !reorders};
}

template <class... Arguments>
std::string format(const char* pattern, Arguments... arguments) {
  char buffer[400];
  std::snprintf(buffer, sizeof buffer, pattern, arguments...);
  return buffer;
}

// Harmless characters stay, but for those that JSON escapes.
std::string escaped(const std::string& raw, bool json) {
  std::string result;
  for (std::size_t at = 0; at < raw.size();) {
    const Character next = character_at(raw, at);
    if (json && (raw[at] == '"' || raw[at] == '\\')) result += '\\';
    result += next.harmless ? raw.substr(at, next.length)
              : json        ? format("\\u%04x", next.code)
                            : format("\\x%02x", static_cast<unsigned char>(raw[at]));
    at += next.harmless || json ? next.length : 1;
  }
  return result;
}

}  // namespace

std::string printable(const std::string& raw) { return escaped(raw, false); }

std::string json_string(const std::string& raw) { return '"' + escaped(raw, true) + '"'; }

std::string fixed(double number, int decimals) { return format("%.*f", decimals, number); }

std::string padded(std::string words, std::size_t width) {
  words.resize(std::max(words.size() + 1, width), ' ');
  return words;
}

}  // namespace runner
