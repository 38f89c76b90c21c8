// The examples of pooling.
#include <qk/pool.hpp>

#include "example.hpp"

TEST(Example, MaxPool) {
  // [max_pool]
  qk::PoolParams params;
  params.window.kernel = params.window.stride = {2, 2};
  const auto size = qk::pool_output_size(params, {2, 4});
  assert(size.ok() && size->height == 1 && size->width == 2);

  const std::uint8_t x[] = {1, 2, 3, 4, 8, 7, 6, 5};
  std::uint8_t y[2];
  const qk::Status status = qk::max_pool({x, 1, 2, 4, 1}, {y, 1, 1, 2, 1}, params);
  assert(status.ok() && y[0] == 8 && y[1] == 6);
  // [max_pool]
}

TEST(Example, AveragePool) {
  // [average_pool]
  qk::PoolParams params;
  params.window.kernel = {1, 3};
  params.window.pad_mode = qk::PadMode::same_upper;
  const std::uint8_t x[] = {10, 20, 60};
  std::uint8_t y[3];
  const qk::Status status = qk::average_pool({x, 1, 1, 3, 1}, {y, 1, 1, 3, 1}, params);
  assert(status.ok() && y[0] == 15 && y[1] == 30 && y[2] == 40);  // The padding does not count.
                                                                  // [average_pool]
}

TEST(Example, GlobalAveragePool) {
  // [global_average_pool]
  const std::uint8_t x[] = {1, 10, 3, 30};  // Two pixels of two channels.
  std::uint8_t y[2];
  const qk::Status status =
      qk::global_average_pool({x, 1, 1, 2, 2}, {y, 1, 1, 1, 2}, {{1.0F, 0}, {0.5F, 0}});
  assert(status.ok() && y[0] == 4 && y[1] == 40);
  // [global_average_pool]
}
