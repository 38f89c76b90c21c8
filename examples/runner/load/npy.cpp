// NumPy's .npy format, versions 1 to 3.
#include <charconv>

#include "common/npy.hpp"
#include "load/file.hpp"

namespace runner {
namespace {

constexpr std::pair<const char*, DType> type_codes[] = {
    {"f4", DType::f32}, {"f8", DType::f64}, {"u1", DType::u8},     {"i1", DType::s8},
    {"i4", DType::s32}, {"i8", DType::s64}, {"b1", DType::boolean}};

// The header is a Python dictionary. Returns the text from the value of `key` on.
std::string value_of(const std::string& header, const std::string& key) {
  const std::size_t start = header.find_first_not_of(": ", header.find(':', header.find(key)));
  require(start != std::string::npos, "the .npy header is malformed: it has no ", key);
  return header.substr(start);
}

DType parse_type(const std::string& description) {
  for (const auto& [code, type] : type_codes) {
    if (description.size() == 3 && description.substr(1) == code) return type;
  }
  fail("the element type '", description,
       "' is not supported: save float32, float64, int8, uint8, int32, int64 or bool");
}

Shape parse_shape(const std::string& tuple) {
  require(tuple[0] == '(', "the .npy header has a malformed shape");
  Shape shape;
  // Python 2 wrote an L after long integers.
  for (const char* at = tuple.c_str() + 1; *at != ')';) {
    if (*at == ' ' || *at == ',' || *at == 'L') {
      ++at;
      continue;
    }
    const auto [end, error] =
        std::from_chars(at, tuple.c_str() + tuple.size(), shape.emplace_back());
    require(error == std::errc{}, "the .npy header has a malformed shape");
    at = end;
  }
  return shape;
}

}  // namespace

Tensor open_npy(File& file, const std::string& path) {
  const int version = static_cast<unsigned char>(file.read(6, 1)[0]);
  require(version >= 1 && version <= 3, ".npy version ", version, " is not supported");
  const std::string length_bytes = file.read(8, version == 1 ? 2 : 4);
  Index length = 0;
  for (auto byte = length_bytes.rbegin(); byte != length_bytes.rend(); ++byte) {
    length = length * 256 + static_cast<unsigned char>(*byte);
  }
  const Index start = 8 + count(length_bytes);
  const std::string header = file.read(start, length);

  const std::string quoted = value_of(header, "descr");
  require(quoted[0] != '[', "structured element types are not supported");
  const std::string description = quoted.substr(1, quoted.find(quoted[0], 1) - 1);
  const DType type = parse_type(description);
  Shape shape = parse_shape(value_of(header, "shape"));
  const Index size = checked_size(shape) * size_of(type);
  file.check_range(start + length, size);
  const auto read = [=] {
    LoadLog again;
    std::string bytes = within(path, [&] { return File(path, again).read(start + length, size); });
    if (description[0] != '=') to_native_order(bytes, size_of(type), description[0] == '>');
    return bytes;
  };
  if (value_of(header, "fortran_order")[0] != 'T') return deferred(type, shape, read);

  Shape reversed = iota(count(shape));
  std::reverse(reversed.begin(), reversed.end());
  std::reverse(shape.begin(), shape.end());
  return permuted(deferred(type, shape, read), reversed);
}

std::string encode_npy(const Tensor& tensor) {
  std::string type_code = size_of(tensor.type) == 1 ? "|" : "<";
  for (const auto& [code, type] : type_codes) {
    if (type == tensor.type) type_code += code;
  }
  std::string bytes = to_bytes(tensor);
  to_native_order(bytes, size_of(tensor.type), false);
  return common::npy_header(type_code, tensor.shape) + bytes;
}

}  // namespace runner
