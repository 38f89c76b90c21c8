// What a .npy file has before its data.
#pragma once

#include "common/error.hpp"

namespace common {

// `type_code` is NumPy's, such as "<f4".
inline std::string npy_header(const std::string& type_code,
                              const std::vector<std::int64_t>& shape) {
  std::string header = "{'descr': '" + type_code + "', 'fortran_order': False, 'shape': (";
  for (const std::int64_t length : shape) header += join(length, ", ");
  header += "), }";
  header.resize((header.size() + 10) / 64 * 64 + 53, ' ');  // The data starts at a multiple of 64.
  header += '\n';
  const std::string length{static_cast<char>(header.size()),
                           static_cast<char>(header.size() >> 8U)};
  return std::string("\x93NUMPY\1\0", 8) + length + header;
}

}  // namespace common
