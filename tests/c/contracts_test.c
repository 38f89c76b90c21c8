// What only a linked program can see: allocations, exceptions and threads. And the mistakes that
// the C interface alone can make. The linker sends the library's allocations through this file.
#include <qk/qk.h>
#include <stdio.h>
#include <string.h>

double throw_error(double x, void* host);
double throw_bad_alloc(double x, void* host);
void throw_number(void* host, size_t count, qk_task task, const void* state);

static size_t allocations;
static size_t failing_allocation;  // Its number, counted from 1.
static size_t next_allocation(void) {
  return __atomic_add_fetch(&allocations, 1, __ATOMIC_SEQ_CST);
}

void* real_malloc(size_t size) __asm__("__real_malloc");
void* real_new(size_t size) __asm__("__real__Znwm");
void* real_try_new(size_t size, const void* tag) __asm__("__real__ZnwmRKSt9nothrow_t");
void* counted_malloc(size_t size) __asm__("__wrap_malloc");
void* counted_new(size_t size) __asm__("__wrap__Znwm");
void* counted_try_new(size_t size, const void* tag) __asm__("__wrap__ZnwmRKSt9nothrow_t");

void* counted_malloc(size_t size) {
  return next_allocation() == failing_allocation ? NULL : real_malloc(size);
}

void* counted_new(size_t size) {
  if (next_allocation() == failing_allocation) throw_bad_alloc(0, NULL);
  return real_new(size);
}

void* counted_try_new(size_t size, const void* tag) {
  return next_allocation() == failing_allocation ? NULL : real_try_new(size, tag);
}

static int failures;
static qk_error error;

static void expect(int holds, int line) {
  if (!holds) printf("line %d failed. The last error was: %s\n", line, error.message);
  failures += !holds;
}

#define EXPECT(condition) expect(condition, __LINE__)
#define EXPECT_OK(call) EXPECT((call) == QK_OK)
#define EXPECT_ERROR(call, status, text) \
  EXPECT((call) == (status) && error.code == (status) && strstr(error.message, text) != NULL)

enum { side = 128 };
static const size_t shape[] = {1, side, side};
static int8_t codes[side * side];
static float reals[side * side];
static float results[side * side];
static char memory[1 << 22];

static const qk_const_matrix code_matrix = {codes, QK_TYPE_INT8, side, side, 0};
static const qk_const_matrix real_matrix = {reals, QK_TYPE_FLOAT32, side, side, 0};
static const qk_matrix result_matrix = {results, QK_TYPE_FLOAT32, side, side, 0};
static const qk_const_tensor code_tensor = {codes, QK_TYPE_INT8, 3, shape, NULL};
static const qk_const_tensor real_tensor = {reals, QK_TYPE_FLOAT32, 3, shape, NULL};
static const qk_tensor result_tensor = {results, QK_TYPE_FLOAT32, 3, shape, NULL};
static const qk_dense_desc dense = {
    .struct_size = sizeof dense, .output_channels = side, .input_channels = side};
static const qk_output_stage_desc to_floats = {.struct_size = sizeof to_floats,
                                               .type = QK_TYPE_FLOAT32};

static void a_call_with_its_workspace_allocates_nothing(void) {
  const qk_gguf_desc gguf = {sizeof gguf, QK_GGUF_TYPE_Q4_0, side, side, codes, (size_t)side * 72};
  const qk_kv_cache_desc tokens = {sizeof tokens, 1, side, side, side};
  const qk_matmul_params product = {.struct_size = sizeof product};
  qk_context context = {.struct_size = sizeof context, .workspace = {memory, sizeof memory}};
  qk_thread_pool* pool = NULL;
  qk_packed_weights* weights = NULL;
  qk_output_stage* stage = NULL;
  qk_block_weights* blocks = NULL;
  qk_kv_cache* cache = NULL;
  EXPECT_OK(qk_thread_pool_create(2, &pool, &error));
  EXPECT_OK(qk_thread_pool_parallel_for(pool, &context.parallel, &error));
  EXPECT_OK(qk_pack_dense(codes, QK_TYPE_INT8, &dense, NULL, &weights, &error));
  EXPECT_OK(qk_output_stage_create(weights, &to_floats, &stage, &error));
  EXPECT_OK(qk_pack_gguf(&gguf, NULL, &blocks, &error));
  EXPECT_OK(qk_kv_cache_create(&tokens, NULL, &cache, &error));

  const size_t before = allocations;
  const qk_const_tensor* const x = &real_tensor;
  const qk_tensor* const y = &result_tensor;
  EXPECT_OK(qk_qdense(&code_matrix, weights, stage, &result_matrix, NULL, &context, &error));
  EXPECT_OK(qk_qmatmul(&code_tensor, &code_tensor, y, 1.0F, &product, &context, &error));
  EXPECT_OK(qk_block_dense(&real_matrix, blocks, &result_matrix, NULL, &context, &error));
  EXPECT_OK(qk_layer_norm(&real_matrix, &result_matrix, 1e-5F, NULL, NULL, &context, &error));
  EXPECT_OK(qk_attention(x, x, x, y, 1.0F, NULL, &context, &error));
  EXPECT_OK(qk_kv_append(cache, x, x, &context, &error));
  EXPECT_OK(qk_cached_attention(x, cache, y, 1.0F, NULL, &context, &error));
  EXPECT_ERROR(qk_copy(NULL, y, &context, &error), QK_INVALID_ARGUMENT, "x: is NULL");
  EXPECT(allocations == before);
  EXPECT_OK(qk_qdense(&code_matrix, weights, stage, &result_matrix, NULL, NULL, &error));
  EXPECT(allocations > before);

  qk_kv_cache_destroy(cache);
  qk_block_weights_destroy(blocks);
  qk_packed_weights_destroy(weights);
  qk_output_stage_destroy(stage);
  qk_thread_pool_destroy(pool);
}

static void each_failed_allocation_is_reported(void) {
  const qk_pack_options options = {.struct_size = sizeof options,
                                   .memory = {memory, sizeof memory}};
  static const char zeros[sizeof memory];
  qk_packed_weights* weights = NULL;
  qk_thread_pool* pool = NULL;
  memset(memory, 0, sizeof memory);
  size_t refused = 0;
  for (; weights == NULL && refused < 100; ++refused) {
    failing_allocation = allocations + refused + 1;
    if (qk_pack_dense(codes, QK_TYPE_INT8, &dense, &options, &weights, &error) == QK_OK) break;
    EXPECT(error.code == QK_OUT_OF_MEMORY && memcmp(memory, zeros, sizeof memory) == 0);
  }
  EXPECT(weights != NULL && refused >= 2);
  for (refused = 0; pool == NULL && refused < 100; ++refused) {
    failing_allocation = allocations + refused + 1;
    if (qk_thread_pool_create(3, &pool, &error) == QK_OK) break;
    EXPECT(error.code == QK_OUT_OF_MEMORY);
  }
  EXPECT(pool != NULL && refused >= 2);
  failing_allocation = 0;
  qk_packed_weights_destroy(weights);
  qk_thread_pool_destroy(pool);
}

static void exceptions_become_errors(void) {
  const qk_unary_params params = {.struct_size = sizeof params, .x = {1.0F, 0}, .y = {1.0F, 0}};
  const qk_context context = {.struct_size = sizeof context, .parallel = {2, throw_number, NULL}};
  qk_lookup_table table = {0};
  EXPECT_ERROR(
      qk_lookup_table_fill(QK_TYPE_INT8, QK_TYPE_INT8, &params, throw_error, NULL, &table, &error),
      QK_SYSTEM_ERROR, "no luck");
  EXPECT(table.x_type == 0);
  EXPECT_ERROR(
      qk_float_matmul(&real_tensor, &real_tensor, &result_tensor, 1.0F, NULL, &context, &error),
      QK_SYSTEM_ERROR, "callback threw");
}

// Each worker keeps failing in its own way, and must always read its own message.
static void fail_often(const void* state, size_t index, size_t worker) {
  (void)worker;
  qk_const_tensor x = real_tensor;
  char expected[32];
  x.type = 100 + (qk_type)index;
  (void)snprintf(expected, sizeof expected, "x: type %d ", x.type);
  for (int i = 0; i < 1000; ++i) {
    qk_error own;
    qk_copy(&x, &result_tensor, NULL, &own);
    (*(int* const*)state)[index] += strstr(own.message, expected) != NULL;
  }
}

static void threads_have_their_own_errors(void) {
  int right[4] = {0};
  int* const counts = right;
  qk_thread_pool* pool = NULL;
  qk_parallel_for parallel;
  EXPECT_OK(qk_thread_pool_create(4, &pool, &error));
  EXPECT_ERROR(qk_thread_pool_parallel_for(pool, NULL, &error), QK_INVALID_ARGUMENT, "parallel");
  EXPECT_OK(qk_thread_pool_parallel_for(pool, &parallel, &error));
  parallel.run(parallel.host, 4, fail_often, &counts);
  for (int i = 0; i < 4; ++i) EXPECT(right[i] == 1000);
  qk_thread_pool_destroy(pool);
  EXPECT_ERROR(qk_thread_pool_parallel_for(NULL, &parallel, &error), QK_INVALID_ARGUMENT, "pool");
  EXPECT_ERROR(qk_thread_pool_create(2, NULL, &error), QK_INVALID_ARGUMENT, "pool");
  EXPECT_ERROR(qk_thread_pool_create((size_t)-1, &pool, &error), QK_UNSUPPORTED, "threads: is -1");
}

static void half_filled_structs_are_refused(void) {
  const qk_status invalid = QK_INVALID_ARGUMENT;
  const qk_tensor* const y = &result_tensor;
  size_t size = 0;
  const qk_float_matmul_params bounds = {.struct_size = sizeof bounds, .activation = {.max = 6.0F}};
  EXPECT_ERROR(qk_float_matmul(&real_tensor, &real_tensor, y, 1.0F, &bounds, NULL, &error), invalid,
               "QK_ACTIVATION_CLAMP");
  const qk_context context = {.struct_size = sizeof context, .parallel = {.run = throw_number}};
  EXPECT_ERROR(qk_copy(&real_tensor, y, &context, &error), invalid, "concurrency");
  const qk_const_tensor deep = {reals, QK_TYPE_FLOAT32, 9, shape, NULL};
  EXPECT_ERROR(qk_copy(&deep, y, NULL, &error), QK_UNSUPPORTED, "x: rank is 9");
  const qk_const_tensor scalar = {.type = QK_TYPE_FLOAT32};
  const qk_masked_softmax_params masks = {.struct_size = sizeof masks, .mask = &scalar};
  EXPECT_ERROR(qk_masked_softmax(&real_tensor, y, 1.0F, &masks, NULL, &error), invalid, "mask");

  qk_conv_desc conv = {.struct_size = sizeof conv, .output_channels = 1, .input_channels = 1};
  EXPECT_ERROR(qk_packed_conv_size(&conv, NULL, &size, &error), invalid, "kernel");
  conv.window.kernel.height = conv.window.kernel.width = conv.output_padding.width = 1;
  EXPECT_ERROR(qk_packed_conv_size(&conv, NULL, &size, &error), invalid, "output_padding");

  qk_packed_weights* weights = NULL;
  qk_output_stage* stage = NULL;
  qk_output_stage_desc desc = to_floats;
  EXPECT_OK(qk_pack_dense(codes, QK_TYPE_INT8, &dense, NULL, &weights, &error));
  desc.type = QK_TYPE_INT8;
  EXPECT_ERROR(qk_output_stage_create(weights, &desc, &stage, &error), invalid, "scale is zero");
  desc = to_floats;
  desc.bias.data = reals;
  EXPECT_ERROR(qk_output_stage_create(weights, &desc, &stage, &error), invalid, "count of 0");
  desc = to_floats;
  desc.gain.values = reals;
  EXPECT_ERROR(qk_output_stage_create(weights, &desc, &stage, &error), invalid, "gain: has 0");
  EXPECT(qk_output_stage_create(weights, &desc, &stage, NULL) == invalid && stage == NULL);
  qk_packed_weights_destroy(weights);
}

static void null_handles_are_empty(void) {
  qk_thread_pool_destroy(NULL);
  qk_packed_weights_destroy(NULL);
  qk_output_stage_destroy(NULL);
  qk_block_weights_destroy(NULL);
  qk_kv_cache_destroy(NULL);
  EXPECT(qk_packed_weights_isa(NULL) == 0 && *qk_packed_weights_algorithm(NULL) == '\0');
  EXPECT(qk_block_weights_size_bytes(NULL) == 0 && qk_kv_cache_capacity(NULL) == 0);
}

int main(void) {
  memset(codes, 1, sizeof codes);
  EXPECT(qk_version() == QK_VERSION);
  a_call_with_its_workspace_allocates_nothing();
  each_failed_allocation_is_reported();
  exceptions_become_errors();
  threads_have_their_own_errors();
  half_filled_structs_are_refused();
  null_handles_are_empty();
  return failures != 0;
}
