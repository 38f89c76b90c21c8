// qk's packing through a WeightCache, which may be null. The key covers every argument of the call,
// so weights from anywhere are told apart, and so are the same weights under other hints.
#pragma once

#include <cstdint>
#include <memory>

#include "common/weight_cache.hpp"

namespace common {

// The same on every CPU: numbers count as 64 bits, and no padding is read.
class CacheKey {
 public:
  [[nodiscard]] std::uint64_t value() const { return value_; }

  template <class... Parts>
  CacheKey& add(const Parts&... parts) {
    (add_part(parts), ...);
    return *this;
  }
  CacheKey& add_bytes(const void* data, std::size_t size) {
    value_ = qk::stored_checksum(data, size, value_);
    return *this;
  }

 private:
  template <class Number>
  void add_part(Number number) {
    const auto wide = static_cast<std::uint64_t>(static_cast<std::int64_t>(number));
    add_bytes(&wide, sizeof wide);
  }
  template <class T>
  void add_part(const qk::PerChannel<T>& values) {
    add_bytes(values.data(), values.size() * sizeof(T));
  }
  void add_part(const qk::Size2& size) { add(size.height, size.width); }
  void add_part(const qk::ChannelQuantization& given) { add(given.scale, given.zero_point); }
  void add_part(const qk::Window& window) {
    const qk::Padding& padding = window.padding;
    add(window.kernel, window.stride, window.dilation, padding.top, padding.left, padding.bottom,
        padding.right, window.pad_mode);
  }
  void add_part(const qk::PackOptions& options) {
    add(options.compact, options.typical_input, options.typical_rows);
  }
  void add_part(const qk::DenseDesc& desc) {
    add(qk::StoredKind::dense, desc.output_channels, desc.input_channels, desc.quantization,
        desc.layout);
  }
  void add_part(const qk::ConvDesc& desc) {
    add(qk::StoredKind::conv, desc.output_channels, desc.input_channels, desc.window,
        desc.quantization, desc.groups, desc.layout);
  }
  void add_part(const qk::ConvTransposeDesc& desc) {
    add(qk::StoredKind::conv_transpose, desc.conv, desc.output_padding);
  }
  void add_part(const qk::BlockArray& array) {
    add(array.type, array.channel_stride, array.depth_stride).add_bytes(array.data, array.size);
  }
  void add_part(const qk::BlockDesc& desc) {
    add(qk::StoredKind::blocks, desc.output_channels, desc.input_channels, desc.block_size,
        desc.codes, desc.scales, desc.zero_points, desc.zero_point);
  }

  std::uint64_t value_ = 0;
};

// `pack` is pack_dense, pack_conv or pack_conv_transpose, for `count` weights.
template <class Pack, class Desc>
std::shared_ptr<const qk::PackedWeights> pack_layer(WeightCache* cache, Pack pack,
                                                    qk::ConstPointer weights, std::size_t count,
                                                    const Desc& desc,
                                                    const qk::PackOptions& options) {
  const auto key = [&] {
    return CacheKey().add(desc, options, weights.type).add_bytes(weights.address, count).value();
  };
  return cached(cache, key, [&] { return checked(pack(weights, desc, options)); });
}

inline std::shared_ptr<const qk::BlockWeights> pack_blocks(WeightCache* cache,
                                                           const qk::BlockDesc& desc) {
  return cached(
      cache, [&] { return CacheKey().add(desc).value(); },
      [&] { return checked(qk::pack_blocks(desc)); });
}

}  // namespace common
