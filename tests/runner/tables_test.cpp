// A table gives the bytes of the kernels that it replaces, at scales that are full of ties.
#include <gtest/gtest.h>

#include "model.hpp"

namespace runner::test {
namespace {

// As a graph input, the operand is no constant, so the kernel itself has to run.
Outcome with_scalar(const char* op, bool first, const Params& own, int rounding, bool constant) {
  const Params in{{2.0 / 255}, 128, u8}, out{{2.0 / 255}, 1, u8};
  Model m;
  m.rounding = static_cast<qk::Rounding>(rounding);
  const Name x = m.dq(m.input(converted(from_vector(iota(256), {256}), u8)), in);
  const Tensor code = scalar(own.zero_point == 0 ? 255 : own.zero_point + 2, u8);
  const Name k = m.dq(constant ? m.constant(code) : m.input(code), own);
  const Name y = m.op(op, first ? Names{k, x} : Names{x, k});
  return run(m, {m.q(y, out), m.q(m.op("Relu", {m.op(op, {x, k})}), in)});
}

TEST(Tables, OfAConstantScalarGiveTheKernelsBytes) {
  for (int rounding = 0; rounding < 5; ++rounding) {
    for (const char* op : {"Add", "Sub", "Mul"}) {
      for (const Params& own : {Params{{1.0 / 255}, 0, u8}, Params{{0.25}, 7, u8}}) {
        for (const bool first : {false, true}) {
          const Outcome table = with_scalar(op, first, own, rounding, true);
          const Outcome kernel = with_scalar(op, first, own, rounding, false);
          SCOPED_TRACE(kernel.explanation + table.explanation);
          EXPECT_EQ(kernel.steps.find("qlookup"), std::string::npos);
          EXPECT_EQ(table.steps, "qlookup qlookup");
          EXPECT_EQ(table.values(0), kernel.values(0));
          EXPECT_EQ(table.values(1), kernel.values(1));
        }
      }
    }
  }
}

TEST(Tables, OfAChainGiveTheBytesOfItsSteps) {
  const Params in{{0.05}, 3}, gate{{1.0 / 256}, 0, u8}, out{{0.1}, -7};
  const Tensor codes = converted(from_vector(iota(256), {256}), s8);
  for (int rounding = 0; rounding < 5; ++rounding) {
    for (const char* op : {"Add", "Sub", "Mul"}) {
      Model m;
      m.rounding = static_cast<qk::Rounding>(rounding);
      const Name x = m.dq(m.input(codes), in);
      const Name twin = m.dq(m.input(codes), in);
      const auto chain = [&](const Name& other) {
        const Name y = m.qdq(m.op(op, {x, m.qdq(m.op("Sigmoid", {other}), gate)}), in);
        return run(m, {m.q(m.op("Add", {y, other}), out)});
      };
      EXPECT_EQ(chain(x).steps, "qlookup");
      EXPECT_EQ(chain(x).values(), chain(twin).values()) << op << " " << rounding;
    }
  }
}

}  // namespace
}  // namespace runner::test
