// Attention on tensors takes a block of one head's queries at a time through all its steps, so only
// that block's scores ever exist.
#pragma once

#include "qk/attention/call.hpp"
#include "qk/softmax/masked_kernels.hpp"

namespace qk::detail {
inline namespace QK_BUILD {

// Some queries of one head.
struct QueryBlock {
  Head head;
  Head kv_head;
  Range queries;

  // The keys that one of its rows sees.
  [[nodiscard]] QK_INLINE size_t visible(const AttentionCall& call, size_t row) const {
    return call.visible(head.entry, queries.begin + row);
  }
};

// Each task calls make_worker(scratch), and has the result attend to blocks of up to `most_rows`
// queries, head after head. `score_cycles` is the cost of 16 scores.
template <class MakeWorker>
Fault attend_by_blocks(const AttentionCall& call, size_t most_rows, size_t score_cycles,
                       size_t scratch_bytes, const Context& context,
                       const MakeWorker& make_worker) {
  if (call.y.elements == 0) return {};
  Block workspace;
  QK_TRY(workspace.acquire("workspace", capped_product(scratch_bytes, concurrency_of(context)),
                           context.workspace));
  const size_t heads = call.kv.batch * call.heads();
  const size_t blocks = divide_up(call.queries(), most_rows);
  const size_t cycles = capped_product(
      capped_product(heads * (call.queries() + 8), call.kv.keys / 16 + 2), score_cycles);
  run_ranges(context, heads * blocks, cycles, [&](Range range, size_t index) {
    const QuietFloats quiet;
    auto worker = make_worker(workspace.at(index * scratch_bytes));
    for (size_t block = range.begin; block < range.end; ++block) {
      const Head head{block / blocks / call.heads(), block / blocks % call.heads()};
      const size_t first = block % blocks * most_rows;
      worker.attend({head,
                     {head.entry, head.index / call.group()},
                     {first, lesser(first + most_rows, call.queries())}});
    }
  });
  return {};
}

// masked_softmax on a block's float scores, in place. `mask_row` is scratch for a float of each
// key.
inline void softmax_of_block(const AttentionCall& call, Isa isa, const QueryBlock& block,
                             Plane scores, Byte* mask_row) {
  const Plane mask = call.mask.type == Type::float32
                         ? plane_of(call.mask, block.head, block.queries.begin)
                         : Plane{};
  const bool has_gaps = mask.column_stride > 4;
  const size_t count = block.queries.size();
  const size_t keys = block.visible(call, count - 1);
  const size_t together =
      has_gaps ? 1 : clamped<size_t>(4 * piece_columns / (keys + 1), 1, most_swept_rows);
  const MaskedSoftmaxKernels& kernels = *masked_softmax_kernels_for(isa);
  MaskedRows some{{}, 0, keys, call.scale, mask.column_stride == 0};
  for (size_t first = 0; first < count; first += together) {
    some.count = lesser(together, count - first);
    for (size_t i = 0; i < some.count; ++i) {
      Byte* const row = scores.data + (first + i) * scores.row_stride;
      some.rows[i] = {row, mask.data + (first + i) * mask.row_stride, row,
                      block.visible(call, first + i)};
    }
    if (has_gaps) {
      copy_elements<4>({mask_row, 0, 4},
                       {mask.data + first * mask.row_stride, 0, mask.column_stride}, 1, keys);
      some.rows[0].mask = mask_row;
    }
    some.columns = some.rows[some.count - 1].visible;
    kernels.softmax(some);
  }
}

}  // namespace QK_BUILD
}  // namespace qk::detail
