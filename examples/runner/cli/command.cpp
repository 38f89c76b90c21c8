// load -> rewrite -> plan -> execute, and then the results.
#include "cli/command.hpp"

#include <chrono>
#include <ostream>
#include <utility>

#include "base/text.hpp"
#include "cli/inputs.hpp"
#include "cli/output_files.hpp"
#include "cli/report.hpp"
#include "load/load.hpp"
#include "qk/isa.hpp"
#include "qk/thread_pool.hpp"
#include "rewrite/rewrite.hpp"

namespace runner {
namespace {

class Stopwatch {
 public:
  // Milliseconds since the last call, or since construction.
  double lap() {
    const auto start = std::exchange(last_, std::chrono::steady_clock::now());
    return std::chrono::duration<double, std::milli>(last_ - start).count();
  }

 private:
  std::chrono::steady_clock::time_point last_ = std::chrono::steady_clock::now();
};

class Command {
 public:
  Command(const Options& options, std::ostream& out)
      : options_(options), out_(out), pool_(options.threads) {}

  void run() {
    if (!options_.isa.empty()) {
      const qk::Status status = qk::set_max_isa(*qk::parse_isa(options_.isa.c_str()));
      require(status.ok(), "--isa: ", status.message());
    }
    prepare();
    within(options_.model, [&] { time_runs(); });
    if (options_.profile) profile_steps();
    judge();
    write_files();
  }

 private:
  template <class... Parts>
  void say(const Parts&... parts) {
    out_ << printable(join(parts...)) << '\n';
  }

  void prepare() {
    Stopwatch stopwatch;
    Graph graph = load_model(options_.model);
    double load_time = stopwatch.lap();
    for (const std::string& note : bind_inputs(graph, options_)) say("note: ", note);
    for (const Input& input : graph.inputs)
      say("input: ", input.value->name, " ", input.data.type, input.data.shape);
    require(options_.expected.size() <= graph.outputs.size(), "--expect is given ",
            options_.expected.size(), " times, but the model has ", graph.outputs.size(),
            " outputs");
    stopwatch.lap();
    within(options_.model, [&] {
      for (const std::string& note : resolve(graph)) say("note: ", note);
      graph.rounding = options_.rounding;
      rewrite(graph);
      const auto kept = std::count_if(graph.order.begin(), graph.order.end(), [](const Node* node) {
        return node->rounding_note.rfind("ort", 0) == 0;
      });
      if (kept != 0) say("note: ort's rounding stays in ", kept, " of the steps; see --explain");
      for (const auto& [name, value] : graph.outputs) {
        say("output: ", name, " ", value->type, value->shape);
        output_steps_.push_back(quantization_step(*value));
      }
      const KernelOptions kernels{static_cast<std::size_t>(options_.threads), options_.compact};
      plan_ = make_plan(std::move(graph), {kernels, options_.explain});
    });
    load_time += stopwatch.lap();
    for (const std::string& line : plan_.explanation) say("  ", line);
    say("steps: ", step_counts(plan_));
    say("memory: arena ", plan_.arena_size, " bytes, workspace ", plan_.workspace.size, " bytes");
    say("isa: ", qk::isa_name(qk::active_isa()));
    say("load: ", fixed(load_time, 1), " ms");
  }

  void execute_plan(const std::function<void(Index)>& after_step = {}) {
    execute(plan_, options_.threads > 1 ? pool_.parallel_for() : qk::ParallelFor{}, after_step);
  }

  void time_runs() {
    std::vector<double> times(options_.repeat);
    Stopwatch stopwatch;
    for (double& time : times) {
      execute_plan();
      time = stopwatch.lap();
    }
    say("time: ", timing(times));
  }

  void profile_steps() {
    std::vector<double> best(plan_.steps.size(), 1e300);
    Stopwatch stopwatch;
    for (Index run = 0; run < options_.repeat; ++run) {
      execute_plan([&](Index step) { best[step] = std::min(best[step], stopwatch.lap()); });
    }
    for (const std::string& line : profile(plan_, best)) say("  ", line);
  }

  void judge() {
    for (Index i = 0; i < count(options_.expected); ++i) {
      const Tensor expected = load_tensor(options_.expected[i]);
      within(options_.expected[i], [&] {
        say("expect ", i, ": ", comparison(plan_.outputs[i], expected, output_steps_[i]));
      });
    }
    if (options_.labels.empty()) return;
    const Tensor labels = load_tensor(options_.labels);
    within(options_.labels, [&] { say("accuracy: ", accuracy(plan_.outputs[0], labels)); });
  }

  void write_files() {
    OutputFiles files;
    if (!options_.dump.empty()) {
      // File names hold nothing from the model. The report gives each index its node's name.
      execute_plan([&](Index i) {
        const std::string number =
            std::string(4 - std::min<std::size_t>(text(i).size(), 4), '0') + text(i);
        files.stage(join(options_.dump, "/", number, "_", plan_.steps[i].op, ".npy"),
                    encode_npy(plan_.steps[i].result));
      });
    }
    for (Index i = 0; !options_.out.empty() && i < count(plan_.outputs); ++i) {
      files.stage(join(options_.out, "/output_", i, ".npy"), encode_npy(plan_.outputs[i]));
    }
    if (!options_.report.empty())
      files.stage(options_.report, json_report(plan_, qk::isa_name(qk::active_isa())));
    out_.flush();
    files.commit();
  }

  const Options& options_;
  std::ostream& out_;
  qk::ThreadPool pool_;
  Plan plan_;
  std::vector<double> output_steps_;
};

}  // namespace

int run_command(const std::vector<std::string>& arguments, std::ostream& out,
                std::ostream& errors) {
  Options options;
  try {
    options = parse_options(arguments);
  } catch (const Error& error) {
    errors << "qk-run: " << printable(error.message) << "; see qk-run --help\n";
    return 2;
  }
  std::string message;
  try {
    if (options.help) {
      out << usage;
    } else {
      Command(options, out).run();
    }
    return 0;
  } catch (const Error& error) {
    message = error.message;
  } catch (const std::bad_alloc&) {
    message = options.model + ": out of memory";
  } catch (const std::exception& error) {
    message = options.model + ": " + error.what();
  }
  out.flush();
  errors << "qk-run: " << printable(message) << '\n';
  return 1;
}

}  // namespace runner
