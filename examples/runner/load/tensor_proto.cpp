// ONNX's three ways to store a tensor: raw bytes, typed fields, and an external file.
#include "load/tensor_proto.hpp"

#include <charconv>

#include "common/output_files.hpp"
#include "load/file.hpp"

namespace runner {
namespace {

namespace fs = std::filesystem;

Index parse_size(const onnx::StringStringEntryProto& entry) {
  Index size = -1;
  const char* end = entry.value().data() + entry.value().size();
  require(std::from_chars(entry.value().data(), end, size).ptr == end && size >= 0,
          "external data has the ", entry.key(), " '", entry.value(), "'");
  return size;
}

fs::path file_beside(const std::string& path, const std::string& location) {
  require(!location.empty() && location.find('\0') == std::string::npos, "not a file name");
  // The model may be a link itself. In Hugging Face's cache, it and its data both lead to blobs/.
  const fs::path given = fs::canonical(fs::absolute(path).parent_path());
  const fs::path resolved = fs::canonical(path).parent_path();
  std::error_code error;
  const fs::path& folder = fs::exists(given / location, error) ? given : resolved;
  // Links are resolved first, so that they cannot lead outside either.
  fs::path file = fs::weakly_canonical(folder / location, error);
  require(!error, "cannot read it: ", error.message());
  require(common::is_under(file, given) || common::is_under(file, resolved),
          "it lies outside the model's folder");
  return file;
}

std::string read_external(const onnx::TensorProto& proto, const std::string& path, Index size,
                          LoadLog& log) {
  std::string location;
  Index offset = 0;
  for (const auto& entry : proto.external_data()) {
    if (entry.key() == "location") location = entry.value();
    if (entry.key() == "offset") offset = parse_size(entry);
    require(entry.key() != "length" || parse_size(entry) == size, "external data has the length ",
            entry.value(), ", but the shape needs ", size, " bytes");
  }
  return within("external data '" + location + "'", [&] {
    const fs::path file = file_beside(path, location);
    return size == 0 ? std::string() : File(file.string(), log).read(offset, size);
  });
}

template <class T, class Field>
Tensor from_field(const Field& field, const Shape& shape) {
  require(field.size() == product(shape), "the shape ", shape, " has ", product(shape),
          " elements, but the data has ", field.size());
  return from_vector<T>({field.begin(), field.end()}, shape);
}

Tensor from_nibbles(const Tensor& pairs, const Shape& shape, bool is_signed) {
  Tensor tensor = placeholder(is_signed ? DType::s8 : DType::u8, shape);
  const std::string& bytes = tensor.buffer->nibbles.emplace(std::move(pairs.buffer->storage));
  tensor.buffer->source = [&bytes, size = tensor.size(), flip = is_signed ? 8 : 0] {
    std::string codes(size, '\0');
    for (Index i = 0; i < size; ++i)
      codes[i] = static_cast<char>(((bytes[i / 2] >> i % 2 * 4 & 15) ^ flip) - flip);
    return codes;
  };
  return tensor;
}

Tensor take_elements(onnx::TensorProto& proto, DType type, const Shape& shape,
                     const std::string& path, LoadLog& log) {
  const Index size = checked_size(shape) * size_of(type);
  const bool external = proto.data_location() == onnx::TensorProto::EXTERNAL;
  if (external || proto.has_raw_data()) {
    std::string bytes =
        external ? read_external(proto, path, size, log) : std::move(*proto.mutable_raw_data());
    to_native_order(bytes, size_of(type), false);
    return from_bytes(type, shape, std::move(bytes));
  }
  if (type == DType::f32) return from_field<float>(proto.float_data(), shape);
  if (type == DType::f64) return from_field<double>(proto.double_data(), shape);
  if (type == DType::s64) return from_field<Index>(proto.int64_data(), shape);
  return converted(from_field<std::int32_t>(proto.int32_data(), shape), type);
}

}  // namespace

Tensor take_tensor(onnx::TensorProto& proto, const std::string& path, LoadLog& log) {
  constexpr int uint4 = 21, int4 = 22;
  const int code = proto.data_type();
  const Shape shape(proto.dims().begin(), proto.dims().end());
  if (code != uint4 && code != int4)
    return take_elements(proto, dtype_from_onnx(code), shape, path, log);
  const Shape pairs{(checked_size(shape) + 1) / 2};
  return from_nibbles(take_elements(proto, DType::u8, pairs, path, log), shape, code == int4);
}

Tensor open_tensor(const std::string& path, LoadLog& log) {
  return within(path, [&] {
    File file(path, log);
    if (file.starts_with("\x93NUMPY")) return open_npy(file, path);
    require(!file.starts_with("PK\3\4"), "this is a .npz or zip archive: save one array as .npy");
    onnx::TensorProto proto;
    require(proto.ParseFromIstream(&file.stream.seekg(0)) && proto.data_type() != 0,
            "this is neither a .npy file nor an ONNX tensor, or it is corrupt");
    return take_tensor(proto, path, log);
  });
}

}  // namespace runner
