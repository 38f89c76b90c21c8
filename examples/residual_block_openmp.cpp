// The block of residual_block.cpp on OpenMP's threads.
//   g++ -std=c++17 -O2 -I include -I <xsimd>/include examples/residual_block_openmp.cpp -fopenmp
#include <omp.h>

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <qk/qconv.hpp>
#include <random>
#include <utility>
#include <vector>

namespace {

// The team's size is fixed here, because the workspace is sized for it.
qk::ParallelFor on_openmp(int& threads) {
  const auto run = [](void* host, std::size_t count, qk::Task task) {
    const auto end = static_cast<std::ptrdiff_t>(count);  // MSVC's OpenMP needs a signed index.
#pragma omp parallel for schedule(dynamic) num_threads(*static_cast <int*>(host))
    for (std::ptrdiff_t index = 0; index < end; ++index) {
      task(static_cast<std::size_t>(index), static_cast<std::size_t>(omp_get_thread_num()));
    }
  };
  return {static_cast<std::size_t>(threads), run, &threads};
}

constexpr std::size_t side = 28;
constexpr std::size_t channels = 32;
constexpr std::size_t elements = side * side * channels;

constexpr qk::Quantization x_quantization{0x1p-5F, 128};
constexpr qk::Quantization conv_quantization{0x1p-4F, 20};
constexpr qk::Quantization y_quantization{0x1p-3F, 40};
constexpr float weight_scale = 0x1p-9F;

[[noreturn]] void fail(const char* message) {
  std::fprintf(stderr, "%s\n", message);
  std::exit(1);
}

template <class T>
T value_of(qk::Result<T> result) {
  if (!result.ok()) fail(result.status().message());
  return *std::move(result);
}

template <class T>
std::vector<T> random_values(std::size_t count, int low, int high) {
  static std::minstd_rand random;
  std::vector<T> values(count);
  for (T& value : values)
    value = static_cast<T>(low + static_cast<int>(random() % (high - low + 1)));
  return values;
}

// Stands for an engine's allocator. qk asks for no alignment.
class Arena {
 public:
  explicit Arena(std::size_t size) : bytes_(size) {}

  qk::Memory take(std::size_t size) {
    if (size > bytes_.size() - used_) fail("the arena is full");
    used_ += size;
    return {bytes_.data() + used_ - size, size};
  }

 private:
  std::vector<std::byte> bytes_;
  std::size_t used_ = 0;
};

// y = relu(conv(x)) + x, with all its memory in the arena.
class Block {
 public:
  Block(const std::vector<std::int8_t>& w, const std::vector<std::int32_t>& bias, Arena& arena,
        qk::ParallelFor parallel) {
    qk::ConvDesc desc;
    desc.output_channels = desc.input_channels = channels;
    desc.window.kernel = {3, 3};
    desc.window.padding = {1, 1, 1, 1};
    desc.quantization = {weight_scale};
    desc.layout = qk::ConvLayout::ohwi;

    qk::PackOptions packing;
    packing.typical_input = {side, side};
    packing.memory = arena.take(value_of(qk::packed_conv_size(desc, packing)));
    weights_ = value_of(qk::pack_conv(w.data(), desc, packing));

    const qk::ResidualAdd add{x_quantization, y_quantization};
    qk::StageOptions options;
    options.residual = &add;
    options.memory = arena.take(qk::output_stage_size(weights_));
    stage_ = value_of(qk::output_stage<std::uint8_t>(weights_, x_quantization, conv_quantization,
                                                     bias, qk::relu, options));

    // Each worker has its own part of the workspace.
    context_.parallel = parallel;
    context_.workspace = arena.take(
        value_of(qk::conv_workspace_size(weights_, 1, {side, side}, parallel.concurrency)));
  }

  // Allocates nothing.
  void run(const std::uint8_t* x, std::uint8_t* y) {
    const qk::ConstImage input{x, 1, side, side, channels};
    qk::ConvExtras extras;
    extras.residual = input;
    const qk::Status status =
        qk::qconv(input, weights_, stage_, {y, 1, side, side, channels}, context_, extras);
    if (!status.ok()) fail(status.message());
  }

 private:
  qk::PackedWeights weights_;
  qk::OutputStage stage_;
  qk::Context context_;
};

}  // namespace

int main() {
  const auto w = random_values<std::int8_t>(channels * 9 * channels, -128, 127);
  const auto bias = random_values<std::int32_t>(channels, -20000, 20000);
  const auto x = random_values<std::uint8_t>(elements, 0, 255);
  std::vector<std::uint8_t> y(elements);
  std::vector<std::uint8_t> alone(elements);

  int threads = omp_get_max_threads();
  const qk::ParallelFor parallel = on_openmp(threads);
  Arena arena((parallel.concurrency + 2) << 21);
  Block(w, bias, arena, parallel).run(x.data(), y.data());
  Block(w, bias, arena, {}).run(x.data(), alone.data());

  if (y != alone) fail("the threads changed the result");
  std::printf("%zu threads give the same %zu bytes as one\n", parallel.concurrency, elements);
}
