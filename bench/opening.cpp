// qk-bench-opening LAYERS SCRATCH_FILE: the milliseconds that a network's convolutions take to
// pack, and to open from a file in the page cache, as JSON. LAYERS is a folder of
// report/real_layers.py.
#include <algorithm>
#include <chrono>
#include <cstring>
#include <fstream>
#include <iostream>
#include <iterator>
#include <sstream>
#include <vector>

#include "common/error.hpp"
#include "common/mapped_file.hpp"
#include "qk/qconv.hpp"
#include "qk/stored.hpp"

namespace {

using common::checked, common::require;
using Network = std::vector<qk::PackedWeights>;

struct Convolution {
  qk::ConvDesc desc;
  qk::Size2 input;
  std::vector<std::int8_t> weights;
  std::vector<float> scales;
};

Convolution read_convolution(const std::string& folder, std::string row) {
  std::replace(row.begin(), row.end(), ',', ' ');
  std::istringstream cells(row);
  Convolution layer;
  qk::ConvDesc& desc = layer.desc;
  std::string unused, name;
  std::size_t kernel = 0, stride = 0;
  cells >> unused >> name >> unused >> unused >> layer.input.height >> layer.input.width >>
      desc.input_channels >> desc.output_channels >> kernel >> stride >> desc.groups;
  require(!cells.fail() && desc.groups != 0, "cannot read the row '", row, "'");
  const std::size_t pad = kernel / 2;
  desc.window = {{kernel, kernel}, {stride, stride}, {1, 1}, {pad, pad, pad, pad}};
  desc.layout = qk::ConvLayout::ohwi;

  // The file ends with the weights, the bias and the scales.
  std::ifstream stream(folder + "/" + name, std::ios::binary);
  const std::string bytes{std::istreambuf_iterator<char>(stream), {}};
  const std::size_t outputs = desc.output_channels;
  const std::size_t count = outputs * desc.input_channels / desc.groups * kernel * kernel;
  require(bytes.size() >= count + 8 * outputs, name, " is cut short");
  const char* const end = bytes.data() + bytes.size();
  layer.weights.assign(end - 8 * outputs - count, end - 8 * outputs);
  layer.scales.resize(outputs);
  std::memcpy(layer.scales.data(), end - 4 * outputs, 4 * outputs);
  return layer;
}

Network pack(const std::vector<Convolution>& layers) {
  Network network;
  for (const Convolution& layer : layers) {
    qk::ConvDesc desc = layer.desc;
    desc.quantization = {layer.scales};
    network.push_back(checked(qk::pack_conv(layer.weights.data(), desc, {{}, false, layer.input})));
  }
  return network;
}

std::size_t store(const Network& network, const std::string& path) {
  std::ofstream file(path, std::ios::binary);
  for (const qk::PackedWeights& weights : network) {
    std::string bytes(checked(qk::stored_size(weights)), '\0');
    common::check(qk::store_weights(weights, {bytes.data(), bytes.size()}));
    file << bytes;
  }
  require(file.flush().good(), "cannot write ", path);
  return static_cast<std::size_t>(file.tellp());
}

// A new mapping each time, so that its page faults count.
std::pair<common::MappedFile, Network> open(const std::string& path, bool verify, bool in_place) {
  const common::MappedFile file(path);
  Network network;
  for (std::size_t at = 0; at < file.size();) {
    network.push_back(checked(qk::open_weights(file.data() + at, file.size() - at, {verify})));
    require(network.back().in_place() == in_place, "a layer did not open as it should");
    at += checked(qk::stored_info(file.data() + at, file.size() - at)).size;
  }
  return {file, std::move(network)};
}

// Freeing the result does not count.
template <class Function>
double best_milliseconds(const Function& function) {
  double best = 1e300;
  for (int round = 0; round < 7; ++round) {
    const auto start = std::chrono::steady_clock::now();
    const auto result = function();
    const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;
    best = std::min(best, time.count());
  }
  return best;
}

void measure(const std::string& folder, const std::string& path) {
  std::ifstream table(folder + "/layers.csv");
  std::string row;
  require(std::getline(table, row).good(), "cannot read ", folder, "/layers.csv");
  std::vector<Convolution> layers;
  while (std::getline(table, row)) layers.push_back(read_convolution(folder, row));

  std::cout << "{\"pack_ms\": " << best_milliseconds([&] { return pack(layers); })
            << ", \"stored_bytes\": " << store(pack(layers), path)
            << ", \"open_ms\": " << best_milliseconds([&] { return open(path, false, true); })
            << ", \"verified_ms\": " << best_milliseconds([&] { return open(path, true, true); });
  if (const qk::Isa own = qk::active_isa(); own != qk::Isa::portable) {
    common::check(qk::set_max_isa(qk::Isa::portable));
    store(pack(layers), path);
    common::check(qk::set_max_isa(own));
    std::cout << ", \"converted_ms\": "
              << best_milliseconds([&] { return open(path, false, false); });
  }
  std::cout << "}\n";
}

}  // namespace

int main(int argc, char** argv) try {
  require(argc == 3, "usage: qk-bench-opening LAYERS SCRATCH_FILE");
  measure(argv[1], argv[2]);
  return 0;
} catch (const std::exception& error) {
  std::cerr << "qk-bench-opening: " << error.what() << '\n';
  return 1;
}
