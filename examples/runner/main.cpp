// qk-run: runs quantized ONNX models on qk's kernels. Start reading at cli/command.cpp.
#include <iostream>

#include "cli/command.hpp"

int main(int argc, char** argv) {
  return runner::run_command({argv + 1, argv + argc}, std::cout, std::cerr);
}
