// qk-bench: registers the benchmarks as SECTION/FAMILY/NAME. bench/run makes tables of its output.

#include <benchmark/benchmark.h>

#include <algorithm>
#include <cstdio>
#include <exception>
#include <functional>
#include <set>
#include <sstream>
#include <stdexcept>
#include <string>

#include "cores.hpp"
#include "measure.hpp"
#include "peers/peers.hpp"
#include "qk_contender.hpp"

namespace bench {
namespace {

constexpr const char* usage =
    "qk-bench [--rounds=N] [--peers=NAME,...] [--python=PROGRAM] [--portable] [--print-isa]\n"
    "         [--passes=N] [--real-layers=FOLDER,...]\n"
    "  peers: onednn and xnnpack if built in; onnxruntime, litert, openvino and ggml\n"
    "         through --python\n";

struct Options {
  int rounds = 20;
  int passes = 1;
  std::vector<std::string> peers;
  std::vector<std::string> real_layers;
  std::string python = "python3";
  bool portable = false;
  bool print_isa = false;
};

Options parse_options(int argc, char** argv) {
  Options options;
  for (int i = 1; i < argc; ++i) {
    std::istringstream argument(argv[i]);
    std::string flag;
    std::getline(argument, flag, '=');
    if (flag == "--rounds" || flag == "--passes") {
      int& count = flag == "--rounds" ? options.rounds : options.passes;
      if (!(argument >> count) || !argument.eof() || count < 1) {
        throw std::invalid_argument(flag + " takes a positive integer");
      }
    } else if (flag == "--peers" || flag == "--real-layers") {
      std::vector<std::string>& list = flag == "--peers" ? options.peers : options.real_layers;
      for (std::string name; std::getline(argument, name, ',');) list.push_back(name);
    } else if (flag == "--python") {
      std::getline(argument, options.python);
    } else if (flag == "--portable") {
      options.portable = true;
    } else if (flag == "--print-isa") {
      options.print_isa = true;
    } else {
      throw std::invalid_argument("unknown option " + flag);
    }
  }
  return options;
}

struct Peers {
  std::vector<Peer> int8, float32;
};

Peers load_peers(const Options& options) {
  Peers peers;
  for (const std::string& name : options.peers) {
    if (name == "onnxruntime" || name == "litert" || name == "openvino" || name == "ggml") {
      peers.int8.push_back(python_peer(options.python, name));
#ifdef QK_BENCH_ONEDNN
    } else if (name == "onednn") {
      peers.int8.push_back(onednn_peer());
      peers.float32.push_back(onednn_float_peer());
#endif
#ifdef QK_BENCH_XNNPACK
    } else if (name == "xnnpack") {
      peers.int8.push_back(xnnpack_peer(qk_isa_name() == std::string("avx2")));
#endif
    } else {
      throw std::invalid_argument("no peer named '" + name + "' in this build");
    }
    benchmark::AddCustomContext(name + ".version", peers.int8.back().version);
  }
  return peers;
}

using Measure = std::function<void(benchmark::State&, const Workload&)>;

// Registers benchmarks that report their failures, and let the others go on.
struct Registry {
  bool failed = false;

  void add(const std::string& section, const std::vector<Workload>& layers, int rounds,
           const Measure& measure) {
    for (const Workload& layer : layers) {
      const auto guarded = [this, layer, measure](benchmark::State& state) {
        try {
          measure(state, layer);
        } catch (const std::exception& error) {
          failed = true;
          state.SkipWithError(error.what());
        }
      };
      const std::string name = section + "/" + layer.family + "/" + layer.name;
      benchmark::RegisterBenchmark(name.c_str(), guarded)
          ->Iterations(rounds)
          ->UseManualTime()
          ->Unit(benchmark::kMicrosecond);
    }
  }
};

std::vector<Workload> first_image_layer_of_each_family(const std::vector<Workload>& layers) {
  std::set<std::string> families;
  std::vector<Workload> first;
  for (const Workload& layer : layers) {
    if (layer.op != Op::dense && families.insert(layer.family).second) first.push_back(layer);
  }
  return first;
}

int run(const Options& options) {
  pin_to_core(0);
  const Peers peers = load_peers(options);
  benchmark::AddCustomContext("isa", qk_isa_name());

  const auto beside = [](const std::vector<Peer>& rivals, bool with_portable) {
    return [&rivals, with_portable](benchmark::State& state, const Workload& layer) {
      measure_layer(state, layer, rivals, with_portable);
    };
  };
  const auto listed_in = [](const std::string& file) {
    return read_workloads(QK_BENCH_DIR "/" + file);
  };
  Registry registry;
  const int rounds = options.rounds;
  const std::vector<Workload> layers = listed_in("workloads.csv");
  // A row's passes lie far apart, so that a slow spell of the machine spoils only one.
  for (int pass = 0; pass < options.passes; ++pass) {
    registry.add("layers", layers, rounds, beside(peers.int8, options.portable));
    registry.add("odd_shapes", listed_in("odd_shapes.csv"), rounds,
                 beside(peers.float32, options.portable));
    registry.add("cliffs", listed_in("cliffs.csv"), rounds, beside(peers.int8, false));
    registry.add("transformers", listed_in("transformers.csv"), rounds, beside(peers.int8, false));
    registry.add("blocks", listed_in("blocks.csv"), rounds, beside(peers.int8, false));
    if (pinnable_cores() > 1) registry.add("threads", layers, rounds, measure_threads);
    registry.add("workers", listed_in("workers.csv"), rounds, measure_workers);
    registry.add("scaling", first_image_layer_of_each_family(layers), rounds, measure_scaling);
  }
  // These are run for their outputs, which one round gives.
  for (const std::string& folder : options.real_layers) {
    registry.add("real_layers", read_workloads(folder + "/layers.csv"), 1,
                 [&peers, folder](benchmark::State& state, const Workload& layer) {
                   measure_real_layer(state, layer, folder + "/" + layer.name, peers.int8);
                 });
  }
  benchmark::RunSpecifiedBenchmarks();
  return registry.failed ? 1 : 0;
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv, [] {
    std::printf("%s\n", bench::usage);
    std::printf("Google Benchmark's options work too, such as --benchmark_filter=REGEX.\n");
  });
  try {
    const bench::Options options = bench::parse_options(argc, argv);
    if (!options.print_isa) return bench::run(options);
    std::puts(bench::qk_isa_name());
    return 0;
  } catch (const std::invalid_argument& error) {
    std::fprintf(stderr, "qk-bench: %s\n%s", error.what(), bench::usage);
    return 2;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "qk-bench: %s\n", error.what());
    return 1;
  }
}
