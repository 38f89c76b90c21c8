#include "qk/reference/move.hpp"

#include "qk/thread_pool.hpp"
#include "support/digest.hpp"
#include "support/each_isa.hpp"
#include "support/lib_float_rows.hpp"
#include "support/refusal.hpp"
#include "support/trial.hpp"

namespace qk::test {
namespace {

QK_SUITE_ON_EACH_ISA(Move);

using SourceLists = std::vector<std::vector<std::int32_t>>;

testing::AssertionResult check_copy(const Array& x, const Array& y, const Context& context = {}) {
  return agree(
      y, [&](const Array& to) { return lib::copy(x.tensor(), to.tensor(), context); },
      [&](const Array& to) { detail::reference::copy(x.tensor(), to.tensor()); });
}

testing::AssertionResult check_remap(const Array& x, const Array& y, const SourceLists& lists,
                                     const void* fill, const Context& context = {}) {
  RemapParams params{{}, fill};
  for (std::size_t axis = 0; axis < lists.size(); ++axis)
    params.sources[axis] = lists[axis].empty() ? nullptr : lists[axis].data();
  return agree(
      y, [&](const Array& to) { return lib::remap(x.tensor(), to.tensor(), params, context); },
      [&](const Array& to) { detail::reference::remap(x.tensor(), to.tensor(), params); });
}

// Stretches that count up, repeat or fill, mostly long ones or mostly short ones.
std::vector<std::int32_t> random_sources(Trial& trial, std::size_t count, std::size_t length) {
  const std::size_t stretch = trial.pick<std::size_t>({1, 2, 40});
  const int last = static_cast<int>(length) - 1;
  std::vector<std::int32_t> sources(count);
  for (std::size_t i = 0; i < count; ++i) {
    const bool goes_on = i != 0 && sources[i - 1] < last && !trial.one_in(stretch);
    sources[i] = goes_on ? sources[i - 1] + (trial.one_in(9) ? 0 : 1) : trial.integer(-1, last);
  }
  return sources;
}

TEST_P(Move, CopiesAnyStridesAndBroadcasts) {
  run_trials(200, [](Trial& trial) {
    const Type type = trial.pick({u8, f32});
    Shape shape = trial.shape(trial.size(0, max_rank));
    const Array y = trial.array(type, shape, Strides::any);
    for (std::size_t& length : shape) length = trial.one_in(5) ? 1 : length;
    ASSERT_TRUE(check_copy(trial.array(type, shape, Strides::any), y));
  });
}

TEST_P(Move, TransposesAroundEveryKernelsLimits) {
  Trial trial(1);
  const Shape sizes{2, 3, 7, 8, 16, 17, 31, 32, 58, 64, 131};
  for (const Type type : {s8, s32}) {
    for (const std::size_t rows : sizes) {
      for (const std::size_t columns : sizes) {
        const Array y(type, {rows, columns}, {1, rows});
        ASSERT_TRUE(check_copy(trial.array(type, {rows, columns}), y)) << rows << " " << columns;
      }
    }
  }
}

QK_SUITE_ON_EACH_ISA(DigestOfMoves);

TEST_P(DigestOfMoves, IsThatOfTheReference) {
  Trial trial(1);
  OutputHash outputs;
  for (const Type type : {u8, s32}) {
    const Array x = trial.array(type, {37, 70});
    const Array turned(type, x.shape(), {1, 37});
    outputs.add("copy", check_copy(x, turned), turned);
    const Array picked(type, {41, 70});
    const std::int32_t fill = 0x07070707;
    outputs.add("remap", check_remap(x, picked, {random_sources(trial, 41, 37), {}}, &fill),
                picked);
  }
  EXPECT_EQ(outputs.hash(), 0x300653EF0104B996U);
}

TEST(MoveByLists, WorkedPaddingAndFlip) {
  const Array y(f32, {2, 4});
  const float fill = 9;
  ASSERT_TRUE(check_remap(array_of(f32, {2, 2}, {1, 2, 3, 4}), y, {{1, 0}, {-1, 0, 1, 1}}, &fill));
  EXPECT_EQ(y.values(), (Values{9, 3, 4, 4, 9, 1, 2, 2}));
  ASSERT_TRUE(check_remap(Array(f32, {2, 0}), y, {{}, {-1, -1, -1, -1}}, nullptr));
  EXPECT_EQ(y.values(), Values(8));
}

TEST(MoveByLists, RandomListsAndStrides) {
  run_trials(400, [](Trial& trial) {
    const Type type = trial.pick({u8, s32});
    const Strides strides = trial.pick({Strides::packed, Strides::packed, Strides::any});
    Shape shape = trial.shape(trial.size(0, max_rank));
    const Array x = trial.array(type, shape, strides);
    SourceLists lists(shape.size());
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      if (trial.one_in(2)) continue;
      const std::size_t most = shape.size() <= 2 && axis + 1 == shape.size() ? 600 : 4;
      lists[axis] = random_sources(trial, trial.size(1, most), shape[axis]);
      shape[axis] = lists[axis].size();
    }
    const std::int32_t fill = 0x12345678;
    ASSERT_TRUE(check_remap(x, trial.array(type, shape, strides), lists, &fill));
  });
}

TEST(MoveContracts, ThreadsChangeNothing) {
  Trial trial(1);
  ThreadPool pool(3);
  const Context context{pool.parallel_for()};
  const Array x = trial.array(f32, {2, 330, 201});
  EXPECT_TRUE(check_copy(x, Array(f32, x.shape()), context));
  EXPECT_TRUE(check_copy(x, Array(f32, x.shape(), {66330, 1, 330}), context));
  const SourceLists lists{{}, random_sources(trial, 250, 330), random_sources(trial, 270, 201)};
  EXPECT_TRUE(check_remap(x, Array(f32, {2, 250, 270}), lists, nullptr, context));
}

TEST(MoveContracts, BadCallsWriteNothing) {
  const Array x = array_of(u8, {3}, {1}), y(u8, {2}), before = y.clone();
  EXPECT_TRUE(invalid(lib::copy(x.tensor(), y.tensor()), "x", "length 3"));
  EXPECT_TRUE(invalid(lib::copy(Array(s8, {2}).tensor(), y.tensor()), "y", "type"));
  EXPECT_TRUE(invalid(lib::copy(y.tensor(), y.tensor()), "y", "overlaps"));
  EXPECT_TRUE(invalid(lib::remap(x.tensor(), y.tensor(), {}), "sources", "length 2 in y and 3"));
  EXPECT_TRUE(invalid(lib::remap(Array(u8, {1, 2}).tensor(), y.tensor(), {}), "y", "rank"));
  for (const std::int32_t bad : {-2, 3}) {
    const std::int32_t sources[] = {0, bad};
    EXPECT_TRUE(invalid(lib::remap(x.tensor(), y.tensor(), {{sources}}), "sources", "the index"));
  }
  EXPECT_TRUE(same_bytes(y, before));
}

}  // namespace
}  // namespace qk::test
