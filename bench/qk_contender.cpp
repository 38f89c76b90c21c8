#include "qk_contender.hpp"

#include <memory>
#include <stdexcept>
#include <utility>

#include "cores.hpp"
#include "qk/pool.hpp"
#include "qk/qadd.hpp"
#include "qk/qconv.hpp"
#include "qk/qdense.hpp"
#include "qk/qmul.hpp"
#include "qk/quantize.hpp"
#include "qk/requantize.hpp"
#include "qk/thread_pool.hpp"
#include "views.hpp"

namespace bench {
namespace {

void check(const qk::Status& status) {
  if (!status.ok()) throw std::runtime_error(std::string("qk: ") + status.message());
}

template <class T>
T value_of(qk::Result<T> result) {
  check(result.status());
  return *std::move(result);
}

class IsaCap {
 public:
  explicit IsaCap(qk::Isa isa) { check(qk::set_max_isa(isa)); }
  ~IsaCap() { static_cast<void>(qk::set_max_isa(previous_)); }

 private:
  qk::Isa previous_ = qk::active_isa();
};

// Everything that an engine would prepare before its first run.
struct Prepared {
  const Problem& p;
  Bytes y{p.output_count()};
  Views views{p, y};
  qk::PackedWeights weights{};
  qk::OutputStage stage{};
  Bytes workspace{};
  std::unique_ptr<qk::ThreadPool> pool{};
  qk::Context context{};

  explicit Prepared(const Problem& problem) : p(problem) {}

  void start_second_thread() {
    // The pool's thread stays on the core where it was started.
    pin_to_core(1);
    pool = std::make_unique<qk::ThreadPool>(2);
    pin_to_core(0);
    context.parallel = pool->parallel_for();
  }

  void pack() {
    const auto* w = p.weights.data<std::int8_t>();
    const qk::ChannelQuantization scales{p.channel_scales};
    const std::size_t threads = context.parallel.concurrency;
    qk::PackOptions options;
    if (p.op == Op::dense) {
      options.typical_rows = p.batch;
      weights = value_of(qk::pack_dense(w, {p.output_channels, p.input_channels, scales}, options));
      workspace = Bytes(value_of(qk::dense_workspace_size(weights, p.batch, threads)));
    } else {
      options.typical_input = p.input;
      weights = value_of(qk::pack_conv(
          w,
          {p.output_channels, p.input_channels, p.window, scales, p.groups, qk::ConvLayout::ohwi},
          options));
      workspace = Bytes(value_of(qk::conv_workspace_size(weights, p.batch, p.input, threads)));
    }
    stage = value_of(qk::output_stage<std::uint8_t>(weights, p.x_q, p.y_q, p.bias));
    context.workspace = {workspace.data(), workspace.size()};
  }

  qk::Status run() const {
    const Views& v = views;
    switch (p.op) {
      case Op::dense:
        return qk::qdense(v.x_matrix, weights, stage, v.y_matrix, context);
      case Op::conv:
        return qk::qconv(v.x_image, weights, stage, v.y_image, context);
      case Op::add:
        return qk::qadd(v.x_tensor, v.operand, v.y_tensor, {p.x_q, p.operand_q, p.y_q}, context);
      case Op::mul:
        return qk::qmul(v.x_tensor, v.operand, v.y_tensor, {p.x_q, p.operand_q, p.y_q}, context);
      case Op::requantize:
        return qk::requantize(v.x_tensor, v.y_tensor, {{p.channel_scales}, p.y_q}, context);
      case Op::quantize:
        return qk::quantize(v.x_tensor, v.y_tensor, {p.y_q}, context);
      case Op::global_average_pool:
        return qk::global_average_pool(v.x_image, v.y_image, {p.x_q, p.y_q}, context);
      case Op::max_pool:
        return qk::max_pool(v.x_image, v.y_image, {p.window, p.x_q, p.y_q}, context);
    }
    throw std::logic_error("unknown op");
  }
};

}  // namespace

Contender qk_contender(const Problem& problem, QkMode mode) {
  const qk::Isa isa = mode == QkMode::portable ? qk::Isa::portable : qk::active_isa();
  const IsaCap packing_cap(isa);
  const auto layer = std::make_shared<Prepared>(problem);
  if (mode == QkMode::two_threads) layer->start_second_thread();
  if (problem.has_weights()) layer->pack();

  Contender contender;
  contender.setup = problem.has_weights() ? layer->weights.algorithm() : "";
  contender.time = [isa, timer = timer_of([layer] { check(layer->run()); })](std::size_t calls) {
    const IsaCap cap(isa);
    return timer(calls);
  };
  contender.output = [layer] { return layer->y; };
  contender.workspace_bytes = layer->workspace.size();
  return contender;
}

const char* qk_isa_name() { return qk::isa_name(qk::active_isa()); }

}  // namespace bench
