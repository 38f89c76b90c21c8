// How a layer's channels are cut into ribbons, and its weights packed for ribbon_kernels.hpp:
//
//   | RibbonLayout | weights [block][ribbon][cell][register] | shuffles [block][plane][register] |
//
// A block is the output channels that are staged and multiplied together. A layer that is narrow
// and would leave many lanes idle is one flat block, whose ribbons run on from pixel to pixel.
// Other layers have blocks of 16 lanes, and a period of one pixel.
//
// Where an output's inputs do not lie at its own place in the pixel, staging shuffles them there.
// A lane of four grouped outputs reads a range of inputs, and plane n has the nth cell of it:
//
//   groups of 3   outputs   0 1 2 3 | 4 5 6 7 | 8 9 10 11
//                 plane 0   0 1 2 3 | 3 4 5 6 | 6 7  8  9     A weight is zero where its input
//                 plane 1   4 5 . . | 7 8 . . | 10 11 . .     is of another group.
//
//   in threes     outputs   0 1 2   | 3 4 5   | 6 7 8
//                 plane 0   0 1 2 . | 3 4 5 . | 6 7 8 .
//
// Groups of 8 and 16 have their cells within the same 16 bytes, so quads need no planes for them.
#pragma once

#include <cstdint>
#include <cstring>

#include "qk/conv/areas.hpp"
#include "qk/conv/ribbons/ribbon_kernels.hpp"

namespace qk::detail {
inline namespace QK_BUILD {

struct RibbonMethod {
  bool grouped;
  bool in_threes;
  size_t slots;  // Products in a cell.

  [[nodiscard]] QK_INLINE size_t lane_outputs() const { return in_threes ? 3 : 4; }
};

QK_INLINE const RibbonKernels* ribbon_kernels_for(RibbonMethod method, Isa isa) {
  return (method.slots == 4 ? quad_ribbon_kernels_for : pair_ribbon_kernels_for)(isa);
}

// Offsets into a worker's scratch, after the results that wait.
struct RibbonScratch {
  size_t taps;
  size_t runs;
  size_t padding;
  size_t spare;
  size_t factors;
  size_t staged;
  size_t planes;
  size_t results;
  size_t padded_sums;
  size_t total;
};

// The most bytes of an area's sums, or of codes that cannot go straight to y.
inline constexpr size_t ribbon_result_bytes = 65536;

struct alignas(cache_line) RibbonLayout {
  RibbonMethod method;
  Undilated down;
  Undilated across;
  size_t runs;          // Of a staged line: one for each tap that starts within the first stride.
  size_t halo;          // The pixels that a run has beyond one for each output.
  size_t sliding_side;  // 3, 5 or 7 if a sliding kernel takes the window, and otherwise 0.
  bool has_digits;
  bool flat;
  size_t ribbon_bytes;
  size_t block_width;
  size_t pixel_bytes;  // As the kernels read it.
  size_t period_pixels;
  size_t ribbons;  // In a period.
  size_t cells;
  size_t tap_cells;    // Of a group's inputs, and otherwise 1.
  size_t digit_span;   // Known only once the weights are.
  size_t planes;       // 0 if nothing is shuffled.
  size_t sources;      // Shuffles for each register of a plane.
  size_t input_bytes;  // Of a staged pixel, before any shuffle.
  size_t most_pixels;  // That are staged at once.
  size_t shuffles;     // Their offset.
  size_t data_bytes;
  RibbonScratch scratch;

  [[nodiscard]] QK_INLINE bool may_read_in_place() const {
    return sliding_side == 3 && !flat && planes == 0;
  }
  [[nodiscard]] QK_INLINE size_t ribbon_outputs() const {
    return ribbon_bytes / 4 * method.lane_outputs();
  }
  [[nodiscard]] QK_INLINE size_t registers() const { return divide_up(pixel_bytes, ribbon_bytes); }
  [[nodiscard]] QK_INLINE size_t block_weight_bytes() const {
    return capped_product(cells, ribbons * 4 * ribbon_bytes);
  }
  [[nodiscard]] QK_INLINE size_t block_shuffles() const { return planes * registers() * sources; }
  [[nodiscard]] QK_INLINE size_t plane_bytes() const {
    return round_up(capped_product(most_pixels, pixel_bytes), cache_line) + 2 * cache_line;
  }
};

// The input channels that some outputs read.
QK_INLINE Range inputs_of(const LayerShape& shape, Range outputs) {
  if (shape.group_outputs == 1)
    return {outputs.begin * shape.group_inputs, outputs.end * shape.group_inputs};
  return {outputs.begin / shape.group_outputs * shape.group_inputs,
          divide_up(outputs.end, shape.group_outputs) * shape.group_inputs};
}

// The most inputs that `count` outputs read, if they start at a multiple of that.
QK_INLINE size_t most_inputs_of(const LayerShape& shape, size_t count) {
  const size_t latest_start = shape.group_outputs - common_divisor(count, shape.group_outputs);
  return lesser(shape.groups, divide_up(latest_start + count, shape.group_outputs)) *
         shape.group_inputs;
}

// Whether each 16 outputs read just the 16 inputs at their own place.
QK_INLINE bool groups_are_aligned(const LayerShape& shape) {
  return shape.group_inputs == shape.group_outputs && 16 % shape.group_inputs == 0;
}

// Blocks are better than flat ribbons if they have at least this many outputs for each idle lane.
QK_INLINE size_t outputs_per_idle_lane(const LayerShape& shape, const RibbonLayout& layout) {
  // A flat ribbon that is as wide as a cache line straddles two. Such sets also have masks.
  const bool is_wide = layout.ribbon_bytes == cache_line;
  const bool has_quads = layout.method.slots == 4;
  // A large window that does not slide waits for its loads.
  if (is_wide && has_quads && layout.sliding_side == 0 && !layout.method.grouped &&
      shape.depth >= 49)
    return 2;
  if (layout.sliding_side != 3 || shape.group_outputs != 1 || (!is_wide && shape.outputs % 16 != 0))
    return is_wide ? 8 : 32;
  // Blocks then need no staging, which matters more with a stride, and beside quads.
  if (has_quads) return layout.runs > 1 ? 2 : 4;
  return layout.runs > 1 ? 4 : is_wide ? 8 : 16;
}

inline void cut_into_ribbons(const LayerShape& shape, RibbonLayout& layout) {
  constexpr size_t widest_flat = 256;  // Wider pixels leave too few in an area.
  const size_t width = shape.outputs;
  const size_t ribbon = layout.ribbon_bytes;
  const auto fills = [&](size_t bytes) { return (round_up(bytes, ribbon) - bytes) * 32 <= bytes; };
  const bool fills_enough =
      (round_up(width, ribbon) - width) * outputs_per_idle_lane(shape, layout) <= width;
  // A lane of grouped outputs cannot span two pixels.
  layout.flat = width <= widest_flat && !fills_enough && !layout.method.in_threes &&
                (!layout.method.grouped || width % 4 == 0);
  layout.block_width = layout.flat ? width : 16 * layout.method.lane_outputs();
  layout.pixel_bytes =
      layout.flat ? width : lesser<size_t>(64, divide_up(width, layout.ribbon_outputs()) * ribbon);
  layout.period_pixels = 1;
  while (layout.flat && !fills(layout.period_pixels * width)) ++layout.period_pixels;
  layout.ribbons = divide_up(layout.period_pixels * layout.pixel_bytes, ribbon);
}

inline void choose_planes(const LayerShape& shape, RibbonLayout& layout) {
  const size_t slots = layout.method.slots;
  const size_t lane_outputs = layout.method.lane_outputs();
  const bool grouped = layout.method.grouped;
  const bool in_place = groups_are_aligned(shape) && (!grouped || slots == 4);
  layout.tap_cells = grouped ? divide_up(most_inputs_of(shape, lane_outputs), slots) : 1;
  layout.planes = in_place ? 0 : layout.tap_cells;
  layout.input_bytes = in_place ? layout.pixel_bytes : most_inputs_of(shape, layout.block_width);
  // The cells of the lanes that share a shuffle must lie within 16 bytes.
  const auto reach = [&](size_t lane_count) {
    size_t most = 0;
    for (size_t first = 0; first < 16 * shape.group_outputs; first += lane_outputs * lane_count) {
      const Range inputs = inputs_of(shape, {first, first + lane_outputs * (lane_count - 1) + 1});
      most = greater(most, inputs.size() - shape.group_inputs + slots);
    }
    return most;
  };
  layout.sources = 1;
  while (layout.method.grouped && reach(4 / layout.sources) > 16) layout.sources *= 2;
}

inline RibbonScratch ribbon_scratch(const RibbonLayout& layout) {
  const size_t period = (layout.ribbons + 1) * layout.ribbon_bytes;
  Carver carver{};
  RibbonScratch scratch{};
  scratch.taps = carver.take<size_t>(layout.cells * layout.method.slots);
  scratch.runs = carver.take<PixelRun>(layout.runs);
  scratch.padding = carver.take<Byte>(period + layout.input_bytes + cache_line);
  scratch.spare = carver.take<std::int32_t>(period);
  scratch.factors = carver.take<std::int32_t>(ribbon_factor_count * period);
  scratch.staged =
      carver.take<Byte>(capped_product(layout.most_pixels, layout.input_bytes) + 4 * cache_line);
  scratch.planes = carver.take<Byte>(capped_product(layout.planes, layout.plane_bytes()));
  scratch.results = carver.take<Byte>(ribbon_result_bytes + 4 * cache_line);
  scratch.padded_sums = carver.take<Byte>(ribbon_result_bytes + 4 * cache_line);
  scratch.total = carver.size;
  return scratch;
}

// A weight's cell times the slots of one, plus its slot. Its taps are those of the first row.
QK_INLINE size_t sliding_place(size_t slots, size_t side, size_t tap) {
  constexpr Byte among_pairs[] = {0, 1, 6, 2, 3, 7, 4, 5, 9};
  return slots == 4 ? tap / side * round_up(side, 4) + tap % side : among_pairs[tap];
}

inline RibbonLayout ribbon_layout(RibbonMethod method, const LayerRequest& request) {
  // Short lines and repeated rows cost more than reading from the second-level cache.
  constexpr size_t staged_bytes = 65536;
  constexpr size_t fewest_digit_taps = 16;  // That save what joining the digits takes.
  const LayerShape& shape = request.shape;
  const Size2 kernel = shape.window.kernel;
  RibbonLayout layout{};
  layout.method = method;
  layout.down = undilated(shape.window.stride.height, shape.window.dilation.height);
  layout.across = undilated(shape.window.stride.width, shape.window.dilation.width);
  layout.runs = lesser(layout.across.stride, kernel.width);
  layout.halo = (kernel.width - 1) / layout.across.stride;
  const RibbonKernels& kernels = *ribbon_kernels_for(method, request.isa);
  const bool is_wide = kernel.width == 5 || kernel.width == 7;
  const bool slides =
      !method.grouped && kernel.height == kernel.width &&
      ((kernel.width == 3 && layout.down.stride <= 2) ||
       (is_wide && layout.down.stride == 1 && kernels.depthwise_wide[0] != nullptr));
  layout.sliding_side = slides ? kernel.width : 0;
  layout.has_digits = !method.grouped && method.slots == 2 && !slides &&
                      kernel.height * kernel.width >= fewest_digit_taps &&
                      digit_kernels_for(request.isa) != nullptr;
  layout.ribbon_bytes = kernels.ribbon_bytes;
  cut_into_ribbons(shape, layout);
  choose_planes(shape, layout);
  const size_t taps = kernel.height * kernel.width;
  layout.cells = method.grouped ? taps * layout.tap_cells
                 : slides ? sliding_place(method.slots, kernel.width, taps - 1) / method.slots + 1
                          : divide_up(taps, method.slots);
  // Large windows get room for a few, even if that is beyond the cache.
  layout.most_pixels =
      greater(staged_bytes / (layout.input_bytes + layout.planes * layout.pixel_bytes),
              capped_product(kernel.height + 3, layout.runs * (layout.halo + 8)));
  const size_t blocks = divide_up(shape.outputs, layout.block_width);
  layout.shuffles = sizeof layout + capped_product(blocks, layout.block_weight_bytes());
  layout.data_bytes =
      layout.shuffles + capped_product(blocks, layout.block_shuffles() * sizeof(Shuffle));
  layout.scratch = ribbon_scratch(layout);
  return layout;
}

struct Digits {
  int high;  // From -16 to 16.
  int low;   // From -8 to 7.
};

QK_INLINE Digits digits_of(int weight) {
  const int low = (weight + 256 + digit_base / 2) % digit_base - digit_base / 2;
  return {(weight - low) / digit_base, low};
}

inline bool digit_sums_fit(const PackJob& job, size_t span) {
  const LayerShape& shape = job.request.shape;
  for (size_t channel = 0; channel < shape.outputs; ++channel) {
    for (size_t first = 0; first < shape.depth; first += 2 * span) {
      int magnitudes[2][2] = {};  // By kind and sign.
      for (size_t tap = first; tap < lesser(first + 2 * span, shape.depth); ++tap) {
        const auto [high, low] =
            digits_of(job.weights.of(channel)[tap] - job.weights.zero_points[channel]);
        magnitudes[0][high < 0 ? 1 : 0] += greater(high, -high);
        magnitudes[1][low < 0 ? 1 : 0] += greater(low, -low);
      }
      for (const auto& kind : magnitudes) {
        if (greater(kind[0], kind[1]) > 128) return false;
      }
    }
  }
  return true;
}

// Any weights fit a span of 4 cells, and longer ones than 32 would save little.
inline size_t digit_span_for(const PackJob& job, size_t cells) {
  size_t spans = divide_up(cells, 32);
  while (!digit_sums_fit(job, divide_up(cells, spans))) spans += divide_up(spans, 2);
  return divide_up(cells, spans);
}

// As pack_output, into the 16-bit lanes that one zip of bytes makes.
inline void pack_digits(const PackJob& job, const RibbonLayout& layout, size_t channel,
                        size_t place, Byte* block) {
  const size_t ribbon = layout.ribbon_bytes;
  const size_t own = place % ribbon;
  Byte* first = block + (place / ribbon * layout.cells * 4 + own % 16 / 8 * 2) * ribbon +
                own / 16 * 16 + own % 8 * 2;
  for (size_t tap = 0; tap < job.request.shape.depth; ++tap) {
    const Digits digits =
        digits_of(job.weights.of(channel)[tap] - job.weights.zero_points[channel]);
    Byte* to = first + tap / 2 * 4 * ribbon + tap % 2;
    to[0] = static_cast<Byte>(digits.high);
    to[ribbon] = static_cast<Byte>(digits.low);
  }
}

// The offset in a block's weights of the first cell for the output at `place` in a period.
QK_INLINE size_t first_cell_of(const RibbonLayout& layout, size_t place) {
  const bool grouped = layout.method.grouped;
  const size_t own = place % layout.ribbon_outputs();
  const size_t part = grouped ? own % layout.method.lane_outputs() : own % 16 / 4;
  const size_t lane = grouped ? own / layout.method.lane_outputs() : own / 16 * 4 + own % 4;
  return (place / layout.ribbon_outputs() * layout.cells * 4 + part) * layout.ribbon_bytes +
         4 * lane;
}

// The inputs that a grouped channel's lane reads before the channel's own.
QK_INLINE size_t skipped_inputs(const LayerShape& shape, RibbonMethod method, size_t channel) {
  return inputs_of(shape, {channel, channel + 1}).begin -
         inputs_of(shape, {channel - channel % method.lane_outputs(), channel + 1}).begin;
}

// Packs the weights of `channel` for the output at `place` in a period.
inline void pack_output(const PackJob& job, const RibbonLayout& layout, size_t channel,
                        size_t place, Byte* block) {
  const LayerShape& shape = job.request.shape;
  const bool grouped = layout.method.grouped;
  const size_t slots = layout.method.slots;
  const size_t ribbon = layout.ribbon_bytes;
  Byte* first = block + first_cell_of(layout, place);
  const size_t skipped = skipped_inputs(shape, layout.method, channel);
  const size_t tap_slots = layout.tap_cells * slots;
  const std::int8_t* weights = job.weights.of(channel);
  for (size_t tap = 0, taps = shape.depth / shape.group_inputs; tap < taps; ++tap) {
    size_t slot = grouped                    ? tap * tap_slots + skipped
                  : layout.sliding_side != 0 ? sliding_place(slots, layout.sliding_side, tap)
                                             : tap;
    for (size_t input = 0; input < shape.group_inputs; ++input, ++slot) {
      const int weight = *weights++ - job.weights.zero_points[channel];
      if (slots == 4) {
        first[slot / 4 * 4 * ribbon + slot % 4] = static_cast<Byte>(weight);
      } else {
        reinterpret_cast<std::int16_t*>(first + slot / 2 * 4 * ribbon)[slot % 2] =
            static_cast<std::int16_t>(weight);
      }
    }
  }
}

inline void pack_shuffles(const LayerShape& shape, const RibbonLayout& layout, Range channels,
                          Shuffle* shuffles) {
  const bool grouped = layout.method.grouped;
  const size_t slots = layout.method.slots;
  const size_t lane_outputs = layout.method.lane_outputs();
  const size_t first_input = inputs_of(shape, channels).begin;
  const auto input_of = [&](size_t place) {
    const size_t channel = channels.begin + place / 4 * lane_outputs + place % 4;
    return inputs_of(shape, {channel, channel + 1}).begin - first_input;
  };
  for (size_t i = 0; i < layout.block_shuffles(); ++i)
    std::memset(shuffles[i].order, Shuffle::no_byte, sizeof shuffles[i].order);
  const size_t span = 16 / layout.sources;
  const size_t places = grouped ? 4 * divide_up(channels.size(), lane_outputs) : channels.size();
  for (size_t plane = 0; plane < layout.planes; ++plane) {
    for (size_t place = 0; place < places; ++place) {
      // The upper byte of a 16-bit value stays zero.
      if (grouped && slots == 2 && place % 2 != 0) continue;
      const size_t own = place % layout.ribbon_bytes;
      Shuffle& shuffle =
          shuffles[(plane * layout.registers() + place / layout.ribbon_bytes) * layout.sources +
                   place % 16 / span];
      const size_t input = grouped ? input_of(place / 4 * 4) + plane * slots + place % 4 * slots / 4
                                   : input_of(place);
      const size_t start = groups_are_aligned(shape)
                               ? place / 16 * 16
                               : input_of(place / span * span) + plane * slots;
      shuffle.places[own / 16] = static_cast<std::uint32_t>(start);
      shuffle.order[own] = static_cast<Byte>(input - start);
    }
  }
}

inline bool pack_ribbons(RibbonMethod method, const PackJob& job) {
  // Less its zero point, a weight may not fit a byte.
  if (method.slots == 4 && job.facts.has_zero_points) return false;
  const LayerShape& shape = job.request.shape;
  RibbonLayout layout = ribbon_layout(method, job.request);
  if (layout.has_digits) layout.digit_span = digit_span_for(job, layout.cells);
  std::memset(job.data, 0, layout.data_bytes);
  std::memcpy(job.data, &layout, sizeof layout);
  for (size_t block = 0; block * layout.block_width < shape.outputs; ++block) {
    const size_t first = block * layout.block_width;
    const size_t width = lesser(layout.block_width, shape.outputs - first);
    // A flat period's last ribbon may go on into the next period, and gets that right too.
    for (size_t place = 0; place < (layout.flat ? layout.ribbons * layout.ribbon_bytes : width);
         ++place) {
      (layout.has_digits ? pack_digits : pack_output)(
          job, layout, first + place % width, place,
          job.data + sizeof layout + block * layout.block_weight_bytes());
    }
    pack_shuffles(
        shape, layout, {first, first + width},
        reinterpret_cast<Shuffle*>(job.data + layout.shuffles) + block * layout.block_shuffles());
  }
  return true;
}

}  // namespace QK_BUILD
}  // namespace qk::detail
