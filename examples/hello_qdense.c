// One quantized dense layer with ReLU, in C. With qk installed:
//   cc -std=c99 examples/hello_qdense.c $(pkg-config --cflags --libs qk-c)
#include <qk/qk.h>
#include <stdio.h>

int main(void) {
  const int8_t w[3][4] = {{127, 127, 127, 127}, {-128, 5, 9, -3}, {10, -20, 30, -40}};
  const float w_scales[3] = {0.002F, 0.01F, 0.05F};
  const int32_t bias[3] = {100, -200, 300};
  const uint8_t x[2][4] = {{255, 255, 255, 255}, {0, 64, 192, 128}};
  const float x_scale = 0.02F;
  const int32_t x_zero_point = 128;
  uint8_t y[2][3] = {{0}};

  // The fields that these leave out are zero, which gives the defaults.
  const qk_dense_desc layer = {.struct_size = sizeof layer,
                               .output_channels = 3,
                               .input_channels = 4,
                               .quantization = {.scale = {w_scales, 3}}};
  const qk_output_stage_desc output = {.struct_size = sizeof output,
                                       .type = QK_TYPE_UINT8,
                                       .input = {{&x_scale, 1}, {&x_zero_point, 1}},
                                       .output = {0.025F, 10},
                                       .bias = {bias, QK_TYPE_INT32, 3},
                                       .activation = {.kind = QK_ACTIVATION_RELU}};
  const qk_const_matrix from = {.data = x, .type = QK_TYPE_UINT8, .rows = 2, .columns = 4};
  const qk_matrix to = {.data = y, .type = QK_TYPE_UINT8, .rows = 2, .columns = 3};

  // The first two calls are made once per layer.
  qk_packed_weights* weights = NULL;
  qk_output_stage* stage = NULL;
  qk_error error;
  qk_status status = qk_pack_dense(w, QK_TYPE_INT8, &layer, NULL, &weights, &error);
  if (status == QK_OK) status = qk_output_stage_create(weights, &output, &stage, &error);
  if (status == QK_OK) status = qk_qdense(&from, weights, stage, &to, NULL, NULL, &error);

  if (status == QK_OK) {
    printf("isa: %s\n", qk_isa_name(qk_packed_weights_isa(weights)));
    for (int row = 0; row < 2; ++row) printf("%d %d %d\n", y[row][0], y[row][1], y[row][2]);
  } else {
    (void)fprintf(stderr, "%s\n", error.message);
  }
  qk_output_stage_destroy(stage);
  qk_packed_weights_destroy(weights);
  return status == QK_OK ? 0 : 1;
}
