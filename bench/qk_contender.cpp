#include "qk_contender.hpp"

#include <memory>
#include <stdexcept>
#include <vector>

#include "arguments.hpp"
#include "block_layers.hpp"
#include "cores.hpp"
#include "float_products.hpp"
#include "float_rows.hpp"
#include "qk/qk.hpp"
#include "qk/thread_pool.hpp"

namespace bench {
namespace {

class IsaCap {
 public:
  explicit IsaCap(qk::Isa isa) { require_ok(qk::set_max_isa(isa)); }
  ~IsaCap() { static_cast<void>(qk::set_max_isa(previous_)); }

 private:
  qk::Isa previous_ = qk::active_isa();
};

struct Layer {
  qk::PackedWeights weights;
  qk::OutputStage stage;
};

// Everything that an engine would prepare before its first run.
struct Prepared {
  const Problem& p;
  Bytes y{p.output_bytes()};
  Arguments a{p, y};
  std::vector<Layer> copies{};
  std::vector<qk::BlockWeights> block_copies{};
  Turn turn{p.copies};
  Bytes workspace{};
  qk::Context context{};
  std::function<void()> float_product{};

  Prepared(const Problem& problem, const qk::ParallelFor& parallel) : p(problem) {
    while (p.is_layer() && copies.size() < p.copies) {
      Layer& layer = copies.emplace_back();
      layer.weights = value_of(pack());
      layer.stage = value_of(
          qk::output_stage(a.y_tensor.data.type, layer.weights, p.x_q, p.y_q, p.bias, {}, a.stage));
    }
    while (p.op == Op::block_dense && block_copies.size() < p.copies)
      block_copies.push_back(pack_block_weights(p));
    workspace = Bytes(value_of(workspace_size(parallel.concurrency)));
    context = {parallel, {workspace.data(), workspace.size()}};
    if (p.is_float_product()) float_product = float_product_call(p, y, context);
  }

  [[nodiscard]] qk::Result<qk::PackedWeights> pack() const {
    const auto* weights = p.weights.data<std::int8_t>();
    qk::PackOptions hints;
    if (p.op == Op::dense) {
      hints.typical_rows = p.batch;
      return qk::pack_dense(weights, a.dense, hints);
    }
    hints.typical_input = p.input;
    if (p.op == Op::conv) return qk::pack_conv(weights, a.conv, hints);
    return qk::pack_conv_transpose(weights, {a.conv}, hints);
  }

  [[nodiscard]] qk::Result<std::size_t> workspace_size(std::size_t threads) const {
    if (p.op == Op::dense) return qk::dense_workspace_size(copies[0].weights, p.batch, threads);
    if (p.is_layer()) return qk::conv_workspace_size(copies[0].weights, p.batch, p.input, threads);
    if (p.op == Op::block_dense)
      return qk::block_dense_workspace_size(block_copies[0], p.batch, threads);
    if (p.is_float_product()) return float_product_workspace(p, threads);
    if (p.op != Op::matmul) return std::size_t{0};
    return qk::matmul_workspace_size(a.x_tensor.shape, a.operand.shape, threads);
  }

  qk::Status run_layer() const {
    const auto& [weights, stage] = copies[turn.next()];
    if (p.op == Op::dense) {
      return qk::qdense(a.x_matrix, weights, stage, a.y_matrix, context, a.dense_extras);
    }
    if (p.op == Op::conv) {
      return qk::qconv(a.x_image, weights, stage, a.y_image, context, a.conv_extras);
    }
    return qk::qconv_transpose(a.x_image, weights, stage, a.y_image, context, a.conv_extras);
  }

  qk::Status run_operator() const {
    switch (p.op) {
      case Op::dense:
      case Op::conv:
      case Op::conv_transpose:
        return run_layer();
      case Op::block_dense:
        return qk::block_dense(a.x_matrix, block_copies[turn.next()], a.y_matrix,
                               {nullptr, {}, {}, p.keep_floats}, context);
      case Op::matmul:
        return qk::qmatmul(a.x_tensor, a.operand, a.y_tensor, a.matmul, context);
      case Op::add:
        return qk::qadd(a.x_tensor, a.operand, a.y_tensor, a.binary, context);
      case Op::mul:
        return qk::qmul(a.x_tensor, a.operand, a.y_tensor, a.binary, context);
      case Op::requantize:
        return qk::requantize(a.x_tensor, a.y_tensor, {{p.channel_scales}, p.y_q}, context);
      case Op::quantize:
        return qk::quantize(a.x_tensor, a.y_tensor, a.convert, context);
      case Op::dequantize:
        return qk::dequantize(a.x_tensor, a.y_tensor, a.convert, context);
      case Op::quantize_rows:
        return qk::quantize_dynamic_rows(a.x_matrix, a.y_matrix, a.row_scales, a.row_zero_points,
                                         context);
      case Op::softmax:
        return qk::qsoftmax(a.x_tensor, a.y_tensor, a.softmax, context);
      case Op::global_average_pool:
        return qk::global_average_pool(a.x_image, a.y_image, {p.x_q, p.y_q}, context);
      case Op::average_pool:
        return qk::average_pool(a.x_image, a.y_image, a.pool, context);
      case Op::max_pool:
        return qk::max_pool(a.x_image, a.y_image, a.pool, context);
      case Op::floats:
      case Op::float_matmul:
      case Op::float_conv:
      case Op::attention:
      case Op::read:
        break;
    }
    throw std::logic_error("qk has no such operator");
  }

  // A step that is apart works in place, which is its fastest form.
  void run() {
    if (float_product) return float_product();
    if (p.op == Op::floats) return run_float_rows(p, y, &context);
    require_ok(run_operator());
    if (!p.apart) return;
    if (p.has_float_step()) return run_float_step(p, a.y_tensor, a.y_tensor, &context);
    require_ok(p.step == Step::residual
                   ? qk::qadd(a.y_tensor, a.operand, a.y_tensor, a.binary, context)
                   : qk::qlookup(a.y_tensor, a.table, a.y_tensor, context));
  }
};

}  // namespace

Contender qk_contender(const Problem& problem, const qk::ParallelFor& parallel) {
  const auto prepared = std::make_shared<Prepared>(problem, parallel);
  Contender contender;
  contender.setup = problem.is_layer() ? prepared->copies[0].weights.algorithm() : "";
  contender.time = timer_of([prepared] { prepared->run(); });
  contender.output = [prepared] { return prepared->y; };
  contender.workspace_bytes = prepared->workspace.size();
  return contender;
}

Contender qk_on_two_threads(const Problem& problem) {
  // The pool's thread stays on the core where it was started.
  pin_to_core(1);
  const auto pool = std::make_shared<qk::ThreadPool>(2);
  pin_to_core(0);
  Contender contender = qk_contender(problem, pool->parallel_for());
  contender.time = [pool, timer = contender.time](std::size_t calls) { return timer(calls); };
  return contender;
}

Contender qk_on_portable_path(const Problem& problem) {
  const IsaCap packing_cap(qk::Isa::portable);
  Contender contender = qk_contender(problem);
  contender.time = [timer = contender.time](std::size_t calls) {
    const IsaCap cap(qk::Isa::portable);
    return timer(calls);
  };
  return contender;
}

const char* qk_isa_name() { return qk::isa_name(qk::active_isa()); }

}  // namespace bench
