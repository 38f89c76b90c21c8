// The calls of counterparts.py, in C++. It writes the inputs that both use, and what each group of
// calls gave, into the current folder.
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <qk/qk.hpp>

namespace {

using namespace qk;
using std::int32_t;
using std::int8_t;
using std::size_t;
using std::uint8_t;

constexpr size_t pool_size = 65536;
uint8_t U[pool_size];  // Any bytes.
float F[pool_size];    // From -2 to 2.
float P[pool_size];    // Scales.
int32_t I[pool_size];  // From 0 to 15.
const int8_t* const S = reinterpret_cast<const int8_t*>(U);

alignas(64) uint8_t outputs[1 << 20];
size_t used = 0;

// Zeros, which become part of the result.
template <class T>
T* fresh(size_t count) {
  T* const start = reinterpret_cast<T*>(outputs + used);
  used += (count * sizeof(T) + 63) / 64 * 64;
  return start;
}

void note(std::uint64_t number) { std::memcpy(fresh<uint8_t>(8), &number, 8); }
void note(const Status& status) { note(static_cast<std::uint64_t>(status.code())); }

void ok(const Status& status) {
  if (status.ok()) return;
  std::fprintf(stderr, "%s\n", status.message());
  std::exit(1);
}

template <class T>
T get(Result<T> result) {
  ok(result.status());
  return static_cast<T&&>(*result);
}

// Memory of a size that a query gave. What is in it may hold addresses, so it is no result.
Memory memory(size_t size) {
  alignas(64) static uint8_t arena[1 << 23];
  static size_t taken = 0;
  note(size);
  const Memory given{arena + taken, size};
  taken += (size + 63) / 64 * 64;
  if (taken > sizeof arena) std::abort();
  return given;
}

void note_use(Memory given) {
  const auto* bytes = static_cast<const uint8_t*>(given.data);
  uint8_t any = 0;
  for (size_t i = 0; i < given.size; ++i) any |= bytes[i];
  note(any != 0);
}

constexpr Quantization qa{0.05F, 100};
constexpr Quantization qb{0.03F, -7};
constexpr Quantization qc{0.07F, 121};
constexpr Activation clamp{-1.0F, 1.5F};
constexpr Window window{{3, 2}, {2, 3}, {3, 2}, {1, 2, 4, 3}};
constexpr FixedPoint fixed{1500000000, -1};
constexpr BinaryFixedPoint for_add{{1100000000, -1}, {1300000000, 0}, {1700000000, -19}};
constexpr int32_t multipliers[] = {1100000000, 2000000000, 1500000000, 1800000000};
constexpr int32_t shifts[] = {-7, -9, -8, -10};
constexpr FloatStep gate{FloatFunction::silu, FloatCombine::multiply, clamp};

void conversions() {
  const ChannelQuantization q{{P, 4}, {I, 4}};
  const float with_ties[] = {0.03125F, 0.05F, 0.03125F, 0.04F};
  ok(quantize({F, {3, 4, 5}}, {fresh<int8_t>(60), {3, 4, 5}, {1, 15, 3}},
              {{with_ties, {I, 4}}, clamp, 1, Rounding::tflite}));
  ok(dequantize({S, {4, 4, 3}, {1, 4, 16}}, {fresh<float>(48), {4, 4, 3}}, {q, relu6, 0}));
  ok(requantize({S, {4, 4, 3}}, {fresh<uint8_t>(48), {4, 4, 3}},
                {q, {{P + 9, 4}, {I + 9, 4}}, clamp, 0}));
  const ChannelFixedPoint given{multipliers, shifts};
  ok(requantize({U, {9, 4}}, {fresh<int8_t>(36), {9, 4}},
                {{}, {}, {}, -1, Rounding::tvm_upward, &given}));
  const Quantization chosen = get(quantize_dynamic({F, {50}}, {fresh<uint8_t>(50), {50}}));
  *fresh<Quantization>(1) = chosen;
  auto* scales = fresh<float>(3);
  auto* zeros = fresh<int32_t>(3);
  ok(quantize_dynamic_rows({F, 3, 32, 40}, {fresh<uint8_t>(105), 3, 32, 35}, scales, zeros));
  for (const bool symmetric : {false, true}) {
    scales = fresh<float>(3);
    zeros = fresh<int32_t>(3);
    ok(quantize_rows({F, 3, 32}, {fresh<uint8_t>(96), 3, 32}, {scales, zeros, symmetric, 16}));
  }
  scales = fresh<float>(32);
  ok(quantize_weights({F, 32, 32}, {fresh<int8_t>(1024), 32, 32}, scales, {1, 16}));
  ok(rotate_rows({F, 3, 32}, {fresh<float>(96), 3, 32}, 32));
}

void elementwise() {
  for (const auto run : {qadd, qsub, qmul})
    ok(run({U, {5, 9}}, {S + 99, {9}}, {fresh<uint8_t>(45), {5, 9}}, {qa, qb, qc, clamp}, {}));
  ok(qadd({U, {5, 9}}, {S + 99, {9}}, {fresh<uint8_t>(45), {5, 9}},
          {qa, qb, qc, {}, Rounding::tflite, &for_add}));
  for (const auto function : {sigmoid, qk::tanh, hard_swish, gelu, gelu_tanh}) {
    const auto table = get(lookup_table(Type::uint8, Type::int8, {qa, {0.004F, -9}}, function));
    std::memcpy(fresh<uint8_t>(256), table.bytes, 256);
  }
  const auto table = get(lookup_table(Type::int8, Type::uint8, {qb, qa, clamp},
                                      [](double x) { return x * 3 + 0.25; }));
  ok(qlookup({S, {70}}, table, {fresh<uint8_t>(70), {70}}));
  for (int function = 0; function < 8; ++function)
    ok(float_step({F, {20}}, {fresh<float>(20), {20}}, {static_cast<FloatFunction>(function)}));
  ok(float_step({F, {5, 9}}, {F + 99, {9}}, {fresh<float>(45), {5, 9}}, gate));
  ok(copy({I, {4, 6}, {1, 4}}, {fresh<int32_t>(48), {2, 4, 6}}));
  const int32_t columns[] = {2, -1, 0, 0, 3};
  ok(remap({F, {3, 4}}, {fresh<float>(15), {3, 5}}, {{nullptr, columns}, F + 99}));
}

void pools() {
  const ConstImage x{U, 2, 9, 11, 3, 4, 48, 480};
  const PoolParams all[] = {{window, qa, qc, clamp, true, true},
                            {{{2, 4}, {1, 1}, {1, 1}, {}, PadMode::same_lower},
                             qa,
                             qc,
                             {},
                             false,
                             false,
                             Rounding::tvm_upward,
                             &fixed}};
  for (const PoolParams& params : all) {
    const Size2 size = get(pool_output_size(params, {9, 11}));
    note(size.height);
    note(size.width);
    const size_t row = (size.width + 1) * 5;
    const size_t image = (size.height + 2) * row;
    for (const auto run : {max_pool, average_pool})
      ok(run(x, {fresh<uint8_t>(2 * image), 2, size.height, size.width, 3, 5, row, image}, params,
             {}));
  }
  ok(global_average_pool(x, {fresh<uint8_t>(6), 2, 1, 1, 3},
                         {qa, qc, {}, Rounding::tflite, &fixed}));
}

void note_weights(const PackedWeights& weights) {
  note(weights.output_channels());
  note(weights.size_bytes());
  note(weights.in_place());
  std::memcpy(fresh<char>(64), weights.algorithm(), std::strlen(weights.algorithm()));
}

void packing() {
  const DenseDesc dense{64, 96};
  const ConvDesc conv{32, 32, {{3, 3}, {1, 1}, {1, 1}, {1, 1, 1, 1}}};
  const PackOptions hints[] = {{}, {{}, true}, {{}, false, {1, 2}}, {{}, false, {}, 1}};
  for (const PackOptions& options : hints) {
    note(get(packed_dense_size(dense, options)));
    note(get(packed_conv_size(conv, options)));
    note(get(packed_conv_transpose_size({conv}, options)));
  }
  note_weights(get(pack_conv(S, conv, hints[2])));
  const Memory place = memory(get(packed_dense_size(dense)));
  note_weights(get(pack_dense(S, dense, {place})));
  note_use(place);
}

void dense_layers() {
  const auto weights = get(pack_dense(S, {4, 24, {{P, 4}, {I, 4}}, DenseLayout::kn}));
  const ConstMatrix x{U + 200, 9, 24};
  const Quantization input{0.002F, 120};
  const auto table = get(lookup_table(Type::uint8, Type::uint8, {qc, qa}, hard_swish));
  const ResidualAdd add{qb, qc, relu};
  StageOptions options{Rounding::ort, nullptr, {F, 4}, {F + 4, 4}, {P + 4, 4}, &table, &add};
  options.memory = memory(output_stage_size(weights, options));
  auto stage = get(output_stage(Type::uint8, weights, input, qc, {F + 8, 4}, clamp, options));
  note_use(options.memory);
  const Context context{{}, memory(get(dense_workspace_size(weights, 9, 2)))};
  ok(qdense(x, weights, stage, {fresh<uint8_t>(36), 9, 4}, context, {nullptr, {S + 500, 9, 4}}));
  note_use(context.workspace);

  const ChannelFixedPoint given{multipliers, shifts};
  const ResidualAdd fixed_add{qb, qc, {}, true, &for_add};
  options = {Rounding::tflite, &given};
  options.residual = &fixed_add;
  note(output_stage_size(weights, options));
  stage = get(output_stage(Type::uint8, weights, input, qc, {I, 4}, {}, options));
  ok(qdense(x, weights, stage, {fresh<uint8_t>(36), 9, 4}, {}, {nullptr, {S + 500, 9, 4}}));

  options = {};
  options.float_step = stage_step(gate);
  options.dynamic = true;
  stage = get(output_stage(Type::float32, weights, {}, {}, {}, {}, options));
  const ChannelQuantization rows{{P, 9}, {I, 9}};
  ok(qdense(x, weights, stage, {fresh<float>(36), 9, 4}, {}, {&rows, {F, 9, 4}}));
  note(qdense(x, weights, stage, {fresh<float>(36), 9, 4}, {}, {nullptr, {F, 9, 4}}));
}

void convolutions() {
  const ConvDesc desc{6, 4, window, {{P, 6}, {I, 6}}, 2, ConvLayout::ohwi};
  const ChannelQuantization input{0.002F, 120};
  const ResidualAdd add{qb, qc};
  StageOptions options{};
  options.residual = &add;
  for (const bool transposed : {false, true}) {
    const auto weights =
        get(transposed ? pack_conv_transpose(S, {desc, {1, 2}}) : pack_conv(S, desc));
    const auto stage = get(output_stage(Type::uint8, weights, {}, qc, {}, {}, options));
    const Size2 size = get(conv_output_size(weights, {9, 5}));
    note(get(conv_workspace_size(weights, 2, {9, 5}, 3)));
    const Image y{fresh<uint8_t>(12 * size.height * size.width), 2, size.height, size.width, 6};
    ok((transposed ? qconv_transpose : qconv)({U, 2, 9, 5, 4}, weights, stage, y, {},
                                              {&input, {S, 2, size.height, size.width, 6}}));
  }
}

void products() {
  note(get(matmul_workspace_size({2, 5, 700}, {700, 4}, 3)));
  MatmulParams params{{{P, 10}, {I, 10}}, {{P + 20, 4}, {I + 20, 4}}, qc, {-3.0F, 4.0F}, 0.03F};
  params.a_per_matrix = true;
  ok(qmatmul({U, {2, 5, 7}}, {S + 99, {7, 4}}, {fresh<uint8_t>(40), {2, 5, 4}}, params));
  params = {qa, {{P, 8}}};
  params.b_per_matrix = true;
  ok(qmatmul({U, {5, 7}}, {S + 99, {2, 7, 4}}, {fresh<float>(40), {2, 5, 4}}, params));
  const ChannelFixedPoint given{multipliers, shifts};
  ok(qmatmul({U, {5, 7}}, {S + 99, {7, 4}}, {fresh<int8_t>(20), {5, 4}},
             {qa, qb, qb, {}, 1.0F, Rounding::tflite, &given}));
  note(get(float_matmul_workspace_size(3)));
  ok(float_matmul({F, {5, 7}}, {F + 99, {7, 4}}, {fresh<float>(20), {5, 4}}, {0.3F, P, clamp}));
  note(get(float_conv_workspace_size(2)));
  ok(float_conv({F, 1, 9, 5, 4}, F + 300, {fresh<float>(72), 1, 4, 3, 6}, {window, 2, P, clamp}));
}

void threads() {
  auto* const calls = fresh<uint8_t>(1);
  const auto backwards = [](void* host, size_t count, Task task) {
    ++*static_cast<uint8_t*>(host);
    for (size_t index = count; index-- > 0;) task(index, index % 3);
  };
  ok(float_matmul({F, {64, 900}}, {F + 99, {900, 64}}, {fresh<float>(4096), {64, 64}}, {},
                  {{3, backwards, calls}}));
}

void note_blocks(const BlockWeights& weights) {
  for (const size_t number : {weights.output_channels(), weights.input_channels(),
                              weights.activation_block(), weights.size_bytes()})
    note(number);
  note(weights.in_place());
  ok(read_block_rows(weights, 1,
                     {fresh<float>(2 * weights.input_channels()), 2, weights.input_channels()}));
}

void blocks() {
  // Bytes below 16 make finite scales.
  GgufDesc gguf{GgufType::q5_0, 5, 64, I};
  gguf.size = get(gguf_size(gguf));
  Memory place = memory(get(packed_gguf_size(gguf)));
  note_blocks(get(pack_gguf(gguf, place)));
  note_use(place);

  BlockDesc desc{5, 48, 16, {U, 120, BlockElement::uint4}, {P, 60, BlockElement::float32, 1, 5}};
  desc.zero_point = 5;
  note_blocks(get(pack_blocks(desc)));
  desc.zero_points = {U + 200, 10, BlockElement::uint4};
  desc = as_matmul_nbits(desc);
  place = memory(get(packed_blocks_size(desc)));
  const BlockWeights weights = get(pack_blocks(desc, place));
  note_use(place);
  note(get(block_dense_workspace_size(weights, 3, 2)));
  for (const bool keep_floats : {false, true})
    ok(block_dense({F, 3, 48}, weights, {fresh<float>(15), 3, 5},
                   {F + 200, gate, {F + 300, 3, 5}, keep_floats}));
  auto* const scales = fresh<float>(6);
  const Matrix codes{fresh<int8_t>(144), 3, 48};
  ok(quantize_blocks({F, 3, 48}, codes, scales, 32));
  ok(block_dense(BlockCodes(codes, scales, 32), weights, {fresh<float>(15), 3, 5}, {F + 200}));
}

void rows() {
  const NormParams params{{F + 200, 32}, {F + 300, 32}, 0.25F, qa, qc, qb};
  ok(layer_norm({U, 3, 32}, {fresh<uint8_t>(96), 3, 32}, params, {}, {{S + 99, 3, 32}}));
  const RowQuantization each{fresh<float>(3), nullptr, true};
  const NormExtras extras{
      {F + 99, 3, 32}, {fresh<float>(96), 3, 32}, {fresh<float>(96), 3, 32}, &each};
  ok(rms_norm({F, 3, 32}, {fresh<int8_t>(96), 3, 32}, {1.0F, 0.0F, 0.5F}, {}, extras));
  ok(group_norm({U, {2, 3, 32}}, {fresh<uint8_t>(192), {2, 3, 32}}, {4, -1}, params));
  const Tensor codes{fresh<int8_t>(40), {5, 8}};
  ok(qsoftmax({U, {5, 8}}, codes, {qa, {0.004F, -128}, 0}));
  note(qsoftmax({U, {5, 8}}, codes, {qa, qb, 0, Rounding::tflite}));
  ok(masked_softmax({F, {4, 16}}, {fresh<float>(64), {4, 16}},
                    {0.7F, true, {I, {4}}, {F + 99, {16}}}));
  ok(masked_softmax({F, {4, 16}}, {fresh<float>(64), {4, 16}}, {0.7F, true}));

  ok(rotary_frequencies(500.0F, fresh<float>(4), 4));
  const RotaryFrequencies all[] = {{}, {500.0F}, {10000.0F, P}};
  RotaryParams turn{};
  for (const RotaryFrequencies& frequencies : all) {
    const Matrix cosines{fresh<float>(64), 16, 4};
    const Matrix sines{fresh<float>(64), 16, 4};
    ok(rotary_tables(cosines, sines, frequencies));
    turn = {cosines, sines, RotaryPairing::neighbours, 0, 5};
  }
  ok(rotary_embedding({F, {3, 2, 8}}, {fresh<float>(48), {3, 2, 8}}, turn));
  turn.positions = {I, {3, 1}};
  ok(rotary_embedding({F, {3, 2, 8}}, {fresh<float>(48), {3, 2, 8}}, turn));
}

void attentions() {
  const Dims q{4, 3, 8};
  const Dims k{2, 6, 8};
  const Dims v{2, 6, 5};
  const Dims y{4, 3, 5};
  const int32_t keys = 5;
  const AttentionParams params{0.3F, true, &keys, {F + 500, {3, 6}}};
  note(get(attention_workspace_size({2, 600, 8}, {2, 600, 80}, 3)));
  ok(attention({F, q}, {F + 100, k}, {F + 200, v}, {fresh<float>(60), y}, params));

  note(get(qattention_workspace_size({2, 600, 8}, {2, 600, 80}, 3)));
  QAttentionParams steps{qa, qb, qc, {0.04F, 3}, params};
  ok(qattention({U, q}, {S + 100, k}, {U + 200, v}, {fresh<int8_t>(60), y}, steps));
  const auto table = get(lookup_table(Type::int8, Type::uint8, {qb, qa}, hard_swish));
  steps.attention = {1.0F, false, nullptr, {S + 500, {3, 6}}};
  steps.probabilities = {Type::int8, {0.005F, -128}};
  steps.scores = {Type::int8, qb};
  steps.gain = 0.1F;
  steps.table = &table;
  steps.mask = {0.01F, 5};
  steps.masked_scores = {Type::uint8, qc};
  steps.integer_softmax = true;
  const Tensor reals{fresh<float>(60), y};
  ok(qattention({U, q}, {S + 100, k}, {U + 200, v}, reals, steps));
  steps.attention.scale = 0.5F;
  note(qattention({U, q}, {S + 100, k}, {U + 200, v}, reals, steps));

  const KvCacheDesc desc{2, 8, 5, 7};
  const Memory place = memory(get(kv_cache_size(desc)));
  KvCache cache = get(kv_cache(desc, place));
  ok(kv_append(cache, {F + 100, k}, {F + 200, v}));
  ok(kv_roll_back(cache, 1));
  ok(kv_append(cache, {F + 300, {2, 5, 8}}, {F + 400, {2, 5, 5}}));
  note_use(place);
  for (const size_t number : {cache.length(), desc.heads, desc.key_size, desc.value_size,
                              desc.capacity, get(cached_attention_workspace_size(desc, 3))})
    note(number);
  ok(cached_attention({F, q}, cache, {fresh<float>(60), y}, params));
}

template <class Weights, class Open, class Note>
void store_and_open(const Weights& weights, const Open& open, const Note& describe) {
  const size_t size = get(stored_size(weights));
  auto* const bytes = fresh<uint8_t>(size);
  ok(store_weights(weights, {bytes, size}));
  const StoredInfo info = get(stored_info(bytes, size + 64));
  note(static_cast<std::uint64_t>(info.kind));
  note(info.version);
  note(info.size);
  describe(get(open(bytes, size, {})));
  OpenOptions options{true, true};
  options.memory = memory(get(opened_size(bytes, size, options)));
  describe(get(open(bytes, size, options)));
  note_use(options.memory);
  bytes[size - 1] ^= 1U;
  note(open(bytes, size, {true}).status());
}

void stored() {
  note(stored_version);
  note(stored_checksum(U, 100, 1ULL << 40U));
  store_and_open(get(pack_dense(S, {4, 24})), open_weights, note_weights);
  store_and_open(get(pack_gguf({GgufType::q8_0, 3, 32, I, 102})), open_block_weights, note_blocks);
}

void save(const char* name, const void* data, size_t size) {
  std::FILE* const file = std::fopen(name, "wb");
  if (file == nullptr || std::fwrite(data, 1, size, file) != size || std::fclose(file) != 0) {
    std::perror(name);
    std::exit(1);
  }
}

void record(const char* name, void (*calls)()) {
  std::memset(outputs, 0, sizeof outputs);
  used = 0;
  calls();
  save(name, outputs, used);
}

}  // namespace

int main() {
  std::uint64_t state = 1;
  for (size_t i = 0; i < pool_size; ++i) {
    state = state * 6364136223846793005 + 1442695040888963407;
    U[i] = static_cast<uint8_t>(state >> 56U);
    F[i] = static_cast<float>(state >> 48U & 255U) / 64 - 2;
    P[i] = static_cast<float>(8 + (state >> 40U & 7U)) / 256;
    I[i] = static_cast<int32_t>(state >> 36U & 15U);
  }
  save("U", U, sizeof U);
  save("F", F, sizeof F);
  save("P", P, sizeof P);
  save("I", I, sizeof I);
  // What packing's hints change depends on the instruction set.
  ok(set_max_isa(Isa::portable));
  record("conversions", conversions);
  record("elementwise", elementwise);
  record("pools", pools);
  record("packing", packing);
  record("dense_layers", dense_layers);
  record("convolutions", convolutions);
  record("products", products);
  record("threads", threads);
  record("blocks", blocks);
  record("rows", rows);
  record("attentions", attentions);
  record("stored", stored);
}
