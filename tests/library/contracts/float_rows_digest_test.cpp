// As digest_test.cpp, for the operators on rows of floats. Each is large enough to be split.
#include <cstdint>

#include "qk/thread_pool.hpp"
#include "support/digest.hpp"
#include "support/each_isa.hpp"
#include "support/float_rows.hpp"

namespace qk::test {
namespace {

QK_SUITE_ON_EACH_ISA(DigestOfFloatRows);

constexpr std::uint64_t digest_of_float_rows = 0xE0899EBC0CC10A7E;

class FloatRowOutputs : OutputHash {
 public:
  explicit FloatRowOutputs(const ParallelFor& parallel) : context_{parallel} {}

  std::uint64_t digest() {
    add_steps();
    add_norms();
    add_attention_steps();
    return hash();
  }

 private:
  void add_steps() {
    const Array x = bell_array(trial_, f32, {1001}, Strides::packed, 10.0F);
    const Array y(f32, x.shape());
    for (int i = 0; i < 10; ++i) sprinkle_specials(trial_, x);
    for (const FloatFunction function : float_functions)
      add("float_step", check_float_step(x, nullptr, y, {function}), y);
    add("gating",
        check_float_step(wide_, &wide_, floats_, {FloatFunction::silu, FloatCombine::multiply},
                         context_),
        floats_);
  }

  void add_norms() {
    const Array codes = trial_.array(s8, wide_.shape());
    const std::vector<float> gains = bell_floats(trial_, 1088);
    const RowOutputs rows(wide_.shape()[0], true, 64);
    const NormParams params{gains, 0.25F, 1e-6F, {}, {}, {0.03F, -5}};
    add("layer_norm", check_norm({true, &wide_, &floats_, params, &codes}, context_), floats_);
    add("rms_norm",
        check_norm({false, &wide_, &codes, params, nullptr, nullptr, nullptr, &rows.request()},
                   context_),
        codes);
    add("quantize_weights",
        check_quantize_weights(wide_, codes, rows.request().scales, {0, 32}, context_),
        rows.scales());
    add("group_norm", check_group_norm(wide_, floats_, {8}, params, context_), floats_);
  }

  void add_attention_steps() {
    add("masked_softmax", check_masked_softmax(wide_, floats_, {0.7F, true}, context_), floats_);
    const Array cosines(f32, {wide_.shape()[0], 37});
    const Array sines(f32, cosines.shape());
    add("rotary_tables",
        succeeded(lib::rotary_tables(cosines.matrix(), sines.matrix(), {}, context_)), sines);
    add("rotary_embedding",
        check_rotary(wide_, floats_, {cosines.matrix(), sines.matrix()}, context_), floats_);
  }

  Context context_;
  Trial trial_{1};
  Array wide_ = bell_array(trial_, f32, {123, 1088});
  Array floats_{f32, wide_.shape()};
};

TEST_P(DigestOfFloatRows, IsTheSameOnAnyThreads) {
  EXPECT_EQ(FloatRowOutputs({}).digest(), digest_of_float_rows);
  ThreadPool pool(3);
  EXPECT_EQ(FloatRowOutputs(pool.parallel_for()).digest(), digest_of_float_rows);
}

}  // namespace
}  // namespace qk::test
