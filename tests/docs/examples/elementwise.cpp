// The examples of operators from codes to codes, and of moving data.
#include <qk/copy.hpp>
#include <qk/qadd.hpp>
#include <qk/qlookup.hpp>
#include <qk/qmul.hpp>
#include <qk/qsoftmax.hpp>
#include <qk/remap.hpp>

#include "example.hpp"

TEST(Example, Qadd) {
  // [qadd]
  const std::uint8_t a[] = {130, 132, 134, 136};  // 1, 2, 3 and 4.
  const std::int8_t b[] = {10, 20};               // Is added to each row.
  std::int8_t y[4];
  const qk::Status status =
      qk::qadd({a, {2, 2}}, {b, {2}}, {y, {2, 2}}, {{0.5F, 128}, {1.0F, 0}, {1.0F, 0}});
  assert(status.ok() && y[0] == 11 && y[3] == 24);
  // [qadd]
}

TEST(Example, Qsub) {
  // [qsub]
  std::int8_t a[] = {50, -100};
  const std::int8_t b = 40;
  const qk::Status status = qk::qsub({a, {2}}, {&b, {}}, {a, {2}}, {});  // In place, with a scalar.
  assert(status.ok() && a[0] == 10 && a[1] == -128);
  // [qsub]
}

TEST(Example, Qmul) {
  // [qmul]
  const std::int8_t a[] = {10, -20};
  const std::uint8_t gate[] = {128, 64};  // 0.5 and 0.25.
  std::int8_t y[2];
  const qk::Status status =
      qk::qmul({a, {2}}, {gate, {2}}, {y, {2}}, {{1.0F, 0}, {1.0F / 256, 0}, {1.0F, 0}});
  assert(status.ok() && y[0] == 5 && y[1] == -5);
  // [qmul]
}

TEST(Example, Qlookup) {
  // [qlookup]
  const auto table = qk::lookup_table(qk::Type::int8, qk::Type::uint8, {{0.5F, 0}, {1.0F, 0}},
                                      [](double value) { return value * value; });
  assert(table.ok());

  const std::int8_t x[] = {-6, 10};
  std::uint8_t y[2];
  const qk::Status status = qk::qlookup({x, {2}}, *table, {y, {2}});
  assert(status.ok() && y[0] == 9 && y[1] == 25);
  // [qlookup]
}

TEST(Example, Sigmoid) {
  // [sigmoid]
  const auto code_at_one = [](double (*function)(double)) {
    const qk::UnaryParams params{{1.0F, 0}, {0.01F, 0}};
    const auto table = qk::lookup_table(qk::Type::int8, qk::Type::int8, params, function);
    return table->bytes[1];
  };
  assert(code_at_one(qk::sigmoid) == 73 && code_at_one(qk::tanh) == 76);
  assert(code_at_one(qk::hard_swish) == 67);
  assert(code_at_one(qk::gelu) == 84 && code_at_one(qk::gelu_tanh) == 84);
  // [sigmoid]
}

TEST(Example, Qsoftmax) {
  // [qsoftmax]
  const std::int8_t logits[] = {0, 0, 0, 11};  // Two rows. 1.1 is about log(3).
  std::uint8_t y[4];
  const qk::Status status =
      qk::qsoftmax({logits, {2, 2}}, {y, {2, 2}}, {{0.1F, 0}, {1.0F / 256, 0}});
  assert(status.ok() && y[0] == 128 && y[1] == 128 && y[2] == 64 && y[3] == 192);
  // [qsoftmax]
}

TEST(Example, Copy) {
  // [copy]
  // From two planes of three pixels to interleaved channels.
  const float planes[] = {1, 2, 3, 10, 20, 30};
  float pixels[6];
  const qk::Status status = qk::copy({planes, {2, 3}}, {pixels, {2, 3}, {1, 2}});
  assert(status.ok() && pixels[0] == 1 && pixels[1] == 10 && pixels[2] == 2);
  // [copy]
}

TEST(Example, Remap) {
  // [remap]
  // Pads each end with the zero point.
  const std::uint8_t x[] = {7, 8, 9};
  const std::int32_t sources[] = {-1, 0, 1, 2, -1};
  const std::uint8_t zero_point = 128;
  std::uint8_t y[5];
  const qk::Status status = qk::remap({x, {3}}, {y, {5}}, {{sources}, &zero_point});
  assert(status.ok() && y[0] == 128 && y[1] == 7 && y[4] == 128);
  // [remap]
}
