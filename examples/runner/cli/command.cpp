// load -> rewrite -> plan -> execute, and then the results.
#include "cli/command.hpp"

#include <cerrno>
#include <chrono>
#include <cstring>
#include <ostream>
#include <set>
#include <utility>

#include "base/text.hpp"
#include "cli/inputs.hpp"
#include "cli/report.hpp"
#include "common/weight_cache.hpp"
#include "qk/isa.hpp"
#include "qk/thread_pool.hpp"
#include "rewrite/rewrite.hpp"

namespace runner {
namespace {

void check_written(const std::ostream& out) {
  if (!out) fail("cannot write to standard output: ", std::strerror(errno));
}

class Command {
 public:
  Command(const Options& options, std::ostream& out, std::ostream& errors)
      : options_(options), out_(out), log_{{}, &errors, {}} {}

  void run() {
    if (!options_.isa.empty()) {
      const qk::Status status = qk::set_max_isa(*qk::parse_isa(options_.isa.c_str()));
      require(status.ok(), "--isa: ", status.message());
    }
    try {
      pool_.emplace(options_.threads);
    } catch (const std::exception& error) {
      fail("--threads ", options_.threads, ": the system cannot start so many: ", error.what());
    }
    if (!options_.dump.empty())
      common::check_folder(options_.dump);  // Its names come only with the plan.
    prepare();
    time_runs();
    if (options_.profile) profile_steps();
    judge();
    write_files();
  }

 private:
  template <class... Parts>
  void say(const Parts&... parts) {
    check_written(out_ << printable(join(parts...)) << '\n');
  }

  // Milliseconds since the last call.
  double lap() {
    const auto start = std::exchange(last_lap_, std::chrono::steady_clock::now());
    return std::chrono::duration<double, std::milli>(last_lap_ - start).count();
  }

  Shapes infer_shapes(Graph& graph) {
    const Binding binding = bind_inputs(graph, options_, log_);
    for (const std::string& note : binding.notes) say("note: ", note);
    for (const Input& input : graph.inputs)
      say("input: ", input.value->name, " ", input.data.type, input.data.shape);
    try {
      Shapes shapes = resolve_shapes(graph);
      for (const std::string& note : shapes.notes) say("note: ", note);
      return shapes;
    } catch (const Error& error) {
      const auto has = [&](const char* word) {
        return error.message.find(word) != std::string::npos;
      };
      fail(options_.model, ": ", error.message, has("[") || has("dimension") ? binding.advice : "");
    }
  }

  void read_references(const std::vector<Output>& outputs) {
    require(options_.expected.size() <= outputs.size(), "--expect is given ",
            options_.expected.size(), " times, but the model has ", outputs.size(), " outputs");
    const auto read = [&](const std::string& path, Index output, const auto& checked) {
      const Tensor tensor = open_tensor(path, log_);
      return within(path, [&] { return checked(outputs[output].value->shape, tensor); });
    };
    for (const std::string& path : options_.expected)
      expected_.push_back(read(path, count(expected_), checked_expectation));
    if (!options_.labels.empty()) labels_ = read(options_.labels, 0, checked_labels);
  }

  // Each check comes as soon as its facts are known. Only planning gives the inputs their data.
  void prepare() {
    lap();
    Graph graph = load_model(options_.model, log_);
    const Shapes shapes = infer_shapes(graph);
    double load_time = lap();
    read_references(graph.outputs);
    for (Index i = 0; !options_.out.empty() && i < count(graph.outputs); ++i)
      files_.reserve(output_path(i));
    if (!options_.report.empty()) files_.reserve(options_.report);

    lap();
    if (!options_.cache.empty()) cache_.emplace(options_.cache, files_);
    graph.rounding = options_.rounding;
    graph.dynamic_rows = options_.dynamic_rows;
    graph.int8_activations = options_.int8_activations;
    within(options_.model, shapes.make_constants);
    within(options_.model, [&] { rewrite(graph); });
    Index kept = 0, whole = 0;
    for (const Node* node : graph.order) {
      if (node->rounding_note.rfind("ort", 0) == 0) ++kept;
      if (graph.dynamic_rows && node->is("DynamicQuantizeLinear")) ++whole;
    }
    if (kept != 0) say("note: ort's rounding stays in ", kept, " of the steps; see --explain");
    if (whole != 0) say("note: one scale for the whole batch stays in ", whole, " of the steps");
    for (const auto& [name, value] : graph.outputs) {
      say("output: ", name, " ", value->type, value->shape);
      output_steps_.push_back(quantization_step(*value));
    }
    const KernelOptions kernels{static_cast<std::size_t>(options_.threads), options_.compact,
                                cache_ ? &*cache_ : nullptr};
    within(options_.model, [&] {
      plan_ = make_plan(std::move(graph), {kernels, options_.explain});
    });
    load_time += lap();
    if (const std::string note = cache_ ? cache_->conclude() : ""; !note.empty())
      say("note: ", note);

    for (Index i = 0; !options_.dump.empty() && i < count(plan_.steps); ++i)
      files_.reserve(dump_path(i));
    std::set<std::string> told;  // The two may be one folder.
    for (const std::string& folder : {options_.out, options_.dump}) {
      const std::string stale = files_.stale_results(folder);
      if (!stale.empty() && told.insert(std::filesystem::canonical(folder).string()).second)
        say("note: ", folder, " keeps results of an earlier run: ", stale);
    }
    describe_plan(load_time);
  }

  void describe_plan(double load_time) {
    for (const std::string& line : plan_.explanation) say("  ", line);
    for (const std::string& line : reason_counts(plan_)) say(line);
    if (plan_.float_multiplies > plan_.multiplies / 2) {
      say("note: ", fixed(100 * plan_.float_multiplies / plan_.multiplies, 0),
          "% of the multiplies run in float, which is slow; see --explain");
    }
    say("steps: ", step_counts(plan_));
    say("memory: arena ", plan_.arena_size, " bytes, workspace ", plan_.workspace.size, " bytes");
    say("isa: ", qk::isa_name(qk::active_isa()));
    say("load: ", fixed(load_time, 1), " ms");
  }

  void execute_plan(const std::function<void(Index)>& after_step = {}) {
    execute(plan_, options_.threads > 1 ? pool_->parallel_for() : qk::ParallelFor{}, after_step);
  }

  void time_runs() {
    std::vector<double> times(options_.repeat);
    lap();
    for (double& time : times) {
      within(options_.model, [&] { execute_plan(); });
      time = lap();
    }
    say("time: ", timing(times));
  }

  void profile_steps() {
    std::vector<double> best(plan_.steps.size(), 1e300);
    lap();
    for (Index run = 0; run < options_.repeat; ++run) {
      execute_plan([&](Index step) { best[step] = std::min(best[step], lap()); });
    }
    for (const std::string& line : profile(plan_, best)) say(line);
  }

  void judge() {
    for (Index i = 0; i < count(expected_); ++i)
      say("expect ", i, ": ", comparison(plan_.outputs[i], expected_[i], output_steps_[i]));
    if (labels_) say("accuracy: ", accuracy(plan_.outputs[0], labels_));
  }

  [[nodiscard]] std::string output_path(Index i) const {
    return join(options_.out, "/output_", i, ".npy");
  }

  // File names hold nothing from the model. The report gives each index its node's name.
  [[nodiscard]] std::string dump_path(Index i) const {
    const std::string padding(4 - std::min<std::size_t>(text(i).size(), 4), '0');
    return join(options_.dump, "/", padding, i, "_", plan_.steps[i].op, ".npy");
  }

  void write_files() {
    if (!options_.dump.empty())
      execute_plan([&](Index i) { files_.stage(dump_path(i), encode_npy(plan_.steps[i].result)); });
    for (Index i = 0; !options_.out.empty() && i < count(plan_.outputs); ++i)
      files_.stage(output_path(i), encode_npy(plan_.outputs[i]));
    if (!options_.report.empty())
      files_.stage(options_.report, json_report(plan_, qk::isa_name(qk::active_isa())));
    if (cache_) cache_->stage();
    check_written(out_.flush());
    files_.commit();
  }

  const Options& options_;
  std::ostream& out_;
  std::optional<qk::ThreadPool> pool_;
  LoadLog log_;
  common::OutputFiles files_{log_.files};
  std::optional<common::WeightCache> cache_;  // The plan's weights may lie in it.
  std::vector<Tensor> expected_;
  Tensor labels_;
  Plan plan_;
  std::chrono::steady_clock::time_point last_lap_;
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
      check_written(out << usage << std::flush);
    } else {
      Command(options, out, errors).run();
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
