// Stored weights give the same results in place and converted, and no bytes make a kernel stray.
// They lie in read-only memory that ends at an unmapped page, as a mapped file may.
#include <algorithm>
#include <cstddef>
#include <cstring>
#include <map>
#include <string>
#include <vector>

#include "support/blocks.hpp"
#include "support/each_isa.hpp"
#include "support/random_layer.hpp"
#include "support/refusal.hpp"
#include "support/stored_run.hpp"

namespace qk::test {
namespace {
namespace stored {

QK_SUITE_ON_EACH_ISA(StoredLayers);
QK_SUITE_ON_EACH_ISA(StoredBlocks);

using Bytes = std::vector<std::uint8_t>;

// Written at an odd address.
template <class Weights>
Bytes bytes_of(const Weights& weights) {
  const Buffer memory(*stored_size(weights), Edge::start, 1);
  EXPECT_TRUE(succeeded(store_weights(weights, memory.memory())));
  EXPECT_TRUE(memory.margins_intact());
  return {memory.data(), memory.data() + memory.size()};
}

Buffer mapped(const Bytes& bytes, std::size_t gap = 0) {
  Buffer buffer(bytes.size(), Edge::end, gap);
  std::copy(bytes.begin(), bytes.end(), buffer.data());
  buffer.set_writable(false);
  return buffer;
}

template <class T = std::uint64_t>
T field(const Bytes& bytes, std::size_t at) {
  return detail::read_value<T>(&bytes[at]);
}

template <class T>
Bytes with_field(Bytes bytes, std::size_t at, T value) {
  detail::write_value(&bytes[at], value);
  reseal(bytes.data());
  return bytes;
}

std::size_t start_of_packed(const Bytes& bytes) {
  return bytes.size() - 64 - detail::round_up(field(bytes, 184), 64);
}

// The same for all calls, since making one takes longer than a call.
class Workspace {
 public:
  Memory operator()(std::size_t size) const {
    if (buffer_.size() != size) buffer_ = Buffer(size, Edge::end);
    return buffer_.memory();
  }

 private:
  mutable Buffer buffer_;
};

struct Sample {
  Geometry geometry;
  Algorithm algorithm;
  bool holds_places;  // Offsets, counts or indices, beside its weights.
};

// Each layout, with partial panels, steps, slices and blocks.
std::vector<Sample> samples() {
  const Size2 image{4, 5};
  std::vector<Sample> all{
      {dense(3, 37, 70), Algorithm::panels, false},
      {conv(image, 6, 15, square(2), 3), Algorithm::words, false},
      {dense(3, 131, 21), Algorithm::few_rows, true},
      {dense(9, 27, 49), Algorithm::chains, true},
      {conv(image, 174, 6, square(3), 2), Algorithm::chains, true},
      {dense(9, 129, 5), Algorithm::chains_and_panels, true},
      {dense(2, 30, 5), Algorithm::chains_and_panels, true},
      {conv(image, 16, 19, square(3)), Algorithm::taps, false},
      {conv(image, 17, 67, square(3)), Algorithm::winograd2, false},
      {conv(image, 18, 21, square(3), 3), Algorithm::winograd4, false},
      {transposed(image, 3, 5, {{3, 4}, {2, 3}, {2, 1}}), Algorithm::automatic, true},
      {transposed(image, 6, 12, {{4, 3}, {2, 2}}, 6), Algorithm::automatic, true},
      {transposed(image, 12, 12, {{2, 2}, {2, 2}}, 4), Algorithm::automatic, true}};
  for (const Algorithm depthwise : {Algorithm::depthwise_pairs, Algorithm::depthwise_quads}) {
    all.push_back({conv(image, 12, 12, square(3), 12), depthwise, false});
    all.push_back({conv(image, 32, 96, square(5), 32), depthwise, true});
  }
  for (const Algorithm grouped : {Algorithm::grouped_pairs, Algorithm::grouped_quads}) {
    all.push_back({conv(image, 15, 9, square(2), 3), grouped, true});
    all.push_back({conv(image, 16, 16, square(1), 2), grouped, false});
  }
  if (has_algorithm(Algorithm::depthwise_quads))
    all.push_back({conv(image, 4, 4, square(7), 4), Algorithm::depthwise_quads, false});
  for (const Algorithm in_threes : {Algorithm::pairs_in_threes, Algorithm::quads_in_threes})
    all.push_back({conv(image, 15, 54, square(2), 3), in_threes, true});
  all.erase(std::remove_if(all.begin(), all.end(),
                           [](const Sample& sample) { return !has_algorithm(sample.algorithm); }),
            all.end());
  return all;
}

// From integers alone, so that the bytes are the same with any C library. A few weights are heavy.
Layer layer_of(const Sample& sample) {
  const Geometry& g = sample.geometry;
  Layer layer{g, Array(u8, g.x_shape()), Array(s8, {g.output_channels * g.depth()})};
  layer.x.fill([](std::size_t i) { return i * 89 % 256; });
  layer.weights.fill([](std::size_t i) {
    return i % 211 < 2 ? 127 : i % 401 < 2 ? -128 : static_cast<int>(i * i % 9973 % 61) - 30;
  });
  layer.algorithm = sample.algorithm;
  layer.input.zero_points = {7};
  return layer;
}

Bytes bytes_of(const Layer& layer) { return bytes_of(Prepared(layer).weights()); }

// The reference's results must come from weights that went through `bytes` in this way.
void check_opened(Layer& layer, std::size_t gap, bool copy, Isa cap) {
  const Isa packed_for = active_isa();
  const bool in_place = gap == 0 && !copy && cap == packed_for;
  Buffer file;
  Buffer memory;
  layer.replace_weights = [&](const PackedWeights& packed) {
    const Bytes original = bytes_of(packed);
    Bytes bytes = original;
    // What is not needed is not read.
    const auto body = bytes.begin() + 256;
    const auto block = bytes.begin() + static_cast<std::ptrdiff_t>(start_of_packed(bytes));
    in_place ? std::fill(body, block, 0xFF) : std::fill(block, copy ? block : bytes.end(), 0xFF);
    file = mapped(bytes, gap);
    EXPECT_TRUE(succeeded(set_max_isa(cap)));
    OpenOptions options{false, copy};
    const std::size_t size = *opened_size(file.data(), file.size(), options);
    EXPECT_EQ(size == 0, in_place) << packed.algorithm();
    memory = Buffer(size, Edge::end);
    options.memory = memory.memory();
    Result<PackedWeights> opened = open_weights(file.data(), file.size(), options);
    EXPECT_TRUE(succeeded(set_max_isa(packed_for)));
    EXPECT_EQ(opened->in_place(), in_place);
    EXPECT_FALSE(packed.in_place());
    EXPECT_EQ(opened->isa(), cap);
    if (!in_place) file = Buffer();
    if (opened.ok() &&
        (in_place || copy || (layer.algorithm == Algorithm::automatic && gap != 0))) {
      EXPECT_TRUE(bytes_of(*opened) == original) << packed.algorithm();
    }
    return opened;
  };
  EXPECT_TRUE(matches_reference(layer));
  EXPECT_TRUE(memory.margins_intact());
}

void check_each_way(Layer layer) {
  const Isa own = active_isa();
  check_opened(layer, 0, false, own);
  check_opened(layer, 0, true, own);
  check_opened(layer, 3, false, own);
  check_opened(layer, 0, false, own == Isa::portable ? available_isas().back() : Isa::portable);
}

TEST(StoredFormat, EveryAlgorithmHasAStoredForm) {
  using detail::Operator;
  for (const Operator op : {Operator::dense, Operator::conv, Operator::conv_transpose}) {
    const detail::AlgorithmTable table = detail::algorithms_of(op);
    for (std::size_t row = 0; row < table.count; ++row)
      EXPECT_NE(detail::stored_form_of(table.rows[row]), nullptr) << table.rows[row]->name;
  }
  for (const Isa isa : all_isas) EXPECT_LT(std::strlen(isa_name(isa)), 16U);
}

TEST_P(StoredLayers, EachAlgorithmGivesTheSameResults) {
  Trial trial(1);
  for (const Sample& sample : samples()) {
    Layer heavy = layer_of(sample);
    check_opened(heavy, 0, false, active_isa());
    check_opened(heavy, 1, false, active_isa());
    check_each_way(forced_layer(trial, sample.geometry, sample.algorithm));
  }
}

TEST_P(StoredLayers, AnyLayerKeepsItsStageAndItsHints) {
  run_trials(path_count, [path = std::size_t{0}](Trial& trial) mutable {
    Layer layer = each_path(trial, path++);
    add_random_stage(trial, layer);
    layer.pack_options = {{}, trial.one_in(2), {trial.size(0, 9), 7}, trial.size(0, 9)};
    check_opened(layer, 0, false, active_isa());
    check_opened(layer, 1, false, active_isa());
  });
}

TEST_P(StoredLayers, MayBeEmpty) {
  Trial trial(1);
  for (const Geometry& geometry :
       {dense(2, 0, 5), dense(2, 50, 0), conv({3, 3}, 0, 4, square(3)),
        conv({3, 3}, 16, 0, square(3)), transposed({2, 2}, 0, 3, {{2, 2}, {2, 2}})})
    check_each_way(summing_layer(trial, geometry));
}

TEST_P(StoredLayers, BytesDoNotDependOnWhatMemoryHeld) {
  for (const Sample& sample : samples()) {
    Layer layer = layer_of(sample);
    layer.callers_memory = false;
    const auto packed_over = [&](std::uint8_t garbage) {
      Bytes memory(1U << 18U, garbage);
      layer.pack_options.memory = {memory.data(), memory.size()};
      return bytes_of(layer);
    };
    EXPECT_TRUE(packed_over(0) == packed_over(0xFF)) << describe(layer);
  }
}

// If this fails, old packed blocks may be misread. Raise packed_revision, and replace the table.
// A new instruction set only adds its rows, and a new sample only replaces the table.
TEST_P(StoredLayers, PackedLayoutsMatchTheirRevision) {
  const std::map<std::string, std::uint64_t> known{
      {"2/portable/64", 0xC18066C061A1762EU},    {"2/avx2/64", 0x8B2C5383590F57F2U},
      {"2/avx_vnni/64", 0x6577A0BB943CB8E7U},    {"2/avx512/64", 0x69E5CA011606B600U},
      {"2/avx512_vnni/64", 0xC147459068525301U}, {"2/amx/64", 0x23E100B191E83AE6U},
      {"2/neon/64", 0x5E627112A5724D96U},        {"2/neon_dot/64", 0xADB9CA84C06AD5D2U},
      {"2/neon_i8mm/64", 0x27C84986A157ABE9U},   {"2/wasm_simd128/32", 0xBB41D5F6C0500A46U},
  };
  std::uint64_t hash = 0;
  for (const Sample& sample : samples()) {
    Bytes bytes = bytes_of(layer_of(sample));
    const std::size_t start = start_of_packed(bytes);
    // These follow the size of the cache, and opening compares them with its own.
    const std::size_t plan = start + offsetof(detail::PackedLayer, plan);
    detail::write_value(&bytes[plan + offsetof(detail::LayerPlan, most_rows)], std::size_t{0});
    detail::write_value(&bytes[plan + offsetof(detail::LayerPlan, scratch_bytes)], std::size_t{0});
    hash = stored_checksum(&bytes[start], bytes.size() - start, hash);
  }
  const std::string tag = std::to_string(detail::packed_revision) + "/" + isa_name(active_isa()) +
                          "/" + std::to_string(8 * sizeof(std::size_t));
  EXPECT_TRUE(known.count(tag) != 0 && known.at(tag) == hash)
      << "{\"" << tag << "\", 0x" << std::hex << std::uppercase << hash << "U},";
}

// Changes a few bytes at a time, and runs whatever is then used in place.
void damage_packed_block(const Bytes& bytes, const std::vector<std::size_t>& places) {
  const Buffer file = mapped(bytes);
  file.set_writable(true);
  const Workspace workspace;
  Bytes again(bytes.size());
  int refused = 0;
  for (const std::size_t at : places) {
    const auto was = field<std::uint32_t>(bytes, at);
    for (const std::uint32_t value : {was == 0 ? 0x7F807F80U : 0U, was + 0x80000080U}) {
      detail::write_value(file.data() + at, value);
      if (*opened_size(file.data(), file.size()) != 0) {
        ++refused;
        continue;
      }
      const Result<PackedWeights> opened = open_weights(file.data(), file.size());
      ASSERT_GT(run_opened(*opened, u8, workspace), 0) << at;
      if (at % 64 != 0) continue;
      ASSERT_TRUE(succeeded(store_weights(*opened, {again.data(), again.size()})));
    }
    detail::write_value(file.data() + at, was);
  }
  EXPECT_GT(refused, 0);
}

TEST_P(StoredLayers, DamagedPlacesAreNeverFollowed) {
  for (const Sample& sample : samples()) {
    if (!sample.holds_places) continue;
    const Layer layer = layer_of(sample);
    const Prepared prepared(layer);
    SCOPED_TRACE(prepared.weights().algorithm());
    const Bytes bytes = bytes_of(prepared.weights());
    const detail::PackedLayer& packed = *prepared.weights().detail_layer();
    const std::size_t data = start_of_packed(bytes) + packed.offsets.data;
    const std::size_t end = data + packed.plan.data_bytes / 4 * 4;
    // Layouts and tables come first, and lists last. Between them, try what is not like weights.
    std::vector<std::size_t> places;
    for (std::size_t at = data, between = 0; at < end; at += 4) {
      const auto value = field<std::uint32_t>(bytes, at);
      const bool is_small = value != 0 && value < 256 && ++between < 24;
      if (at < data + 16 || at >= end - 24 || is_small) places.push_back(at);
    }
    damage_packed_block(bytes, places);
  }
}

TEST(StoredFormat, EachFieldOfAPackedLayerIsChecked) {
  const Bytes bytes = bytes_of(layer_of({dense(1, 9, 1), Algorithm::panels, false}));
  const detail::LayerOffsets offsets = detail::layer_offsets({{}, 1, 9, 1, 1, 9, 9, {}, {}});
  const std::size_t start = start_of_packed(bytes);
  std::vector<std::size_t> places{start + offsets.scales, start + offsets.zero_points,
                                  start + offsets.weight_sums};
  for (std::size_t at = 0; at < sizeof(detail::PackedLayer); at += 4) places.push_back(start + at);
  damage_packed_block(bytes, places);
  for (const Bytes& damaged :
       {with_field(bytes, places[0], 0x7FC00000U), with_field(bytes, places[1], 128),
        with_field(bytes, 192, 0U), with_field(bytes, 196, 2U), with_field(bytes, 216, 'x')}) {
    const Buffer file = mapped(damaged);
    const Result<PackedWeights> opened = open_weights(file.data(), file.size());
    ASSERT_TRUE(succeeded(opened.status()));
    EXPECT_FALSE(opened->in_place());
  }
}

std::vector<Bytes> one_of_each_kind() {
  Trial trial(1);
  std::vector<Bytes> all;
  for (const Geometry& geometry : {dense(1, 9, 3), conv({3, 3}, 4, 4, square(3), 4),
                                   transposed({2, 2}, 2, 3, {{2, 2}, {2, 2}})})
    all.push_back(bytes_of(layer_of({geometry, Algorithm::automatic, false})));
  all.push_back(bytes_of(random_gguf(trial, GgufType::q4_k, 3, 256).weights));
  all.push_back(bytes_of(random_arrays(trial, 3, 50, 24).weights));
  return all;
}

Status open_any(const Buffer& file, std::size_t size, const OpenOptions& options = {}) {
  const auto run = [](const auto& opened, auto... arguments) {
    if (opened.ok()) run_opened(*opened, arguments..., [](std::size_t) { return Memory{}; });
    return opened.status();
  };
  return size > 12 && file.data()[12] == 4 ? run(open_block_weights(file.data(), size, options))
                                           : run(open_weights(file.data(), size, options), f32);
}

Status open_any(const Bytes& bytes, const OpenOptions& options = {}) {
  return open_any(mapped(bytes), bytes.size(), options);
}

TEST(StoredFormat, EveryTruncationIsRefused) {
  for (const Bytes& bytes : one_of_each_kind()) {
    const Buffer room(bytes.size(), Edge::end);
    for (std::size_t size = 0; size < bytes.size(); ++size) {
      std::uint8_t* const cut = room.data() + bytes.size() - size;
      std::memcpy(cut, bytes.data(), size);
      const Status status = bytes[12] == 4 ? open_block_weights(cut, size).status()
                                           : open_weights(cut, size).status();
      ASSERT_NE(std::strstr(status.message(), "data: is cut short"), nullptr) << size;
    }
  }
}

TEST(StoredFormat, EachFieldOfTheHeaderIsChecked) {
  for (const Bytes& bytes : one_of_each_kind()) {
    ASSERT_TRUE(succeeded(open_any(bytes, {/*verify_checksum=*/true})));
    for (std::size_t at = 8; at < 256; at += 4) {
      Bytes flipped = bytes;
      flipped[at] ^= 1U;
      ASSERT_TRUE(invalid(open_any(flipped), "data", "header does not match")) << at;
      // With a right checksum it may be other weights, which must then run or be refused.
      const auto was = field<std::uint32_t>(bytes, at);
      for (const std::uint32_t value : {was - 1, was + 1, was ^ 0x100U, was ^ 0x1000000U}) {
        const Status status = open_any(with_field(bytes, at, value));
        EXPECT_NE(status.code(), StatusCode::out_of_memory) << at;
        EXPECT_FALSE(status.ok() && at >= 16 && at < 24) << at;
      }
    }
    for (const std::size_t at : {std::size_t{256}, bytes.size() / 2, bytes.size() - 1}) {
      Bytes flipped = bytes;
      flipped[at] ^= 1U;
      EXPECT_TRUE(invalid(open_any(flipped, {/*verify_checksum=*/true}), "data", "their checksum"));
    }
  }
}

TEST(StoredFormat, ErrorsNameTheirCause) {
  const std::vector<Bytes> all = one_of_each_kind();
  const Bytes& layer = all.front();
  const Bytes& blocks = all.back();
  EXPECT_TRUE(invalid(open_any(Bytes(300, 'G')), "data", "is not stored weights"));
  EXPECT_TRUE(invalid(open_weights(nullptr, 9).status(), "data", "null"));
  EXPECT_TRUE(invalid(open_weights(blocks.data(), blocks.size()).status(), "data", "open_block"));
  EXPECT_TRUE(invalid(open_block_weights(layer.data(), layer.size()).status(), "data", "open_wei"));
  EXPECT_TRUE(unsupported(open_any(with_field(layer, 12, 9U)), "data", "kind 9"));
  EXPECT_TRUE(
      invalid(open_any(with_field(layer, 56, 2U)), "data", "not that of a layer of kind 1"));
  EXPECT_TRUE(invalid(open_any(with_field(layer, 32, 99U)), "data", "what it describes takes"));
  EXPECT_TRUE(unsupported(open_any(with_field(blocks, 48, 300U)), "data", "in blocks of 300"));

  const Bytes later = with_field(layer, 8, 2U);
  EXPECT_TRUE(unsupported(open_any(later), "data", "has format 2"));
  const Result<StoredInfo> info = stored_info(later.data(), later.size());
  EXPECT_TRUE(info.ok() && info->version == 2 && info->size == later.size());

  EXPECT_TRUE(invalid(stored_size(PackedWeights()).status(), "weights"));
  EXPECT_TRUE(invalid(store_weights(BlockWeights(), {}), "weights"));
  const auto check_memory = [](const Bytes& bytes, const auto& open) {
    const Buffer file = mapped(bytes);
    const Buffer small(*opened_size(file.data(), file.size(), {false, true}) - 1, Edge::end);
    small.set_writable(false);
    const auto copy_to = [&](Memory memory) {
      return open(file.data(), file.size(), {false, true, memory}).status();
    };
    EXPECT_TRUE(invalid(copy_to(small.memory()), "memory", "size query"));
    EXPECT_TRUE(invalid(copy_to(file.memory()), "memory", "overlaps"));
    const auto opened = open(file.data(), file.size(), {});
    EXPECT_TRUE(invalid(store_weights(*opened, {}), "memory", "null"));
    EXPECT_TRUE(invalid(store_weights(*opened, small.memory()), "memory", "stored_size says"));
    EXPECT_TRUE(invalid(store_weights(*opened, file.memory()), "memory", "overlaps"));
  };
  check_memory(layer, open_weights);
  check_memory(blocks, open_block_weights);
}

TEST(StoredFormat, AForgedFingerprintDoesNotAdmitASmallerStage) {
  const Layer small = layer_of({dense(1, 9, 1), Algorithm::panels, false});
  const Prepared prepared(small);
  const Bytes bytes = bytes_of(layer_of({dense(1, 9, 200), Algorithm::panels, false}));
  const Buffer file =
      mapped(with_field(bytes, start_of_packed(bytes) + offsetof(detail::PackedLayer, fingerprint),
                        prepared.weights().detail_layer()->fingerprint));
  const auto stage = lib::output_stage(s32, prepared.weights(), {}, {});
  const Array y(s32, {1, 200});
  EXPECT_TRUE(invalid(
      lib::qdense(small.x.matrix(), *open_weights(file.data(), file.size()), *stage, y.matrix()),
      "stage", "other weights"));
}

// As a tool without qk would write it from docs/stored.md: with no packed block.
TEST(StoredFormat, IsAsDocumented) {
  Bytes bytes{0x89, 'Q', 'K', 'W', '\r', '\n', 0x1A, '\n', 1, 0, 0, 0, 1};
  bytes.resize(384);
  const std::uint64_t fields[] = {384, 0, /*outputs=*/2, /*inputs=*/3, 1, 1, 1, 1, 1, 1, 1};
  const float scales[] = {0.5F, -2.0F};
  const std::int8_t zero_points_and_weights[] = {0, -1, 1, 2, 3, -4, 5, -6};
  std::memcpy(&bytes[16], fields, sizeof fields);
  std::memcpy(&bytes[256], scales, sizeof scales);
  std::memcpy(&bytes[264], zero_points_and_weights, sizeof zero_points_and_weights);
  bytes = with_field(bytes, 24, stored_checksum(&bytes[256], 128));

  const Result<PackedWeights> weights = open_weights(bytes.data(), bytes.size(), {true});
  ASSERT_TRUE(succeeded(weights.status()));
  const std::uint8_t x[] = {1, 10, 100};
  float y[2];
  ASSERT_TRUE(succeeded(
      lib::qdense({x, 1, 3}, *weights, *lib::output_stage(f32, *weights, {}, {}), {y, 1, 2})));
  EXPECT_EQ(y[0], 160.5F);
  EXPECT_EQ(y[1], 886.0F);
  const Bytes written = bytes_of(*weights);
  EXPECT_TRUE(std::equal(&bytes[32], &bytes[184], &written[32]));
  EXPECT_TRUE(std::equal(&bytes[256], &bytes[320], &written[256]));
}

// The values are those of the xxHash library.
TEST(StoredFormat, TheChecksumIsXxh64) {
  Bytes bytes(111);
  for (std::size_t i = 0; i < bytes.size(); ++i) bytes[i] = static_cast<std::uint8_t>(i * 37);
  EXPECT_EQ(stored_checksum(nullptr, 0), 0xEF46DB3751D8E999U);
  EXPECT_EQ(stored_checksum(bytes.data(), 31), 0x4513EC5EBC46D0D3U);
  EXPECT_EQ(stored_checksum(bytes.data(), 111, 5), 0x3136DCFFD2FA70FCU);
}

void check_opened(Trial& trial, BlockLayer layer) {
  const Bytes bytes = bytes_of(layer.weights);
  const std::size_t depth = layer.weights.input_channels();
  const std::size_t outputs = layer.weights.output_channels();
  EXPECT_FALSE(layer.weights.in_place());
  for (const std::size_t gap : {0U, 5U}) {
    Buffer file = mapped(bytes, gap);
    layer.memory = Buffer(*opened_size(file.data(), file.size()), Edge::end);
    EXPECT_EQ(layer.memory.size() == 0, gap == 0);
    Result<BlockWeights> opened =
        open_block_weights(file.data(), file.size(), {true, false, layer.memory.memory()});
    ASSERT_TRUE(succeeded(opened.status()));
    layer.weights = *std::move(opened);
    ASSERT_EQ(layer.weights.in_place(), gap == 0);
    if (gap != 0) file = Buffer();
    const std::size_t rows = gap == 0 ? trial.pick<std::size_t>({1, 5}) : 1;
    EXPECT_TRUE(
        check_block_dense(random_reals(trial, {rows, depth}), layer, Array(f32, {rows, outputs})));
    EXPECT_TRUE(bytes_of(layer.weights) == bytes);
  }
  // Any values are harmless, NaN scales too.
  Bytes garbage = bytes;
  std::fill(garbage.begin() + 256, garbage.end(), 0xFF);
  const Buffer file = mapped(garbage);
  EXPECT_GE(run_opened(*open_block_weights(file.data(), file.size()), Workspace()), 4);
}

TEST_P(StoredBlocks, GiveTheSameResults) {
  Trial trial(1);
  for (const GgufType type : gguf_types) check_opened(trial, random_gguf(trial, type, 17, 64));
  for (const std::size_t block : {16U, 17U, 32U, 48U, 100U, 256U})
    check_opened(trial, random_arrays(trial, trial.size(1, 20), trial.size(1, 150), block));
  check_opened(trial, random_gguf(trial, GgufType::q4_0, 0, 32));
  check_opened(trial, random_gguf(trial, GgufType::q8_0, 3, 0));
}

}  // namespace stored
}  // namespace
}  // namespace qk::test
