// Times the dense, convolution and block layers of a CSV file, with nothing but qk, so that it also
// builds for WebAssembly. Each line of output is: family/name, algorithm, seconds, hash of y.
//
//   layer_times FILE PART_OF_NAME SECONDS_EACH
#include <algorithm>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

#include "../workload.hpp"
#include "qk/block_dense.hpp"
#include "qk/qconv.hpp"
#include "qk/qdense.hpp"

namespace {

using bench::Op;
using bench::Workload;
using Bytes = std::vector<std::uint8_t>;

void require(const qk::Status& status) {
  if (status.ok()) return;
  std::fprintf(stderr, "%s\n", status.message());
  std::exit(1);
}

template <class T>
T value_of(qk::Result<T> result) {
  require(result.status());
  return *std::move(result);
}

// Bell-shaped around `centre`, and the same with every standard library.
Bytes draw(std::size_t count, unsigned centre) {
  Bytes bytes(count);
  std::uint64_t state = count;
  for (std::uint8_t& byte : bytes) {
    state = state * 6364136223846793005U + 1442695040888963407U;
    const auto part = [&](unsigned shift) { return static_cast<unsigned>(state >> shift & 63U); };
    byte = static_cast<std::uint8_t>(centre + part(40) + part(46) + part(52) + part(58) - 126);
  }
  return bytes;
}

template <class Call>
void report(const Workload& layer, const char* algorithm, double seconds, const Bytes& y,
            const Call& call) {
  using Clock = std::chrono::steady_clock;
  const auto time = [&](std::size_t calls) {
    const Clock::time_point start = Clock::now();
    for (std::size_t i = 0; i < calls; ++i) require(call());
    return std::chrono::duration<double>(Clock::now() - start).count();
  };
  time(1);
  // Reading the clock calls out of WebAssembly, so each reading covers a millisecond or more.
  std::size_t calls = 1;
  double best = time(calls);
  while (best < 1e-3) best = time(calls *= 2);
  for (double spent = best; spent < seconds;) {
    const double taken = time(calls);
    best = std::min(best, taken);
    spent += taken;
  }
  std::uint32_t hash = 0;
  for (const std::uint8_t byte : y) hash = hash * 16777619U + byte;
  std::printf("%s/%s %s %g %08x\n", layer.family.c_str(), layer.name.c_str(), algorithm,
              best / static_cast<double>(calls), hash);
}

void time_layer(const Workload& layer, double seconds) {
  const bool dense = layer.op == Op::dense;
  const std::size_t outputs = layer.output_channels;
  const std::size_t inputs = layer.input_channels;
  const Bytes x = draw(layer.input_count(), 128);
  const Bytes codes = draw(outputs * layer.depth(), 0);
  const auto* const w = reinterpret_cast<const std::int8_t*>(codes.data());
  const std::vector<float> scales(outputs, 0.002F);
  const std::vector<std::int32_t> bias(outputs, 1000);
  qk::PackOptions hints;
  hints.typical_input = layer.input;
  hints.typical_rows = layer.batch;
  const qk::PackedWeights weights = value_of(
      dense ? qk::pack_dense(w, {outputs, inputs, {scales}}, hints)
            : qk::pack_conv(w, {outputs, inputs, layer.window, {scales}, layer.groups}, hints));
  const qk::OutputStage stage =
      value_of(qk::output_stage<std::uint8_t>(weights, {0.02F, 128}, {0.05F, 128}, bias));
  Bytes workspace(value_of(dense ? qk::dense_workspace_size(weights, layer.batch)
                                 : qk::conv_workspace_size(weights, layer.batch, layer.input)));
  const qk::Context context{{}, {workspace.data(), workspace.size()}};
  Bytes y(layer.output_count());
  const qk::Size2 in = layer.input;
  const qk::Size2 out = layer.output();
  report(layer, weights.algorithm(), seconds, y, [&] {
    if (dense) {
      return qk::qdense({x.data(), layer.batch, inputs}, weights, stage,
                        {y.data(), layer.batch, outputs}, context);
    }
    return qk::qconv({x.data(), layer.batch, in.height, in.width, inputs}, weights, stage,
                     {y.data(), layer.batch, out.height, out.width, outputs}, context);
  });
}

// These two formats have a float16 scale before each 32 codes.
void time_block_layer(const Workload& layer, double seconds) {
  const bool narrow = layer.format == "q4_0";
  if (!narrow && layer.format != "q8_0") return;
  const std::size_t record = narrow ? 18 : 34;
  Bytes file = draw(layer.output_channels * layer.input_channels / 32 * record, 128);
  for (std::size_t at = 0; at < file.size(); at += record) file[at + 1] = 0x20;
  const qk::BlockWeights weights = value_of(
      qk::pack_gguf({narrow ? qk::GgufType::q4_0 : qk::GgufType::q8_0, layer.output_channels,
                     layer.input_channels, file.data(), file.size()}));
  std::vector<float> x;
  for (const std::uint8_t byte : draw(layer.input_count(), 128))
    x.push_back(static_cast<float>(byte - 128) / 37.0F);
  Bytes workspace(value_of(qk::block_dense_workspace_size(weights, layer.batch)));
  const qk::Context context{{}, {workspace.data(), workspace.size()}};
  Bytes y(layer.output_count() * sizeof(float));
  const qk::Matrix results{reinterpret_cast<float*>(y.data()), layer.batch, layer.output_channels};
  report(layer, "blocks", seconds, y, [&] {
    return qk::block_dense({x.data(), layer.batch, layer.input_channels}, weights, results, {},
                           context);
  });
}

}  // namespace

int main(int count, char** arguments) {
  if (count != 4) {
    std::fprintf(stderr, "usage: layer_times FILE PART_OF_NAME SECONDS_EACH\n");
    return 2;
  }
  const double seconds = std::atof(arguments[3]);
  for (const Workload& layer : bench::read_workloads(arguments[1])) {
    if ((layer.family + '/' + layer.name).find(arguments[2]) == std::string::npos) continue;
    if (layer.op == Op::dense || layer.op == Op::conv) time_layer(layer, seconds);
    if (layer.op == Op::block_dense && !layer.keep_floats) time_block_layer(layer, seconds);
  }
  return 0;
}
