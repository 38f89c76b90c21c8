// Any bytes as stored weights: they are refused, or give weights that run and can be stored again.
//
// Changing a shape in stored bytes seldom leaves their packed block usable. So an input that lacks
// the magic is a recipe instead: a layer to pack and store, and then some damage to do to that.
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <new>
#include <string>

#include "support/stored_run.hpp"

namespace {

using Bytes = std::vector<std::uint8_t>;
constexpr std::size_t most_bytes = 1U << 24U;

void expect(bool condition) {
  if (!condition) std::abort();
}

struct Choices {
  const std::uint8_t* next;
  const std::uint8_t* end;

  std::size_t below(std::size_t count) { return next == end ? 0 : *next++ % count; }
  qk::Size2 up_to(std::size_t most) { return {1 + below(most), 1 + below(most)}; }
};

template <class Weights>
Bytes bytes_of(const Weights& weights) {
  Bytes bytes(*qk::stored_size(weights));
  expect(qk::store_weights(weights, {bytes.data(), bytes.size()}).ok());
  return bytes;
}

// Returns whether they were used in place.
bool open_and_run(const Bytes& bytes, Choices choices) {
  // Of exactly this size, so that AddressSanitizer sees any byte beyond it.
  constexpr std::align_val_t aligned{qk::stored_alignment};
  const auto release = [=](std::uint8_t* memory) { operator delete(memory, aligned); };
  const std::unique_ptr<std::uint8_t, decltype(release)> file(
      static_cast<std::uint8_t*>(operator new(bytes.size(), aligned)), release);
  std::copy(bytes.begin(), bytes.end(), file.get());
  if (bytes.size() >= 256) qk::test::reseal(file.get());

  const qk::Result<std::size_t> size = qk::opened_size(file.get(), bytes.size());
  if (!size.ok() || *size > most_bytes) return false;
  Bytes memory(*size);
  Bytes workspace;
  const auto workspace_of = [&](std::size_t count) {
    workspace = Bytes(count);
    return qk::Memory{workspace.data(), count};
  };
  const qk::OpenOptions options{false, false, {memory.data(), memory.size()}};
  if (const auto blocks = qk::open_block_weights(file.get(), bytes.size(), options); blocks.ok()) {
    qk::test::run_opened(*blocks, workspace_of);
    expect(bytes_of(*blocks).size() <= bytes.size());
  } else if (const auto layer = qk::open_weights(file.get(), bytes.size(), options); layer.ok()) {
    expect(layer->in_place() == (*size == 0));
    const auto type = static_cast<qk::Type>(choices.below(4));
    qk::test::run_opened(*layer, type, workspace_of, static_cast<qk::Rounding>(choices.below(5)));
    bytes_of(*layer);
  }
  return *size == 0;
}

void follow_recipe(Choices choices) {
  const qk::detail::AlgorithmTable table = qk::detail::conv_algorithms();
  const std::size_t row = choices.below(table.count + 3);
  const std::size_t groups = choices.below(2) == 0 ? 1 : 1 + choices.below(40);
  const std::size_t widest = groups == 1 ? 140 : 70 / groups + 2;
  const qk::Window window{
      choices.up_to(5), choices.up_to(3), choices.up_to(2), {}, qk::PadMode::same_upper};
  const auto zero_point = static_cast<std::int32_t>(choices.below(3)) * -64;
  const qk::ConvDesc desc{groups * choices.below(widest),
                          groups * choices.below(widest),
                          window,
                          {0.01F, zero_point},
                          groups,
                          qk::ConvLayout::ohwi};
  std::vector<std::int8_t> weights(desc.output_channels * desc.input_channels / groups *
                                   window.kernel.height * window.kernel.width);
  const std::size_t spread = 1 + choices.below(256);
  for (std::size_t i = 0; i < weights.size(); ++i)
    weights[i] = static_cast<std::int8_t>(i % 97 < 2 ? 127 : i * i % 9973 % spread - spread / 2);
  const qk::Result<qk::PackedWeights> packed =
      row < table.count ? qk::detail::pack_conv_as(table.rows[row]->name, weights.data(), desc)
                        : qk::pack_conv_transpose(weights.data(), {desc});
  if (!packed.ok()) return;

  Bytes bytes = bytes_of(*packed);
  const std::size_t plain = 256 + 5 * desc.output_channels;
  expect(weights.empty() || std::memcmp(&bytes[plain], weights.data(), weights.size()) == 0);
  const Choices stage = choices;
  const std::size_t block = (plain + weights.size() + 63) / 64 * 64;
  const std::size_t starts[] = {0, block, block + packed->detail_layer()->offsets.data};
  const bool is_intact = choices.end - choices.next < 4;
  while (choices.end - choices.next >= 4) {
    const std::size_t from = choices.below(4);
    const std::size_t low = choices.below(256);
    const std::size_t distance = (low + 256 * choices.below(256)) % bytes.size();
    const std::size_t at = from < 3 ? starts[from] + distance : bytes.size() - 1 - distance;
    bytes[at % bytes.size()] = static_cast<std::uint8_t>(choices.below(256));
  }
  expect(open_and_run(bytes, stage) || !is_intact);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const bool is_recipe = size < 256 || data[0] != 0x89;
  // Stored bytes take their choices from the checksum of their body, which is not verified.
  Choices choices{data + (is_recipe ? 0 : 24), data + size};
  constexpr std::size_t sets = std::size(qk::all_isas);
  expect(qk::set_max_isa(qk::all_isas[choices.below(sets)]).ok());
  if (is_recipe) {
    follow_recipe(choices);
    return 0;
  }
  const std::string named(reinterpret_cast<const char*>(data) + 200, 16);
  if (const qk::Result<qk::Isa> isa = qk::parse_isa(named.c_str()); isa.ok())
    expect(qk::set_max_isa(*isa).ok());
  open_and_run({data, data + size}, choices);
  return 0;
}
