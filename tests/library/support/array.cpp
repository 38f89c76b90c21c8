#include "support/array.hpp"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <utility>

#include "qk/reference/elements.hpp"

namespace qk::test {
namespace {

namespace reference = detail::reference;

std::size_t size_of(Type type) { return is_byte(type) ? 1 : 4; }

double read_value(ConstPointer data, std::size_t offset) {
  if (data.type == f32) return reference::read_as<float>(data.address, offset);
  return reference::read_code(data, offset);
}

}  // namespace

Array::Array(Type type, Shape shape, Shape strides, Edge edge)
    : type_(type), shape_(std::move(shape)), strides_(std::move(strides)) {
  std::size_t span = 0;
  if (reference::count_of(shape_) != 0) {
    reference::Index last{shape_.size()};
    for (std::size_t axis = 0; axis < last.rank; ++axis) last.at[axis] = shape_[axis] - 1;
    span = reference::offset_in(tensor(), last) + 1;
  }
  buffer_ = Buffer(span * size_of(type), edge);
}

Array Array::clone() const {
  Array copy(type_, shape_, strides_, buffer_.edge());
  std::copy_n(buffer_.data(), buffer_.size(), copy.buffer_.data());
  return copy;
}

std::size_t Array::stride(std::size_t axis) const { return strides_.empty() ? 0 : strides_[axis]; }

Matrix Array::matrix() const { return {pointer(), shape_.at(0), shape_.at(1), stride(0)}; }

Image Array::image() const {
  return {pointer(),    shape_.at(0), shape_.at(1), shape_.at(2),
          shape_.at(3), stride(2),    stride(1),    stride(0)};
}

void Array::fill(const std::function<double(std::size_t)>& value_of) {
  const ConstTensor view = tensor();
  std::size_t number = 0;
  reference::visit_indices(view.shape, [&](const reference::Index& index) {
    const std::size_t offset = reference::offset_in(view, index);
    const double value = value_of(number++);
    if (type_ == f32) return reference::write_as(buffer_.data(), offset, static_cast<float>(value));
    reference::write_code(pointer(), offset, static_cast<std::int32_t>(value));
  });
}

Values Array::values() const {
  const ConstTensor view = tensor();
  Values all;
  reference::visit_indices(view.shape, [&](const reference::Index& index) {
    all.push_back(read_value(view.data, reference::offset_in(view, index)));
  });
  return all;
}

Array array_of(Type type, const Shape& shape, const Values& values) {
  Array array(type, shape);
  array.fill([&](std::size_t i) { return values[i % values.size()]; });
  return array;
}

testing::AssertionResult same_bytes(const Array& actual, const Array& expected) {
  if (!actual.buffer().margins_intact()) {
    return testing::AssertionFailure() << "bytes outside the tensor were written";
  }
  if (actual.type() != expected.type() || actual.buffer().size() != expected.buffer().size()) {
    return testing::AssertionFailure() << "the layouts differ";
  }
  const std::uint8_t* got = actual.buffer().data();
  const std::uint8_t* wanted = expected.buffer().data();
  const std::size_t element = size_of(actual.type());
  const std::size_t span = actual.buffer().size() / element;
  if (std::equal(got, got + span * element, wanted)) return testing::AssertionSuccess();

  std::size_t wrong = 0;
  std::size_t first = 0;
  for (std::size_t i = span; i-- > 0;) {
    if (std::memcmp(got + i * element, wanted + i * element, element) == 0) continue;
    ++wrong;
    first = i;
  }
  return testing::AssertionFailure()
         << wrong << " of " << span << " elements differ in shape "
         << testing::PrintToString(actual.shape()) << ", first at offset " << first << ": "
         << read_value(actual.pointer(), first) << " instead of "
         << read_value(expected.pointer(), first);
}

testing::AssertionResult succeeded(const Status& status) {
  if (status.ok()) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "refused with \"" << status.message() << '"';
}

testing::AssertionResult agree(const Array& y, const std::function<Status(const Array&)>& library,
                               const std::function<void(const Array&)>& specification) {
  const Array expected = y.clone();
  const Status status = library(y);
  if (!status.ok()) return succeeded(status);
  specification(expected);
  return same_bytes(y, expected);
}

}  // namespace qk::test
