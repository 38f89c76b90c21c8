#include "gguf.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace llama {
namespace {

constexpr qk::GgufType f32{0};
constexpr qk::GgufType f16{1};
constexpr qk::GgufType bf16{30};
constexpr std::uint64_t largest_count = 1U << 24U;  // So that products of two cannot overflow.
constexpr std::uint64_t most_entries = 1U << 16U;

std::string name_of_unknown(qk::GgufType type) {
  static const std::map<std::uint32_t, const char*> names{
      {10, "Q2_K"},    {11, "Q3_K"},  {16, "IQ2_XXS"}, {17, "IQ2_XS"},
      {18, "IQ3_XXS"}, {19, "IQ1_S"}, {21, "IQ3_S"},   {22, "IQ2_S"},
      {23, "IQ4_XS"},  {29, "IQ1_M"}, {34, "TQ1_0"},   {35, "TQ2_0"}};
  const auto found = names.find(static_cast<std::uint32_t>(type));
  return found != names.end() ? found->second : std::to_string(static_cast<std::uint32_t>(type));
}

float float_at(const char* bytes, qk::GgufType type, std::size_t index) {
  std::uint32_t bits = 0;
  const std::size_t size = type == f32 ? 4 : 2;
  std::memcpy(&bits, bytes + index * size, size);
  if (type == bf16) bits <<= 16U;
  if (type == f16) bits = (bits & 0x8000U) << 16U | (bits & 0x7FFFU) << 13U;
  float value = 0;
  std::memcpy(&value, &bits, sizeof value);
  if (type != f16) return value;
  return std::abs(value) < 0x1p-96F ? value * 0x1p112F : NAN;  // The exponents' biases differ.
}

}  // namespace

bool Tensor::is_float() const { return desc.type == f32 || desc.type == f16 || desc.type == bf16; }

std::vector<float> Tensor::transposed_floats() const {
  require(is_float(), "tensor ", name, " must be F32, F16 or BF16");
  const std::size_t rows = desc.output_channels;
  const std::size_t columns = desc.input_channels;
  std::vector<float> floats(rows * columns);
  for (std::size_t row = 0; row < rows; ++row) {
    for (std::size_t column = 0; column < columns; ++column) {
      const float value = float_at(bytes.data(), desc.type, row * columns + column);
      require(std::isfinite(value), "tensor ", name, " has a NaN or an infinity in row ", row);
      floats[column * rows + row] = value;
    }
  }
  return floats;
}

Gguf::Gguf(std::istream& file) : file_(file) {
  const std::streamoff end = file.seekg(0, std::ios::end).tellg();
  require(end >= 0 && file.seekg(0), "it is not a file that can be read at any place");
  size_ = static_cast<std::uint64_t>(end);
  require(size_ >= 4 && read<std::uint32_t>() == 0x46554747, "it is not a GGUF file");
  const auto version = read<std::uint32_t>();
  require(version >> 24U == 0, "big-endian GGUF is not supported");
  require(version == 2 || version == 3, "GGUF version ", version, " is not supported");
  const auto tensors = read<std::uint64_t>();
  const auto keys = read<std::uint64_t>();
  require(std::max(tensors, keys) <= most_entries, "it claims ", tensors, " tensors and ", keys,
          " keys, and the limit of each is ", most_entries);
  for (std::uint64_t i = 0; i < keys; ++i) {
    const std::string key = read_string();
    require(values_.emplace(key, read_value(read<std::uint32_t>(), 0)).second, "key ", key,
            " comes twice");
  }
  const std::string architecture = text("general.architecture");
  require(architecture == "llama", "its architecture is '", architecture,
          "', and only 'llama' is supported");
  require(number("split.count", 1) <= 1, "it is one part of a split model; merge the parts first");
  for (std::uint64_t i = 0; i < tensors; ++i) read_entry();
  const std::size_t alignment = count("general.alignment", 32);
  at_ = (at_ + alignment - 1) / alignment * alignment;
  check_places();
}

void Gguf::need(std::uint64_t count, std::uint64_t size) const {
  require(count <= (size_ - at_) / size, "it is cut short or damaged: byte ", at_, " of ", size_,
          " starts ", count, " items of ", size, " bytes or more");
}

template <class T>
T Gguf::read() {
  need(1, sizeof(T));
  T value{};
  require(file_.read(reinterpret_cast<char*>(&value), sizeof value).good(), "cannot read byte ",
          at_);
  at_ += sizeof value;
  return value;
}

std::string Gguf::read_string() {
  const auto length = read<std::uint64_t>();
  need(length, 1);
  std::string text(length, '\0');
  require(file_.read(text.data(), static_cast<std::streamsize>(length)).good(), "cannot read byte ",
          at_);
  at_ += length;
  return text;
}

Gguf::Value Gguf::read_value(std::uint32_t type, int nesting) {
  // clang-format off
  switch (type) {
    case 0: case 7: return static_cast<double>(read<std::uint8_t>());
    case 1: return static_cast<double>(read<std::int8_t>());
    case 2: return static_cast<double>(read<std::uint16_t>());
    case 3: return static_cast<double>(read<std::int16_t>());
    case 4: return static_cast<double>(read<std::uint32_t>());
    case 5: return static_cast<double>(read<std::int32_t>());
    case 6: return static_cast<double>(read<float>());
    case 8: return read_string();
    case 10: return static_cast<double>(read<std::uint64_t>());
    case 11: return static_cast<double>(read<std::int64_t>());
    case 12: return read<double>();
    default: require(type == 9, "it is damaged: a value before byte ", at_, " has type ", type);
  }
  // clang-format on
  require(nesting < 8, "its arrays nest more than 8 deep");
  const auto element = read<std::uint32_t>();
  const auto length = read<std::uint64_t>();
  need(length, 1);
  for (std::uint64_t i = 0; i < length; ++i) read_value(element, nesting + 1);
  return {};
}

void Gguf::read_entry() {
  const std::string name = read_string();
  const auto rank = read<std::uint32_t>();
  require(rank >= 1 && rank <= 4, "tensor ", name, " has ", rank, " axes");
  std::uint64_t shape[4] = {1, 1, 1, 1};
  for (std::uint32_t axis = 0; axis < rank; ++axis) {
    shape[axis] = read<std::uint64_t>();
    require(shape[axis] >= 1 && shape[axis] <= (axis < 2 ? largest_count : 1), "tensor ", name,
            " has length ", shape[axis], " on axis ", axis,
            ", and must be a matrix with sides from 1 to ", largest_count);
  }
  Tensor tensor{name, {qk::GgufType{read<std::uint32_t>()}, shape[1], shape[0]}};
  qk::GgufDesc& desc = tensor.desc;
  if (tensor.is_float()) {
    desc.size = shape[0] * shape[1] * (desc.type == f32 ? 4 : 2);
  } else {
    const qk::Result<std::size_t> size = qk::gguf_size(desc);
    require(size.status().code() != qk::StatusCode::unsupported, "tensor ", name, " has type ",
            name_of_unknown(desc.type), ", which is not supported");
    desc.size = within("tensor " + name, [&] { return checked(size); });
  }
  require(entries_.emplace(name, Entry{desc, read<std::uint64_t>()}).second, "tensor ", name,
          " comes twice");
}

// No two tensors share bytes, so the memory that they take is bounded by the file's size.
void Gguf::check_places() const {
  const std::uint64_t room = size_ - std::min(at_, size_);
  std::multimap<std::uint64_t, std::string> by_offset;
  for (const auto& [name, entry] : entries_) by_offset.emplace(entry.offset, name);
  std::uint64_t end = 0;
  for (const auto& [offset, name] : by_offset) {
    const std::uint64_t size = entries_.at(name).desc.size;
    require(offset <= room && size <= room - offset, "it is cut short or damaged: tensor ", name,
            " takes ", size, " bytes from ", offset, ", and the data has ", room);
    require(offset >= end, "it is damaged: tensor ", name, " overlaps another");
    end = offset + size;
  }
}

double Gguf::number(const std::string& key, std::optional<double> fallback) const {
  const auto found = values_.find(key);
  if (found == values_.end() && fallback) return *fallback;
  require(found != values_.end(), "key ", key, " is missing");
  const double* value = std::get_if<double>(&found->second);
  if (value == nullptr || !(*value >= 0 && *value <= 1e30))
    fail("key ", key, " must be a number from 0 to 1e30");
  return *value;
}

std::size_t Gguf::count(const std::string& key, std::optional<double> fallback) const {
  const double value = number(key, fallback);
  require(value >= 1 && value <= largest_count && value == std::floor(value), "key ", key, " is ",
          value, ", and must be a whole number from 1 to ", largest_count);
  return static_cast<std::size_t>(value);
}

std::string Gguf::text(const std::string& key, const char* fallback) const {
  const auto found = values_.find(key);
  if (found == values_.end() && fallback != nullptr) return fallback;
  require(found != values_.end() && std::holds_alternative<std::string>(found->second), "key ", key,
          " is missing, or is no string");
  return std::get<std::string>(found->second);
}

std::size_t Gguf::rows(const std::string& tensor) const {
  require(has(tensor), "tensor ", tensor, " is missing");
  return entries_.at(tensor).desc.output_channels;
}

Tensor Gguf::take(const std::string& tensor, std::size_t rows, std::size_t columns) {
  require(has(tensor), "tensor ", tensor, " is missing");
  const Entry entry = entries_.extract(tensor).mapped();
  const qk::GgufDesc& desc = entry.desc;
  require(desc.output_channels == rows && desc.input_channels == columns, "tensor ", tensor, " is ",
          desc.output_channels, " by ", desc.input_channels, ", and must be ", rows, " by ",
          columns);
  return {tensor, desc, entry.offset};
}

Tensor Gguf::read_bytes(Tensor tensor) {
  tensor.bytes.resize(tensor.desc.size);
  file_.seekg(static_cast<std::streamoff>(at_ + tensor.offset));
  require(file_.read(tensor.bytes.data(), static_cast<std::streamsize>(tensor.desc.size)).good(),
          "cannot read tensor ", tensor.name);
  return tensor;
}

void Gguf::require_all_taken() const {
  if (!entries_.empty()) fail("tensor ", entries_.begin()->first, " is no part of a Llama decoder");
}

}  // namespace llama
