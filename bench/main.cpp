// qk-bench: registers the benchmarks as SECTION/FAMILY/NAME. bench/run makes tables of its output.

#include <benchmark/benchmark.h>

#include <algorithm>
#include <cstdio>
#include <exception>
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
    "  peers: onednn and xnnpack if built in; onnxruntime and litert through --python\n";

struct Options {
  int rounds = 20;
  std::vector<std::string> peers;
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
    if (flag == "--rounds") {
      if (!(argument >> options.rounds) || !argument.eof() || options.rounds < 1) {
        throw std::invalid_argument("--rounds takes a positive integer");
      }
    } else if (flag == "--peers") {
      for (std::string name; std::getline(argument, name, ',');) options.peers.push_back(name);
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
    if (name == "onnxruntime" || name == "litert") {
      peers.int8.push_back(python_peer(options.python, name));
#ifdef QK_BENCH_ONEDNN
    } else if (name == "onednn") {
      peers.int8.push_back(onednn_peer());
      peers.float32.push_back(onednn_float_peer());
#endif
#ifdef QK_BENCH_XNNPACK
    } else if (name == "xnnpack") {
      peers.int8.push_back(xnnpack_peer());
#endif
    } else {
      throw std::invalid_argument("no peer named '" + name + "' in this build");
    }
    benchmark::AddCustomContext(name + ".version", peers.int8.back().version);
  }
  return peers;
}

int run(const Options& options) {
  pin_to_core(0);
  const Peers peers = load_peers(options);
  benchmark::AddCustomContext("isa", qk_isa_name());

  bool failed = false;
  const auto add = [&](const std::string& section, const Workload& layer, auto measure) {
    const auto guarded = [&failed, layer, measure](benchmark::State& state) {
      try {
        measure(state, layer);
      } catch (const std::exception& error) {
        failed = true;
        state.SkipWithError(error.what());
      }
    };
    const std::string name = section + "/" + layer.family + "/" + layer.name;
    benchmark::RegisterBenchmark(name.c_str(), guarded)
        ->Iterations(options.rounds)
        ->UseManualTime()
        ->Unit(benchmark::kMicrosecond);
  };
  const auto beside = [&](const std::vector<Peer>& rivals) {
    return [&options, &rivals](benchmark::State& state, const Workload& layer) {
      measure_layer(state, layer, rivals, options.portable);
    };
  };

  const std::vector<Workload> layers = read_workloads(QK_BENCH_DIR "/workloads.csv");
  for (const Workload& layer : layers) add("layers", layer, beside(peers.int8));
  for (const Workload& layer : read_workloads(QK_BENCH_DIR "/odd_shapes.csv")) {
    add("odd_shapes", layer, beside(peers.float32));
  }
  for (const Workload& layer : layers) {
    if (pinnable_cores() > 1) add("threads", layer, measure_threads);
  }
  std::set<std::string> scaled_families;  // The first image layer stands for its family.
  for (const Workload& layer : layers) {
    if (layer.op != Op::dense && scaled_families.insert(layer.family).second) {
      add("scaling", layer, measure_scaling);
    }
  }
  benchmark::RunSpecifiedBenchmarks();
  return failed ? 1 : 0;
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
