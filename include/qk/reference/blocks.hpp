// Block-scaled weights, decoded one at a time from the source's own bytes.
#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "qk/block_dense.hpp"
#include "qk/reference/float_product.hpp"
#include "qk/reference/float_step.hpp"

namespace qk::detail::reference {

// (code - zero_point) * scale, or code * scale + offset.
struct BlockWeight {
  int code;
  int centre;
  float scale;
  float zero_point = static_cast<float>(centre);
  bool has_offset = false;
  float offset = 0.0F;

  [[nodiscard]] float value() const {
    const auto real = static_cast<float>(code);
    return has_offset ? f32(f32(real * scale) + offset) : f32(f32(real - zero_point) * scale);
  }
};

inline float half_value(const std::uint8_t* bytes) {
  const int exponent = bytes[1] / 4 % 32;
  const int fraction = bytes[1] % 4 * 256 + bytes[0];
  const float magnitude = exponent == 0
                              ? std::ldexp(static_cast<float>(fraction), -24)
                              : std::ldexp(static_cast<float>(1024 + fraction), exponent - 25);
  return bytes[1] < 128 ? magnitude : -magnitude;
}

inline int bits_at(const std::uint8_t* bytes, std::size_t byte, std::size_t first, int count) {
  return (bytes[byte] >> first) % (1 << count);
}

// Element i of 256.
inline BlockWeight k_weight(GgufType type, const std::uint8_t* b, std::size_t i) {
  const std::size_t j = i / 32;
  const std::size_t l = i % 32;
  if (type == GgufType::q6_k) {
    const int low = bits_at(b, 64 * (j / 4) + 32 * (j % 2) + l, j % 4 < 2 ? 0 : 4, 4);
    const int high = bits_at(b, 128 + 32 * (j / 4) + l, 2 * (j % 4), 2);
    return {low + 16 * high, 32,
            half_value(b + 208) * static_cast<float>(read_as<std::int8_t>(b, 192 + i / 16))};
  }
  const int scale = j < 4 ? b[4 + j] % 64 : b[8 + j] % 16 + 16 * (b[j] / 64);
  const int minimum = j < 4 ? b[8 + j] % 64 : b[8 + j] / 16 + 16 * (b[4 + j] / 64);
  const bool five = type == GgufType::q5_k;
  const int code = bits_at(b, (five ? 48 : 16) + 32 * (j / 2) + l, 4 * (j % 2), 4) +
                   (five ? 16 * bits_at(b, 16 + l, j, 1) : 0);
  return {code, five ? 16 : 8, half_value(b) * static_cast<float>(scale),
          0.0F, true,          -(half_value(b + 2) * static_cast<float>(minimum))};
}

// Element i of 32.
inline BlockWeight small_block_weight(GgufType type, const std::uint8_t* b, std::size_t i) {
  constexpr int iq4_nl[] = {-127, -104, -83, -65, -49, -35, -22, -10,
                            1,    13,   25,  38,  53,  69,  89,  113};
  constexpr int mxfp4[] = {0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12};
  const auto nibble = [&](std::size_t first) {
    return bits_at(b, first + i % 16, 4 * (i / 16), 4);
  };
  const auto five_bits = [&](std::size_t first) {
    return nibble(first + 4) + 16 * bits_at(b, first + i / 8, i % 8, 1);
  };
  if (type == GgufType::mxfp4) return {mxfp4[nibble(1)], 0, std::ldexp(1.0F, b[0] - 128)};
  const float scale = half_value(b);
  if (type == GgufType::q4_0) return {nibble(2), 8, scale};
  if (type == GgufType::q5_0) return {five_bits(2), 16, scale};
  if (type == GgufType::q4_1) return {nibble(4), 8, scale, 0.0F, true, half_value(b + 2)};
  if (type == GgufType::q5_1) return {five_bits(4), 16, scale, 0.0F, true, half_value(b + 2)};
  return {type == GgufType::q8_0 ? read_as<std::int8_t>(b, 2 + i) : iq4_nl[nibble(2)], 0, scale};
}

inline BlockWeight block_weight(const GgufDesc& desc, std::size_t channel, std::size_t input) {
  const bool is_k = desc.type >= GgufType::q4_k && desc.type <= GgufType::q6_k;
  const std::size_t length = is_k ? 256 : 32;
  const std::size_t index = channel * desc.input_channels + input;
  const std::size_t bytes = desc.size / (desc.output_channels * desc.input_channels / length);
  return (is_k ? k_weight : small_block_weight)(
      desc.type, static_cast<const std::uint8_t*>(desc.data) + index / length * bytes,
      index % length);
}

inline float block_element(const BlockArray& array, std::size_t length, std::size_t channel,
                           std::size_t place) {
  const std::size_t i = channel * (array.channel_stride != 0 ? array.channel_stride : length) +
                        place * array.depth_stride;
  const auto* bytes = static_cast<const std::uint8_t*>(array.data);
  if (array.type == BlockElement::float32) return read_as<float>(bytes, i);
  if (array.type == BlockElement::float16) return half_value(bytes + 2 * i);
  if (array.type == BlockElement::uint8) return bytes[i];
  if (array.type == BlockElement::int8) return read_as<std::int8_t>(bytes, i);
  const int nibble = bits_at(bytes, i / 2, 4 * (i % 2), 4);
  return static_cast<float>(array.type == BlockElement::int4 && nibble >= 8 ? nibble - 16 : nibble);
}

inline BlockWeight block_weight(const BlockDesc& desc, std::size_t channel, std::size_t input) {
  const std::size_t blocks = (desc.input_channels + desc.block_size - 1) / desc.block_size;
  const std::size_t block = input / desc.block_size;
  const auto code =
      static_cast<int>(block_element(desc.codes, desc.input_channels, channel, input));
  const float scale = block_element(desc.scales, blocks, channel, block);
  if (desc.zero_points.data == nullptr) return {code, desc.zero_point, scale};
  const BlockElement type = desc.codes.type;
  return {code,
          type == BlockElement::uint4   ? 8
          : type == BlockElement::uint8 ? 128
                                        : 0,
          scale, block_element(desc.zero_points, blocks, channel, block)};
}

inline std::size_t block_size_of(const GgufDesc& desc) {
  return desc.type == GgufType::q6_k ? 16 : 32;
}
inline std::size_t block_size_of(const BlockDesc& desc) { return desc.block_size; }

template <class Desc>
void read_block_rows(const Desc& desc, std::size_t first, const Matrix& y) {
  for (std::size_t row = 0; row < y.rows; ++row) {
    for (std::size_t i = 0; i < y.columns; ++i)
      write_as(y.data.address, offset_in(y, row, i), block_weight(desc, first + row, i).value());
  }
}

inline void quantize_blocks(const ConstMatrix& x, const Matrix& codes, float* scales,
                            std::size_t block) {
  std::size_t index = 0;
  for (std::size_t row = 0; row < x.rows; ++row) {
    const auto value = [&](std::size_t i) {
      return read_as<float>(x.data.address, offset_in(x, row, i));
    };
    for (std::size_t first = 0; first < x.columns; first += block) {
      const std::size_t end = (std::min)(first + block, x.columns);
      float range = 0x1p-100F;
      bool finite = true;
      for (std::size_t i = first; i < end; ++i) {
        finite = finite && std::isfinite(value(i));
        range = (std::max)(range, std::abs(value(i)));
      }
      write_as(scales, index++, finite ? f32(range / 127) : same_nan(NAN));
      for (std::size_t i = first; i < end; ++i) {
        write_code(codes.data, offset_in(codes, row, i),
                   finite ? static_cast<int>(std::lrint(f32(value(i) * f32(127 / range)))) : 0);
      }
    }
  }
}

// A block of a channel times that of a row, but for the row's scale.
inline float block_term(const BlockWeight* weights, const std::int8_t* codes, std::size_t count) {
  int products = 0;
  int sum = 0;
  for (std::size_t i = 0; i < count; ++i) {
    products += (weights[i].code - weights[i].centre) * codes[i];
    sum += codes[i];
  }
  const BlockWeight& block = *weights;
  const auto centre = static_cast<float>(block.centre);
  if (!block.has_offset) {
    return f32(fused(f32(centre - block.zero_point), static_cast<float>(sum),
                     static_cast<float>(products)) *
               block.scale);
  }
  return fused(f32(f32(centre * block.scale) + block.offset), static_cast<float>(sum),
               f32(static_cast<float>(products) * block.scale));
}

template <class Desc>
void block_dense(const ConstMatrix& x, const Desc& desc, const Matrix& y,
                 const BlockDenseParams& params) {
  const std::size_t depth = x.columns;
  const std::size_t block = block_size_of(desc);
  const std::size_t shared = block == 16 ? 32 : block;
  const std::size_t row_scales = (depth + shared - 1) / shared;
  std::vector<std::int8_t> codes(x.rows * depth);
  std::vector<float> scales(x.rows * row_scales);
  reference::quantize_blocks(x, {codes.data(), x.rows, depth}, scales.data(), shared);
  std::vector<BlockWeight> weights;
  for (std::size_t channel = 0; channel < y.columns; ++channel) {
    weights.clear();
    for (std::size_t i = 0; i < depth; ++i) weights.push_back(block_weight(desc, channel, i));
    for (std::size_t row = 0; row < x.rows; ++row) {
      float sum = 0.0F;
      for (std::size_t i = 0; params.keep_floats && i < depth; ++i)
        sum = fused(read_as<float>(x.data.address, offset_in(x, row, i)), weights[i].value(), sum);
      for (std::size_t i = 0; !params.keep_floats && i < depth; i += block) {
        sum = fused(block_term(&weights[i], &codes[row * depth + i], (std::min)(block, depth - i)),
                    scales[row * row_scales + i / shared], sum);
      }
      const float operand = params.step.combine == FloatCombine::none
                                ? 0.0F
                                : read_as<float>(params.operand.data.address,
                                                 offset_in(params.operand, row, channel));
      write_as(y.data.address, offset_in(y, row, channel),
               step_value(params.step, biased(sum, params.bias, channel, {}), operand));
    }
  }
}

}  // namespace qk::detail::reference
