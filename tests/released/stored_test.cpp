// Stored weights of format 1, which every later release must open on every CPU, with these results.
//
// A file of a layer holds the same weights several times over, as each instruction set packed them.
// So on any CPU most are converted, and those of its own path are used in place for as long as
// their packed form lasts.
#include <gtest/gtest.h>

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <fstream>
#include <iterator>
#include <qk/qk.hpp>
#include <qk/stored.hpp>
#include <string>
#include <vector>

namespace released_stored {
namespace {

using std::size_t;

// FNV-1a.
std::uint64_t hash_of(const std::vector<float>& values) {
  std::uint64_t hash = 0xCBF29CE484222325U;
  for (const float value : values) {
    std::uint32_t bits = 0;
    std::memcpy(&bits, &value, sizeof bits);
    hash = (hash ^ bits) * 0x100000001B3U;
  }
  return hash;
}

// Calls visit(index, bytes, size) for each of the `count` stored weights of a file, under each cap.
template <class Visit>
void visit_file(const std::string& name, qk::StoredKind kind, size_t count, const Visit& visit) {
  std::ifstream stream(QK_RELEASED_FILES "/" + name, std::ios::binary);
  const std::string file{std::istreambuf_iterator<char>(stream), {}};
  std::vector<char> memory(file.size() + qk::stored_alignment);
  char* const start = memory.data() + qk::stored_alignment -
                      reinterpret_cast<std::uintptr_t>(memory.data()) % qk::stored_alignment;
  file.copy(start, file.size());
  const qk::Isa before = qk::active_isa();
  for (const qk::Isa isa : qk::all_isas) {
    if (!qk::isa_available(isa)) continue;
    ASSERT_TRUE(qk::set_max_isa(isa).ok());
    size_t index = 0;
    for (size_t at = 0; at < file.size(); ++index) {
      SCOPED_TRACE(name + ", weights " + std::to_string(index) + ", on " + qk::isa_name(isa));
      const qk::Result<qk::StoredInfo> info = qk::stored_info(start + at, file.size() - at);
      ASSERT_TRUE(info.ok()) << info.status().message();
      EXPECT_TRUE(info->kind == kind && info->version == 1);
      visit(index, start + at, file.size() - at);
      at += info->size;
    }
    EXPECT_EQ(index, count) << name;
  }
  ASSERT_TRUE(qk::set_max_isa(before).ok());
}

void check_layers(const std::string& name, qk::StoredKind kind, size_t count, size_t inputs,
                  std::uint64_t expected) {
  visit_file(name, kind, count, [&](size_t /*index*/, const char* bytes, size_t size) {
    const qk::Result<qk::PackedWeights> weights = qk::open_weights(bytes, size, {true});
    ASSERT_TRUE(weights.ok()) << weights.status().message();
    const auto stage = qk::output_stage<float>(*weights, {0.125F, 9}, {});
    const bool dense = kind == qk::StoredKind::dense;
    const qk::Size2 output = dense ? qk::Size2{4, 5} : *qk::conv_output_size(*weights, {4, 5});
    const size_t outputs = weights->output_channels();
    std::vector<std::uint8_t> x(20 * inputs);
    std::vector<float> y(output.height * output.width * outputs);
    for (size_t i = 0; i < x.size(); ++i) x[i] = static_cast<std::uint8_t>(i * i % 251);
    const qk::ConstImage from{x.data(), 1, 4, 5, inputs};
    const qk::Image to{y.data(), 1, output.height, output.width, outputs};
    const qk::Status status =
        dense ? qk::qdense({x.data(), 20, inputs}, *weights, *stage, {y.data(), 20, outputs})
        : kind == qk::StoredKind::conv ? qk::qconv(from, *weights, *stage, to)
                                       : qk::qconv_transpose(from, *weights, *stage, to);
    ASSERT_TRUE(status.ok()) << status.message();
    EXPECT_EQ(hash_of(y), expected);
  });
}

TEST(ReleasedStored, LayersOpenAndGiveTheirResults) {
  check_layers("dense.qkw", qk::StoredKind::dense, 9, 45, 0x48C287ED43E7D995U);
  check_layers("conv.qkw", qk::StoredKind::conv, 5, 16, 0x46277FF56D2DF87DU);
  check_layers("depthwise.qkw", qk::StoredKind::conv, 5, 8, 0x416BBD702C87BAE5U);
  check_layers("conv_transpose.qkw", qk::StoredKind::conv_transpose, 5, 4, 0x6FB66FA23E0B72F5U);
}

// GGUF's ten types, and then four kinds of arrays.
TEST(ReleasedStored, BlocksOpenInPlaceAndGiveTheirResults) {
  const std::uint64_t expected[] = {0x560BE92D96DF962FU, 0x63DE044D7ACD009DU, 0x90FED99183F83532U,
                                    0x3B58B6C2067CDA2CU, 0x4582AE9C34882EACU, 0x324A38C469EB132DU,
                                    0x63E4CAB22BC24DB1U, 0x51B649D61DEE9E6CU, 0xA4E6E746DFF9D6DCU,
                                    0xFE69016244A8786FU, 0x2FD738DC0470958FU, 0xB9BA00945A031D28U,
                                    0x8B3B9869204E1D43U, 0x22771EADCB27B51FU};
  visit_file(
      "blocks.qkw", qk::StoredKind::blocks, std::size(expected),
      [&](size_t index, const char* bytes, size_t size) {
        const auto weights = qk::open_block_weights(bytes, size, {true});
        ASSERT_TRUE(weights.ok()) << weights.status().message();
        EXPECT_TRUE(weights->in_place());
        const size_t depth = weights->input_channels();
        const size_t outputs = weights->output_channels();
        std::vector<float> x(3 * depth);
        std::vector<float> y(3 * outputs);
        for (size_t i = 0; i < x.size(); ++i) x[i] = static_cast<float>(i * i % 251) - 99;
        ASSERT_TRUE(qk::block_dense({x.data(), 3, depth}, *weights, {y.data(), 3, outputs}).ok());
        EXPECT_EQ(hash_of(y), expected[index]);
      });
}

}  // namespace
}  // namespace released_stored
