// What main.cpp does, in C. The pool shows that the C++ runtime and threads are linked.
#include <qk/qk.h>
#include <stdio.h>

int main(void) {
  const uint8_t a[3] = {10, 100, 250};
  const int8_t b[3] = {-3, 20, 127};
  uint8_t y[3] = {0};
  const size_t shape[] = {3};
  const qk_binary_params params = {
      .struct_size = sizeof params, .a = {0.5F, 0}, .b = {1.0F, 0}, .y = {0.5F, 1}};
  qk_context context = {.struct_size = sizeof context};
  qk_thread_pool* pool = NULL;
  qk_error error = {0};
  if (qk_thread_pool_create(2, &pool, &error) == QK_OK &&
      qk_thread_pool_parallel_for(pool, &context.parallel, &error) == QK_OK) {
    qk_qadd(&(qk_const_tensor){a, QK_TYPE_UINT8, 1, shape, NULL},
            &(qk_const_tensor){b, QK_TYPE_INT8, 1, shape, NULL},
            &(qk_tensor){y, QK_TYPE_UINT8, 1, shape, NULL}, &params, &context, &error);
  }
  qk_thread_pool_destroy(pool);
  const int version = qk_version();
  printf("sum=%d,%d,%d%s\n", y[0], y[1], y[2], error.message);
  printf("version=%d.%d.%d\n", version / 10000, version / 100 % 100, version % 100);
  printf("isa=%s\n", qk_isa_name(qk_active_isa()));
  return 0;
}
