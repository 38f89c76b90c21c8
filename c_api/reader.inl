// Turning C's arguments into C++'s.
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>

namespace {

size_t or_one(size_t count) { return count != 0 ? count : 1; }
qk::Size2 from_c(qk_size2 size) { return {size.height, size.width}; }
qk::Quantization from_c(qk_quantization given) { return {given.scale, given.zero_point}; }
qk::FixedPoint from_c(qk_fixed_point given) { return {given.multiplier, given.shift}; }
qk::Memory from_c(qk_memory memory) { return {memory.data, memory.size}; }
qk::Memory from_c(const qk_memory* memory) {
  return memory != nullptr ? from_c(*memory) : qk::Memory{};
}

// One serves one call. It remembers the first fault, and after any fault gives harmless values, so
// a function reads all its arguments and then checks once. What C++ takes by pointer is kept here,
// and no call takes two of a kind.
class Reader {
 public:
  [[nodiscard]] const Fault& fault() const { return fault_; }

  void refuse(const Fault& fault) {
    if (!fault_) fault_ = fault;
  }

  bool given(const char* name, const void* pointer) {
    if (pointer == nullptr) refuse(check_given(name, pointer));
    return pointer != nullptr;
  }

  // A struct that carries its size. NULL gives zeros.
  template <class Sized>
  Sized optional(const char* name, const Sized* theirs) {
    static_assert(offsetof(Sized, struct_size) == 0 && sizeof(Sized) % sizeof(size_t) == 0);
    Sized ours{};
    if (theirs != nullptr) copy_sized(name, theirs, &ours, sizeof ours);
    return ours;
  }

  template <class Sized>
  Sized required(const char* name, const Sized* theirs) {
    given(name, theirs);
    return optional(name, theirs);
  }

  // C's constants from `first` to `last` are the enumerators of C++, in order.
  template <class Enum>
  Enum choice(const char* name, std::int32_t value, std::int32_t first, std::int32_t last) {
    if (value >= first && value <= last) return static_cast<Enum>(value - first);
    refuse(invalid(name, "is %, and must be from % to %", value, first, last));
    return {};
  }

  qk::Type type(const char* name, qk_type value) {
    if (value >= QK_TYPE_UINT8 && value <= QK_TYPE_FLOAT32)
      return static_cast<qk::Type>(value - QK_TYPE_UINT8);
    refuse(invalid(name, "type % is none of the QK_TYPE_ constants", value));
    return {};
  }

  qk::Rounding rounding(qk_rounding value) {
    return choice<qk::Rounding>("rounding", value, QK_ROUNDING_ORT, QK_ROUNDING_TVM_NEAREST);
  }

  qk::Dims dims(const char* name, size_t rank, const size_t* values) {
    qk::Dims result;
    if (rank > qk::max_rank) {
      refuse(unsupported(name, "rank is %, and the limit is %", rank, qk::max_rank));
    } else if (rank != 0 && values == nullptr) {
      refuse(invalid(name, "rank is %, and the shape is NULL", rank));
    } else {
      for (size_t axis = 0; axis < rank; ++axis) result.push_back(values[axis]);
    }
    return result;
  }

  qk::Matrix view(const char* name, const qk_matrix* of) { return matrix<void>(name, of); }
  qk::Image view(const char* name, const qk_image* of) { return image<void>(name, of); }
  qk::Tensor view(const char* name, const qk_tensor* of) { return tensor<void>(name, of); }
  qk::ConstMatrix view(const char* name, const qk_const_matrix* of) {
    return matrix<const void>(name, of);
  }
  qk::ConstImage view(const char* name, const qk_const_image* of) {
    return image<const void>(name, of);
  }
  qk::ConstTensor view(const char* name, const qk_const_tensor* of) {
    return tensor<const void>(name, of);
  }

  template <class View>
  auto optional_view(const char* name, const View* of) -> decltype(view(name, of)) {
    if (of == nullptr) return {};
    // C++ could take such a view for none at all.
    if (of->data == nullptr && has_elements(*of)) refuse(invalid(name, "data is null"));
    return view(name, of);
  }

  // A qk_floats or a qk_integers.
  template <class List, class T>
  qk::PerChannel<T> list(const char* name, const List& values, T otherwise) {
    if (values.values != nullptr) return {values.values, values.count};
    if (values.count != 0) refuse(invalid(name, "has a count of %, and no values", values.count));
    return otherwise;
  }

  qk::ChannelQuantization channels(const char* name, const qk_channel_quantization& all) {
    qk::ChannelQuantization result;
    result.scale = list(name, all.scale, 1.0F);
    result.zero_point = list(name, all.zero_point, std::int32_t{0});
    return result;
  }

  const qk::ChannelQuantization* optional_channels(const char* name,
                                                   const qk_channel_quantization* all) {
    return all != nullptr ? &channels_.emplace(channels(name, *all)) : nullptr;
  }

  const qk::FixedPoint* multipliers(const qk_fixed_point* one) {
    return one != nullptr ? &fixed_point_.emplace(from_c(*one)) : nullptr;
  }

  const qk::BinaryFixedPoint* multipliers(const qk_binary_fixed_point* all) {
    if (all == nullptr) return nullptr;
    return &binary_fixed_point_.emplace(
        qk::BinaryFixedPoint{from_c(all->a), from_c(all->b), from_c(all->y)});
  }

  const qk::ChannelFixedPoint* multipliers(const qk_channel_fixed_point* all) {
    if (all == nullptr) return nullptr;
    if (all->multiplier.values == nullptr || all->shift.values == nullptr)
      refuse(invalid("multipliers", "needs values for both multiplier and shift"));
    return &channel_fixed_point_.emplace(qk::ChannelFixedPoint{
        {all->multiplier.values, all->multiplier.count}, {all->shift.values, all->shift.count}});
  }

  const qk::LookupTable* table(const qk_lookup_table* theirs) {
    if (theirs == nullptr) return nullptr;
    qk::LookupTable& ours = table_.emplace(qk::LookupTable{
        type("table", theirs->x_type), type("table", theirs->y_type), {}, from_c(theirs->y)});
    std::memcpy(ours.bytes, theirs->bytes, sizeof ours.bytes);
    return &ours;
  }

  qk::Activation activation(const qk_activation& bounds) {
    const qk::Activation kinds[] = {{}, qk::relu, qk::relu6, {bounds.min, bounds.max}};
    const auto kind =
        choice<size_t>("activation.kind", bounds.kind, QK_ACTIVATION_NONE, QK_ACTIVATION_CLAMP);
    if (kind != QK_ACTIVATION_CLAMP &&
        !(qk::detail::is_zero(bounds.min) && qk::detail::is_zero(bounds.max))) {
      refuse(invalid("activation", "has bounds, so its kind must be QK_ACTIVATION_CLAMP"));
    }
    return kinds[kind];
  }

  qk::Window window(const qk_window& given) {
    const qk_padding& padding = given.padding;
    return {from_c(given.kernel),
            {or_one(given.stride.height), or_one(given.stride.width)},
            {or_one(given.dilation.height), or_one(given.dilation.width)},
            {padding.top, padding.left, padding.bottom, padding.right},
            choice<qk::PadMode>("window.pad_mode", given.pad_mode, QK_PAD_MODE_GIVEN,
                                QK_PAD_MODE_SAME_LOWER)};
  }

  qk::Context context(const qk_context* theirs) {
    if (theirs == nullptr) return {};
    const qk_context given = optional("context", theirs);
    if (given.parallel.run == nullptr) return {{}, from_c(given.workspace)};
    if (given.parallel.concurrency == 0)
      refuse(invalid("context", "has a parallel-for, so its concurrency must be at least 1"));
    const auto run = [](void* host, size_t count, qk::Task task) {
      const auto& parallel = *static_cast<const qk_parallel_for*>(host);
      parallel.run(parallel.host, count, task.function, task.state);
    };
    return {{given.parallel.concurrency, run, &parallel_.emplace(given.parallel)},
            from_c(given.workspace)};
  }

 private:
  // An older caller's struct is shorter, and the fields that it lacks stay zero. A newer caller's
  // is longer, which is fine while it leaves alone the fields that this library lacks.
  void copy_sized(const char* name, const void* theirs, void* ours, size_t known) {
    constexpr size_t largest = 4096;
    size_t size = 0;
    std::memcpy(&size, theirs, sizeof size);
    // This catches the size of a pointer too, and any size that would split a number or a pointer.
    if (size <= sizeof size || size > largest || size % sizeof size != 0) {
      refuse(invalid(name, "struct_size is %, and must be the struct's sizeof, which is % here",
                     size, known));
      return;
    }
    for (size_t offset = known; offset < size; ++offset) {
      if (static_cast<const unsigned char*>(theirs)[offset] == 0) continue;
      refuse(unsupported(name, "sets byte % of %, and this library, version %, knows only %",
                         offset, size, QK_VERSION, known));
      return;
    }
    std::memcpy(ours, theirs, size < known ? size : known);
  }

  template <class Void, class View>
  qk::BasicMatrix<Void> matrix(const char* name, const View* of) {
    if (!given(name, of)) return {};
    return {{of->data, type(name, of->type)}, of->rows, of->columns, of->row_stride};
  }

  template <class Void, class View>
  qk::BasicImage<Void> image(const char* name, const View* of) {
    if (!given(name, of)) return {};
    const qk::BasicPointer<Void> data{of->data, type(name, of->type)};
    return {data,         of->batch,        of->height,     of->width,
            of->channels, of->pixel_stride, of->row_stride, of->batch_stride};
  }

  template <class Void, class View>
  qk::BasicTensor<Void> tensor(const char* name, const View* of) {
    if (!given(name, of)) return {};
    return {{of->data, type(name, of->type)},
            dims(name, of->rank, of->shape),
            dims(name, of->strides != nullptr ? of->rank : 0, of->strides)};
  }

  // C++ checks a tensor that has a shape.
  static bool has_elements(const qk_const_tensor& of) { return of.rank == 0; }
  static bool has_elements(const qk_const_image& of) {
    return of.batch != 0 && of.height != 0 && of.width != 0 && of.channels != 0;
  }
  template <class Matrix>
  static bool has_elements(const Matrix& of) {
    return of.rows != 0 && of.columns != 0;
  }

  Fault fault_;
  std::optional<qk_parallel_for> parallel_;
  std::optional<qk::ChannelQuantization> channels_;
  std::optional<qk::FixedPoint> fixed_point_;
  std::optional<qk::BinaryFixedPoint> binary_fixed_point_;
  std::optional<qk::ChannelFixedPoint> channel_fixed_point_;
  std::optional<qk::LookupTable> table_;
};

}  // namespace
