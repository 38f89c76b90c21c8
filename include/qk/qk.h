/// @file
/// qk for C99 and for bindings. Link `qk::c`, or compile `c_api/qk.cpp`.
///
/// A function `qk_name` is C++'s `qk::name`, whose entry gives its shapes and its arithmetic.
/// These rules hold throughout:
///
/// - A call that fails returns why, fills in its `error`, and writes nothing else.
/// - Start every struct at zero. A field left at zero has C++'s default, or else the call refuses
///   it. A number for which neither is possible, such as an axis or a gain, is an argument.
/// - A struct that starts with `struct_size` may gain fields in a later release: set that to its
///   `sizeof`. The other structs never change.
/// - qk keeps no pointer after a call, except to memory that a handle was made or opened in.
#ifndef QK_QK_H
#define QK_QK_H

// NOLINTBEGIN(modernize-use-using): this is C.

#include <stddef.h>
#include <stdint.h>

#include "version.hpp"

/// On Windows, define `QK_C_SHARED` to use the DLL, and `QK_C_EXPORTS` to build it.
#if defined(_WIN32) && defined(QK_C_EXPORTS)
#define QK_API __declspec(dllexport)
#elif defined(_WIN32) && defined(QK_C_SHARED)
#define QK_API __declspec(dllimport)
#elif defined(__GNUC__) && !defined(_WIN32)
#define QK_API __attribute__((visibility("default")))
#else
#define QK_API
#endif

/// Marks an argument that may be NULL: no such tensor, or every default. `error` always may be,
/// and so may an array of no elements.
#define QK_OPTIONAL

#ifdef __cplusplus
extern "C" {
#endif

/// @name Errors and the version
/// @{

/// 0 is false, and anything else is true.
typedef int32_t qk_bool;

/// qk::StatusCode. A later release may add codes, so test for `QK_OK`.
typedef int32_t qk_status;
enum {
  QK_OK = 0,
  QK_INVALID_ARGUMENT = 1,  ///< The call is wrong.
  QK_UNSUPPORTED = 2,       ///< It is beyond a limit, or needs a newer library.
  QK_OUT_OF_MEMORY = 3,
  /// Threads could not start, or your callback threw. The latter may leave the output half written.
  QK_SYSTEM_ERROR = 100
};

/// Why a call failed. It is yours, so threads share nothing. A call that succeeds leaves it alone.
typedef struct qk_error {
  qk_status code;
  char message[252];  ///< "argument: what is wrong with it", and a final null.
} qk_error;

/// The `QK_VERSION` of the library that runs, which may be newer than this header's.
QK_API int32_t qk_version(void);

/// @}
/// @name Instruction sets
/// @{

/// qk::Isa.
typedef int32_t qk_isa;
enum {
  QK_ISA_PORTABLE = 0,
  QK_ISA_AVX2 = 1,
  QK_ISA_AVX_VNNI = 2,
  QK_ISA_AVX512 = 3,
  QK_ISA_AVX512_VNNI = 4,
  QK_ISA_AMX = 5,
  QK_ISA_NEON = 6,
  QK_ISA_NEON_DOT = 7,
  QK_ISA_NEON_I8MM = 8,
  QK_ISA_WASM_SIMD128 = 9
};

/// The sets that the library can name are the numbers below this.
QK_API int32_t qk_isa_count(void);
/// qk::isa_name. The text is static, and is "unknown" for a number that names no set.
QK_API const char* qk_isa_name(qk_isa isa);
/// qk::parse_isa.
QK_API qk_status qk_parse_isa(const char* name, qk_isa* isa, qk_error* error);
/// qk::isa_available.
QK_API qk_bool qk_isa_available(qk_isa isa);
/// qk::active_isa.
QK_API qk_isa qk_active_isa(void);
/// qk::set_max_isa. A shared library has a cap of its own, apart from that of C++ code outside it.
QK_API qk_status qk_set_max_isa(qk_isa cap, qk_error* error);

/// @}
/// @name Threads and memory
/// @{

/// qk::Task.
typedef void (*qk_task)(const void* state, size_t index, size_t worker);

/// Calls `task(state, index, worker)` once for each index below `count`, and returns when all are
/// done. `worker` is below the concurrency, and differs between calls that run at the same time.
typedef void (*qk_run_tasks)(void* host, size_t count, qk_task task, const void* state);

/// qk::ParallelFor.
typedef struct qk_parallel_for {
  size_t concurrency;
  qk_run_tasks run;  ///< NULL: the calling thread.
  void* host;
} qk_parallel_for;

/// qk::Memory, of any alignment. With a NULL `data`, qk allocates what it needs.
typedef struct qk_memory {
  void* data;
  size_t size;
} qk_memory;

/// qk::Context.
typedef struct qk_context {
  size_t struct_size;
  qk_parallel_for parallel;
  qk_memory workspace;  ///< Given this, an operator allocates nothing.
} qk_context;

/// qk::ThreadPool.
typedef struct qk_thread_pool qk_thread_pool;

/// `threads` counts the caller, who also works.
QK_API qk_status qk_thread_pool_create(size_t threads, qk_thread_pool** pool, qk_error* error);
/// Joins the threads.
QK_API void qk_thread_pool_destroy(QK_OPTIONAL qk_thread_pool* pool);
/// qk::ThreadPool::parallel_for, for a context or for your own tasks. Valid while the pool lives.
QK_API qk_status qk_thread_pool_parallel_for(qk_thread_pool* pool, qk_parallel_for* parallel,
                                             qk_error* error);

/// @}
/// @name Tensors
/// Views own nothing, and their strides count elements.
/// @{

/// qk::Type. None is 0, so a forgotten type is an error.
typedef int32_t qk_type;
enum { QK_TYPE_UINT8 = 1, QK_TYPE_INT8 = 2, QK_TYPE_INT32 = 3, QK_TYPE_FLOAT32 = 4 };

/// qk::Matrix.
typedef struct qk_matrix {
  void* data;
  qk_type type;
  size_t rows;
  size_t columns;
  size_t row_stride;  ///< 0 means `columns`.
} qk_matrix;

/// A qk_matrix that is only read.
typedef struct qk_const_matrix {
  const void* data;
  qk_type type;
  size_t rows;
  size_t columns;
  size_t row_stride;
} qk_const_matrix;

/// qk::Image, which is NHWC.
typedef struct qk_image {
  void* data;
  qk_type type;
  size_t batch;
  size_t height;
  size_t width;
  size_t channels;
  size_t pixel_stride;  ///< 0 means `channels`.
  size_t row_stride;    ///< 0 means width * pixel stride.
  size_t batch_stride;  ///< 0 means height * row stride.
} qk_image;

/// A qk_image that is only read.
typedef struct qk_const_image {
  const void* data;
  qk_type type;
  size_t batch;
  size_t height;
  size_t width;
  size_t channels;
  size_t pixel_stride;
  size_t row_stride;
  size_t batch_stride;
} qk_const_image;

/// qk::Tensor.
typedef struct qk_tensor {
  void* data;
  qk_type type;
  size_t rank;  ///< Up to 8. 0 is a scalar.
  const size_t* shape;
  const size_t* strides;  ///< NULL means packed, last axis fastest.
} qk_tensor;

/// A qk_tensor that is only read. It may have strides of 0.
typedef struct qk_const_tensor {
  const void* data;
  qk_type type;
  size_t rank;
  const size_t* shape;
  const size_t* strides;
} qk_const_tensor;

/// @}
/// @name Quantization
/// @{

/// qk::Rounding.
typedef int32_t qk_rounding;
enum {
  QK_ROUNDING_ORT = 0,
  QK_ROUNDING_TFLITE = 1,
  QK_ROUNDING_TFLITE_SINGLE = 2,
  QK_ROUNDING_TVM_UPWARD = 3,
  QK_ROUNDING_TVM_NEAREST = 4
};

/// qk::Quantization. Where it counts, a scale of 0 is an error.
typedef struct qk_quantization {
  float scale;
  int32_t zero_point;
} qk_quantization;

/// qk::PerChannel: one value for all channels, or one for each. NULL and 0 give the default.
typedef struct qk_floats {
  const float* values;
  size_t count;
} qk_floats;

/// As qk_floats.
typedef struct qk_integers {
  const int32_t* values;
  size_t count;
} qk_integers;

/// qk::ChannelQuantization.
typedef struct qk_channel_quantization {
  qk_floats scale;         ///< The default is 1.
  qk_integers zero_point;  ///< The default is 0.
} qk_channel_quantization;

/// qk::FixedPoint: `multiplier * 2^(shift - 31)`. Both fields are taken as they are.
typedef struct qk_fixed_point {
  int32_t multiplier;
  int32_t shift;
} qk_fixed_point;

/// qk::ChannelFixedPoint. Neither field has a default.
typedef struct qk_channel_fixed_point {
  qk_integers multiplier;
  qk_integers shift;
} qk_channel_fixed_point;

/// qk::BinaryFixedPoint. Give all that the operator uses.
typedef struct qk_binary_fixed_point {
  qk_fixed_point a;
  qk_fixed_point b;
  qk_fixed_point y;
} qk_binary_fixed_point;

/// Which bounds a qk_activation has.
typedef int32_t qk_activation_kind;
enum {
  QK_ACTIVATION_NONE = 0,
  QK_ACTIVATION_RELU = 1,
  QK_ACTIVATION_RELU6 = 2,
  QK_ACTIVATION_CLAMP = 3
};

/// qk::Activation. The bounds are in real units, and are 0 unless the kind is a clamp.
typedef struct qk_activation {
  qk_activation_kind kind;
  float min;
  float max;
} qk_activation;

/// qk::UnaryParams.
typedef struct qk_unary_params {
  size_t struct_size;
  qk_quantization x;
  qk_quantization y;
  qk_activation activation;
  qk_rounding rounding;
  const qk_fixed_point* multiplier;
} qk_unary_params;

/// qk::QuantizeParams.
typedef struct qk_quantize_params {
  size_t struct_size;
  qk_channel_quantization quantization;
  qk_activation activation;
  qk_rounding rounding;
} qk_quantize_params;

/// qk::RequantizeParams.
typedef struct qk_requantize_params {
  size_t struct_size;
  qk_channel_quantization x;
  qk_channel_quantization y;
  qk_activation activation;
  qk_rounding rounding;
  const qk_channel_fixed_point* multipliers;
} qk_requantize_params;

/// qk::RowQuantization.
typedef struct qk_row_quantization {
  size_t struct_size;
  float* scales;
  int32_t* zero_points;
  qk_bool symmetric;
  size_t rotation;
} qk_row_quantization;

/// qk::QuantizeWeightsParams.
typedef struct qk_quantize_weights_params {
  size_t struct_size;
  int32_t axis;
  size_t rotation;
} qk_quantize_weights_params;

/// qk::quantize. `axis` is that of the channels, and a negative one counts from the end.
QK_API qk_status qk_quantize(const qk_const_tensor* x, const qk_tensor* y, int32_t axis,
                             const qk_quantize_params* params,
                             QK_OPTIONAL const qk_context* context, qk_error* error);
/// qk::dequantize.
QK_API qk_status qk_dequantize(const qk_const_tensor* x, const qk_tensor* y, int32_t axis,
                               const qk_quantize_params* params,
                               QK_OPTIONAL const qk_context* context, qk_error* error);
/// qk::requantize.
QK_API qk_status qk_requantize(const qk_const_tensor* x, const qk_tensor* y, int32_t axis,
                               const qk_requantize_params* params,
                               QK_OPTIONAL const qk_context* context, qk_error* error);
/// qk::quantize_dynamic.
QK_API qk_status qk_quantize_dynamic(const qk_const_tensor* x, const qk_tensor* y,
                                     qk_quantization* chosen, QK_OPTIONAL const qk_context* context,
                                     qk_error* error);
/// qk::quantize_dynamic_rows.
QK_API qk_status qk_quantize_dynamic_rows(const qk_const_matrix* x, const qk_matrix* y,
                                          float* scales, int32_t* zero_points,
                                          QK_OPTIONAL const qk_context* context, qk_error* error);
/// qk::quantize_rows.
QK_API qk_status qk_quantize_rows(const qk_const_matrix* x, const qk_matrix* y,
                                  const qk_row_quantization* rows,
                                  QK_OPTIONAL const qk_context* context, qk_error* error);
/// qk::quantize_weights.
QK_API qk_status qk_quantize_weights(const qk_const_matrix* weights, const qk_matrix* y,
                                     float* scales,
                                     QK_OPTIONAL const qk_quantize_weights_params* params,
                                     QK_OPTIONAL const qk_context* context, qk_error* error);
/// qk::rotate_rows.
QK_API qk_status qk_rotate_rows(const qk_const_matrix* x, const qk_matrix* y, size_t rotation,
                                QK_OPTIONAL const qk_context* context, qk_error* error);

/// @}
/// @name Element-wise operators
/// @{

/// qk::BinaryParams.
typedef struct qk_binary_params {
  size_t struct_size;
  qk_quantization a;
  qk_quantization b;
  qk_quantization y;
  qk_activation activation;
  qk_rounding rounding;
  const qk_binary_fixed_point* multipliers;
} qk_binary_params;

/// qk::qadd.
QK_API qk_status qk_qadd(const qk_const_tensor* a, const qk_const_tensor* b, const qk_tensor* y,
                         const qk_binary_params* params, QK_OPTIONAL const qk_context* context,
                         qk_error* error);
/// qk::qsub.
QK_API qk_status qk_qsub(const qk_const_tensor* a, const qk_const_tensor* b, const qk_tensor* y,
                         const qk_binary_params* params, QK_OPTIONAL const qk_context* context,
                         qk_error* error);
/// qk::qmul.
QK_API qk_status qk_qmul(const qk_const_tensor* a, const qk_const_tensor* b, const qk_tensor* y,
                         const qk_binary_params* params, QK_OPTIONAL const qk_context* context,
                         qk_error* error);

/// qk::LookupTable. You may also fill it yourself.
typedef struct qk_lookup_table {
  qk_type x_type;
  qk_type y_type;
  uint8_t bytes[256];  ///< y's byte for each of x's bytes.
  qk_quantization y;
} qk_lookup_table;

/// A function to tabulate. The next five are such functions, and ignore `host`.
typedef double (*qk_real_function)(double x, void* host);

/// qk::sigmoid.
QK_API double qk_sigmoid(double x, QK_OPTIONAL void* host);
/// qk::tanh.
QK_API double qk_tanh(double x, QK_OPTIONAL void* host);
/// qk::hard_swish.
QK_API double qk_hard_swish(double x, QK_OPTIONAL void* host);
/// qk::gelu.
QK_API double qk_gelu(double x, QK_OPTIONAL void* host);
/// qk::gelu_tanh.
QK_API double qk_gelu_tanh(double x, QK_OPTIONAL void* host);

/// qk::lookup_table. It calls `function(x, host)` for each code, on the calling thread.
QK_API qk_status qk_lookup_table_fill(qk_type x_type, qk_type y_type, const qk_unary_params* params,
                                      qk_real_function function, QK_OPTIONAL void* host,
                                      qk_lookup_table* table, qk_error* error);
/// qk::qlookup.
QK_API qk_status qk_qlookup(const qk_const_tensor* x, const qk_lookup_table* table,
                            const qk_tensor* y, QK_OPTIONAL const qk_context* context,
                            qk_error* error);

/// qk::FloatFunction.
typedef int32_t qk_float_function;
enum {
  QK_FLOAT_FUNCTION_IDENTITY = 0,
  QK_FLOAT_FUNCTION_GELU = 1,
  QK_FLOAT_FUNCTION_GELU_TANH = 2,
  QK_FLOAT_FUNCTION_SILU = 3,
  QK_FLOAT_FUNCTION_SIGMOID = 4,
  QK_FLOAT_FUNCTION_TANH = 5,
  QK_FLOAT_FUNCTION_EXP = 6,
  QK_FLOAT_FUNCTION_ERF = 7
};

/// qk::FloatCombine.
typedef int32_t qk_float_combine;
enum { QK_FLOAT_COMBINE_NONE = 0, QK_FLOAT_COMBINE_ADD = 1, QK_FLOAT_COMBINE_MULTIPLY = 2 };

/// qk::FloatStep.
typedef struct qk_float_step_params {
  size_t struct_size;
  qk_float_function function;
  qk_float_combine combine;
  qk_activation activation;
} qk_float_step_params;

/// qk::float_step. The operand is for a step that combines.
QK_API qk_status qk_float_step(const qk_const_tensor* x, QK_OPTIONAL const qk_const_tensor* operand,
                               const qk_tensor* y, const qk_float_step_params* step,
                               QK_OPTIONAL const qk_context* context, qk_error* error);

/// qk::RemapParams.
typedef struct qk_remap_params {
  size_t struct_size;
  const int32_t* const* sources;  ///< A list or NULL for each of y's axes. NULL is no list at all.
  const void* fill;
} qk_remap_params;

/// qk::copy.
QK_API qk_status qk_copy(const qk_const_tensor* x, const qk_tensor* y,
                         QK_OPTIONAL const qk_context* context, qk_error* error);
/// qk::remap.
QK_API qk_status qk_remap(const qk_const_tensor* x, const qk_tensor* y,
                          const qk_remap_params* params, QK_OPTIONAL const qk_context* context,
                          qk_error* error);

/// @}
/// @name Windows and pools
/// @{

/// qk::Size2.
typedef struct qk_size2 {
  size_t height;
  size_t width;
} qk_size2;

/// qk::Padding.
typedef struct qk_padding {
  size_t top;
  size_t left;
  size_t bottom;
  size_t right;
} qk_padding;

/// qk::PadMode.
typedef int32_t qk_pad_mode;
enum { QK_PAD_MODE_GIVEN = 0, QK_PAD_MODE_SAME_UPPER = 1, QK_PAD_MODE_SAME_LOWER = 2 };

/// qk::Window.
typedef struct qk_window {
  qk_size2 kernel;    ///< It has no default.
  qk_size2 stride;    ///< 0 means 1.
  qk_size2 dilation;  ///< 0 means 1.
  qk_padding padding;
  qk_pad_mode pad_mode;
} qk_window;

/// qk::PoolParams.
typedef struct qk_pool_params {
  size_t struct_size;
  qk_window window;
  qk_quantization x;
  qk_quantization y;
  qk_activation activation;
  qk_bool ceil_mode;
  qk_bool count_padding;
  qk_rounding rounding;
  const qk_fixed_point* multiplier;
} qk_pool_params;

/// qk::pool_output_size, for an input of this height and width.
QK_API qk_status qk_pool_output_size(const qk_pool_params* params, size_t height, size_t width,
                                     qk_size2* size, qk_error* error);
/// qk::max_pool.
QK_API qk_status qk_max_pool(const qk_const_image* x, const qk_image* y,
                             const qk_pool_params* params, QK_OPTIONAL const qk_context* context,
                             qk_error* error);
/// qk::average_pool.
QK_API qk_status qk_average_pool(const qk_const_image* x, const qk_image* y,
                                 const qk_pool_params* params,
                                 QK_OPTIONAL const qk_context* context, qk_error* error);
/// qk::global_average_pool.
QK_API qk_status qk_global_average_pool(const qk_const_image* x, const qk_image* y,
                                        const qk_unary_params* params,
                                        QK_OPTIONAL const qk_context* context, qk_error* error);

/// @}
/// @name Layers
/// Pack the weights once, make an output stage once, and run from any number of threads.
/// @{

/// qk::PackedWeights.
typedef struct qk_packed_weights qk_packed_weights;

/// qk::PackOptions.
typedef struct qk_pack_options {
  size_t struct_size;
  qk_memory memory;
  qk_bool compact;
  qk_size2 typical_input;
  size_t typical_rows;
} qk_pack_options;

/// qk::DenseLayout.
typedef int32_t qk_dense_layout;
enum { QK_DENSE_LAYOUT_NK = 0, QK_DENSE_LAYOUT_KN = 1 };

/// qk::DenseDesc.
typedef struct qk_dense_desc {
  size_t struct_size;
  size_t output_channels;
  size_t input_channels;
  qk_channel_quantization quantization;
  qk_dense_layout layout;
} qk_dense_desc;

/// qk::ConvLayout.
typedef int32_t qk_conv_layout;
enum {
  QK_CONV_LAYOUT_OIHW = 0,
  QK_CONV_LAYOUT_OHWI = 1,
  QK_CONV_LAYOUT_HWIO = 2,
  QK_CONV_LAYOUT_IOHW = 3
};

/// qk::ConvDesc and qk::ConvTransposeDesc.
typedef struct qk_conv_desc {
  size_t struct_size;
  size_t output_channels;
  size_t input_channels;
  qk_window window;
  qk_channel_quantization quantization;
  size_t groups;  ///< 0 means 1.
  qk_conv_layout layout;
  qk_size2 output_padding;  ///< Only for a transposed convolution.
} qk_conv_desc;

/// qk::packed_dense_size.
QK_API qk_status qk_packed_dense_size(const qk_dense_desc* desc,
                                      QK_OPTIONAL const qk_pack_options* options, size_t* size,
                                      qk_error* error);
/// qk::packed_conv_size.
QK_API qk_status qk_packed_conv_size(const qk_conv_desc* desc,
                                     QK_OPTIONAL const qk_pack_options* options, size_t* size,
                                     qk_error* error);
/// qk::packed_conv_transpose_size.
QK_API qk_status qk_packed_conv_transpose_size(const qk_conv_desc* desc,
                                               QK_OPTIONAL const qk_pack_options* options,
                                               size_t* size, qk_error* error);
/// qk::pack_dense.
QK_API qk_status qk_pack_dense(const void* weights, qk_type type, const qk_dense_desc* desc,
                               QK_OPTIONAL const qk_pack_options* options,
                               qk_packed_weights** packed, qk_error* error);
/// qk::pack_conv.
QK_API qk_status qk_pack_conv(const void* weights, qk_type type, const qk_conv_desc* desc,
                              QK_OPTIONAL const qk_pack_options* options,
                              qk_packed_weights** packed, qk_error* error);
/// qk::pack_conv_transpose.
QK_API qk_status qk_pack_conv_transpose(const void* weights, qk_type type, const qk_conv_desc* desc,
                                        QK_OPTIONAL const qk_pack_options* options,
                                        qk_packed_weights** packed, qk_error* error);
/// Weights in your memory need this too, for their handle.
QK_API void qk_packed_weights_destroy(QK_OPTIONAL qk_packed_weights* weights);

/// qk::PackedWeights::isa. Every such getter answers for NULL as for an empty object: 0, or "".
QK_API qk_isa qk_packed_weights_isa(QK_OPTIONAL const qk_packed_weights* weights);
/// qk::PackedWeights::output_channels.
QK_API size_t qk_packed_weights_output_channels(QK_OPTIONAL const qk_packed_weights* weights);
/// qk::PackedWeights::size_bytes.
QK_API size_t qk_packed_weights_size_bytes(QK_OPTIONAL const qk_packed_weights* weights);
/// qk::PackedWeights::algorithm. The text lives as long as the weights.
QK_API const char* qk_packed_weights_algorithm(QK_OPTIONAL const qk_packed_weights* weights);

/// qk::OutputStage.
typedef struct qk_output_stage qk_output_stage;

/// qk::Bias: int32 or float32 values, one for each output channel, or none.
typedef struct qk_bias {
  const void* data;
  qk_type type;
  size_t count;
} qk_bias;

/// qk::ResidualAdd.
typedef struct qk_residual_add {
  size_t struct_size;
  qk_quantization residual;
  qk_quantization sum;
  qk_activation activation;
  qk_bool residual_first;
  const qk_binary_fixed_point* multipliers;
} qk_residual_add;

/// The arguments of qk::output_stage, and then qk::StageOptions.
typedef struct qk_output_stage_desc {
  size_t struct_size;
  qk_type type;  ///< Of y.
  qk_channel_quantization input;
  qk_quantization output;  ///< For an 8-bit y.
  qk_bias bias;
  qk_activation activation;
  qk_rounding rounding;
  const qk_channel_fixed_point* multipliers;
  qk_floats gain;   ///< The default is 1.
  qk_floats shift;  ///< The default is 0.
  qk_floats slope;  ///< The default is 1.
  const qk_lookup_table* table;
  const qk_residual_add* residual;
  qk_memory memory;
  const qk_float_step_params* float_step;  ///< As qk::stage_step takes it.
  qk_bool dynamic;
} qk_output_stage_desc;

/// qk::output_stage_size.
QK_API qk_status qk_output_stage_size(const qk_packed_weights* weights,
                                      const qk_output_stage_desc* desc, size_t* size,
                                      qk_error* error);
/// qk::output_stage.
QK_API qk_status qk_output_stage_create(const qk_packed_weights* weights,
                                        const qk_output_stage_desc* desc, qk_output_stage** stage,
                                        qk_error* error);
/// Before or after its weights.
QK_API void qk_output_stage_destroy(QK_OPTIONAL qk_output_stage* stage);

/// qk::DenseExtras.
typedef struct qk_dense_extras {
  size_t struct_size;
  const qk_channel_quantization* input;
  const qk_const_matrix* residual;
} qk_dense_extras;

/// qk::ConvExtras.
typedef struct qk_conv_extras {
  size_t struct_size;
  const qk_channel_quantization* input;
  const qk_const_image* residual;
} qk_conv_extras;

/// qk::dense_workspace_size.
QK_API qk_status qk_dense_workspace_size(const qk_packed_weights* weights, size_t rows,
                                         size_t concurrency, size_t* size, qk_error* error);
/// qk::conv_workspace_size, for an input of this batch, height and width.
QK_API qk_status qk_conv_workspace_size(const qk_packed_weights* weights, size_t batch,
                                        size_t height, size_t width, size_t concurrency,
                                        size_t* size, qk_error* error);
/// qk::conv_output_size, for an input of this height and width.
QK_API qk_status qk_conv_output_size(const qk_packed_weights* weights, size_t height, size_t width,
                                     qk_size2* size, qk_error* error);
/// qk::qdense.
QK_API qk_status qk_qdense(const qk_const_matrix* x, const qk_packed_weights* weights,
                           const qk_output_stage* stage, const qk_matrix* y,
                           QK_OPTIONAL const qk_dense_extras* extras,
                           QK_OPTIONAL const qk_context* context, qk_error* error);
/// qk::qconv.
QK_API qk_status qk_qconv(const qk_const_image* x, const qk_packed_weights* weights,
                          const qk_output_stage* stage, const qk_image* y,
                          QK_OPTIONAL const qk_conv_extras* extras,
                          QK_OPTIONAL const qk_context* context, qk_error* error);
/// qk::qconv_transpose.
QK_API qk_status qk_qconv_transpose(const qk_const_image* x, const qk_packed_weights* weights,
                                    const qk_output_stage* stage, const qk_image* y,
                                    QK_OPTIONAL const qk_conv_extras* extras,
                                    QK_OPTIONAL const qk_context* context, qk_error* error);

/// @}
/// @name Products without packing
/// @{

/// qk::MatmulParams.
typedef struct qk_matmul_params {
  size_t struct_size;
  qk_channel_quantization a;
  qk_channel_quantization b;
  qk_quantization y;
  qk_activation activation;
  qk_rounding rounding;
  const qk_channel_fixed_point* multipliers;
  qk_bool a_per_matrix;
  qk_bool b_per_matrix;
} qk_matmul_params;

/// qk::FloatMatmulParams.
typedef struct qk_float_matmul_params {
  size_t struct_size;
  const float* bias;
  qk_activation activation;
} qk_float_matmul_params;

/// qk::FloatConvParams.
typedef struct qk_float_conv_params {
  size_t struct_size;
  qk_window window;
  size_t groups;  ///< 0 means 1.
  const float* bias;
  qk_activation activation;
} qk_float_conv_params;

/// qk::matmul_workspace_size.
QK_API qk_status qk_matmul_workspace_size(size_t a_rank, const size_t* a_shape, size_t b_rank,
                                          const size_t* b_shape, size_t concurrency, size_t* size,
                                          qk_error* error);
/// qk::qmatmul. `gain` multiplies the real result, and is usually 1.
QK_API qk_status qk_qmatmul(const qk_const_tensor* a, const qk_const_tensor* b, const qk_tensor* y,
                            float gain, const qk_matmul_params* params,
                            QK_OPTIONAL const qk_context* context, qk_error* error);
/// qk::float_matmul_workspace_size.
QK_API qk_status qk_float_matmul_workspace_size(size_t concurrency, size_t* size, qk_error* error);
/// qk::float_matmul. `scale` multiplies each sum, and is usually 1.
QK_API qk_status qk_float_matmul(const qk_const_tensor* a, const qk_const_tensor* b,
                                 const qk_tensor* y, float scale,
                                 QK_OPTIONAL const qk_float_matmul_params* params,
                                 QK_OPTIONAL const qk_context* context, qk_error* error);
/// qk::float_conv_workspace_size.
QK_API qk_status qk_float_conv_workspace_size(size_t concurrency, size_t* size, qk_error* error);
/// qk::float_conv.
QK_API qk_status qk_float_conv(const qk_const_image* x, const float* weights, const qk_image* y,
                               const qk_float_conv_params* params,
                               QK_OPTIONAL const qk_context* context, qk_error* error);

/// @}
/// @name Block-scaled weights
/// @{

/// qk::BlockWeights.
typedef struct qk_block_weights qk_block_weights;

/// qk::GgufType. The values are GGUF's own.
typedef int32_t qk_gguf_type;
enum {
  QK_GGUF_TYPE_Q4_0 = 2,
  QK_GGUF_TYPE_Q4_1 = 3,
  QK_GGUF_TYPE_Q5_0 = 6,
  QK_GGUF_TYPE_Q5_1 = 7,
  QK_GGUF_TYPE_Q8_0 = 8,
  QK_GGUF_TYPE_Q4_K = 12,
  QK_GGUF_TYPE_Q5_K = 13,
  QK_GGUF_TYPE_Q6_K = 14,
  QK_GGUF_TYPE_IQ4_NL = 20,
  QK_GGUF_TYPE_MXFP4 = 39
};

/// qk::GgufDesc.
typedef struct qk_gguf_desc {
  size_t struct_size;
  qk_gguf_type type;
  size_t output_channels;
  size_t input_channels;
  const void* data;
  size_t size;
} qk_gguf_desc;

/// qk::BlockElement. None is 0.
typedef int32_t qk_block_element;
enum {
  QK_BLOCK_ELEMENT_UINT4 = 1,
  QK_BLOCK_ELEMENT_INT4 = 2,
  QK_BLOCK_ELEMENT_UINT8 = 3,
  QK_BLOCK_ELEMENT_INT8 = 4,
  QK_BLOCK_ELEMENT_FLOAT16 = 5,
  QK_BLOCK_ELEMENT_FLOAT32 = 6
};

/// qk::BlockArray.
typedef struct qk_block_array {
  const void* data;
  size_t size;
  qk_block_element type;
  size_t channel_stride;  ///< 0 means the length of a channel.
  size_t depth_stride;    ///< 0 means 1.
} qk_block_array;

/// qk::BlockDesc.
typedef struct qk_block_desc {
  size_t struct_size;
  size_t output_channels;
  size_t input_channels;
  size_t block_size;  ///< It has no default.
  qk_block_array codes;
  qk_block_array scales;
  qk_block_array zero_points;
  int32_t zero_point;
  qk_bool as_matmul_nbits;  ///< Lets qk::as_matmul_nbits fill in the strides and the zero point.
} qk_block_desc;

/// qk::BlockDenseParams.
typedef struct qk_block_dense_params {
  size_t struct_size;
  const float* bias;
  const qk_float_step_params* step;
  const qk_const_matrix* operand;
  qk_bool keep_floats;
} qk_block_dense_params;

/// qk::gguf_size.
QK_API qk_status qk_gguf_size(const qk_gguf_desc* desc, size_t* size, qk_error* error);
/// qk::packed_gguf_size.
QK_API qk_status qk_packed_gguf_size(const qk_gguf_desc* desc, size_t* size, qk_error* error);
/// qk::packed_blocks_size.
QK_API qk_status qk_packed_blocks_size(const qk_block_desc* desc, size_t* size, qk_error* error);
/// qk::pack_gguf.
QK_API qk_status qk_pack_gguf(const qk_gguf_desc* desc, QK_OPTIONAL const qk_memory* memory,
                              qk_block_weights** packed, qk_error* error);
/// qk::pack_blocks.
QK_API qk_status qk_pack_blocks(const qk_block_desc* desc, QK_OPTIONAL const qk_memory* memory,
                                qk_block_weights** packed, qk_error* error);
/// Weights in your memory need this too, for their handle.
QK_API void qk_block_weights_destroy(QK_OPTIONAL qk_block_weights* weights);

/// qk::BlockWeights::output_channels.
QK_API size_t qk_block_weights_output_channels(QK_OPTIONAL const qk_block_weights* weights);
/// qk::BlockWeights::input_channels.
QK_API size_t qk_block_weights_input_channels(QK_OPTIONAL const qk_block_weights* weights);
/// qk::BlockWeights::activation_block.
QK_API size_t qk_block_weights_activation_block(QK_OPTIONAL const qk_block_weights* weights);
/// qk::BlockWeights::size_bytes.
QK_API size_t qk_block_weights_size_bytes(QK_OPTIONAL const qk_block_weights* weights);

/// qk::read_block_rows.
QK_API qk_status qk_read_block_rows(const qk_block_weights* weights, size_t first,
                                    const qk_matrix* y, qk_error* error);
/// qk::block_dense_workspace_size.
QK_API qk_status qk_block_dense_workspace_size(const qk_block_weights* weights, size_t rows,
                                               size_t concurrency, size_t* size, qk_error* error);
/// qk::block_dense, from floats.
QK_API qk_status qk_block_dense(const qk_const_matrix* x, const qk_block_weights* weights,
                                const qk_matrix* y, QK_OPTIONAL const qk_block_dense_params* params,
                                QK_OPTIONAL const qk_context* context, qk_error* error);
/// qk::quantize_blocks.
QK_API qk_status qk_quantize_blocks(const qk_const_matrix* x, const qk_matrix* codes, float* scales,
                                    size_t block_size, QK_OPTIONAL const qk_context* context,
                                    qk_error* error);
/// qk::block_dense, from the qk::BlockCodes that qk_quantize_blocks wrote.
QK_API qk_status qk_block_dense_from_codes(const qk_const_matrix* codes, const float* scales,
                                           size_t block_size, const qk_block_weights* weights,
                                           const qk_matrix* y,
                                           QK_OPTIONAL const qk_block_dense_params* params,
                                           QK_OPTIONAL const qk_context* context, qk_error* error);

/// @}
/// @name Normalization, softmax and rotary embeddings
/// @{

/// qk::NormParams.
typedef struct qk_norm_params {
  size_t struct_size;
  qk_floats gain;   ///< The default is 1.
  qk_floats shift;  ///< The default is 0.
  qk_quantization x;
  qk_quantization y;
  qk_quantization residual;
} qk_norm_params;

/// qk::NormExtras.
typedef struct qk_norm_extras {
  size_t struct_size;
  const qk_const_matrix* residual;
  const qk_matrix* sum;
  const qk_matrix* floats;
  const qk_row_quantization* rows;
} qk_norm_extras;

/// qk::layer_norm.
QK_API qk_status qk_layer_norm(const qk_const_matrix* x, const qk_matrix* y, float epsilon,
                               QK_OPTIONAL const qk_norm_params* params,
                               QK_OPTIONAL const qk_norm_extras* extras,
                               QK_OPTIONAL const qk_context* context, qk_error* error);
/// qk::rms_norm.
QK_API qk_status qk_rms_norm(const qk_const_matrix* x, const qk_matrix* y, float epsilon,
                             QK_OPTIONAL const qk_norm_params* params,
                             QK_OPTIONAL const qk_norm_extras* extras,
                             QK_OPTIONAL const qk_context* context, qk_error* error);
/// qk::group_norm. `groups` and `axis` are qk::ChannelGroups.
QK_API qk_status qk_group_norm(const qk_const_tensor* x, const qk_tensor* y, size_t groups,
                               int32_t axis, float epsilon,
                               QK_OPTIONAL const qk_norm_params* params,
                               QK_OPTIONAL const qk_context* context, qk_error* error);

/// qk::SoftmaxParams.
typedef struct qk_softmax_params {
  size_t struct_size;
  qk_quantization x;
  qk_quantization y;
  qk_rounding rounding;
} qk_softmax_params;

/// qk::MaskedSoftmaxParams.
typedef struct qk_masked_softmax_params {
  size_t struct_size;
  qk_bool causal;
  const qk_const_tensor* key_counts;
  const qk_const_tensor* mask;
} qk_masked_softmax_params;

/// qk::qsoftmax. A negative axis counts from the end.
QK_API qk_status qk_qsoftmax(const qk_const_tensor* x, const qk_tensor* y, int32_t axis,
                             const qk_softmax_params* params, QK_OPTIONAL const qk_context* context,
                             qk_error* error);
/// qk::masked_softmax: `y = softmax(x * scale + mask)`.
QK_API qk_status qk_masked_softmax(const qk_const_tensor* x, const qk_tensor* y, float scale,
                                   QK_OPTIONAL const qk_masked_softmax_params* params,
                                   QK_OPTIONAL const qk_context* context, qk_error* error);

/// qk::RotaryPairing.
typedef int32_t qk_rotary_pairing;
enum { QK_ROTARY_PAIRING_HALVES = 0, QK_ROTARY_PAIRING_NEIGHBOURS = 1 };

/// qk::RotaryParams.
typedef struct qk_rotary_params {
  size_t struct_size;
  qk_const_matrix cosines;
  qk_const_matrix sines;
  qk_rotary_pairing pairing;
  size_t first_position;
  const qk_const_tensor* positions;
} qk_rotary_params;

/// qk::RotaryFrequencies.
typedef struct qk_rotary_tables_params {
  size_t struct_size;
  float base;  ///< 0 means 10,000.
  const float* each;
} qk_rotary_tables_params;

/// qk::rotary_embedding. `token_axis` is -2 for `[..., tokens, head size]`.
QK_API qk_status qk_rotary_embedding(const qk_const_tensor* x, const qk_tensor* y,
                                     int32_t token_axis, const qk_rotary_params* params,
                                     QK_OPTIONAL const qk_context* context, qk_error* error);
/// qk::rotary_tables.
QK_API qk_status qk_rotary_tables(const qk_matrix* cosines, const qk_matrix* sines,
                                  QK_OPTIONAL const qk_rotary_tables_params* params,
                                  QK_OPTIONAL const qk_context* context, qk_error* error);
/// qk::rotary_frequencies.
QK_API qk_status qk_rotary_frequencies(float base, float* frequencies, size_t pairs,
                                       qk_error* error);

/// @}
/// @name Attention
/// `scale` is usually 1 / sqrt(head size).
/// @{

/// qk::AttentionParams.
typedef struct qk_attention_params {
  size_t struct_size;
  qk_bool causal;
  const int32_t* key_counts;
  const qk_const_tensor* mask;
} qk_attention_params;

/// qk::AttentionIntermediate. All zeros give the default.
typedef struct qk_attention_intermediate {
  qk_type type;
  qk_quantization quantization;
} qk_attention_intermediate;

/// qk::QAttentionParams.
typedef struct qk_qattention_params {
  size_t struct_size;
  qk_quantization q;
  qk_quantization k;
  qk_quantization v;
  qk_quantization y;
  const qk_attention_params* attention;
  qk_attention_intermediate probabilities;  ///< The default is uint8, with a scale of 1 / 255.
  qk_attention_intermediate scores;         ///< The default is float32.
  const qk_lookup_table* table;
  qk_quantization mask;
  qk_attention_intermediate masked_scores;
  qk_bool integer_softmax;
} qk_qattention_params;

/// qk::attention_workspace_size. Both shapes have `rank` lengths.
QK_API qk_status qk_attention_workspace_size(size_t rank, const size_t* k_shape,
                                             const size_t* v_shape, size_t concurrency,
                                             size_t* size, qk_error* error);
/// qk::attention.
QK_API qk_status qk_attention(const qk_const_tensor* q, const qk_const_tensor* k,
                              const qk_const_tensor* v, const qk_tensor* y, float scale,
                              QK_OPTIONAL const qk_attention_params* params,
                              QK_OPTIONAL const qk_context* context, qk_error* error);
/// qk::qattention_workspace_size. Both shapes have `rank` lengths.
QK_API qk_status qk_qattention_workspace_size(size_t rank, const size_t* k_shape,
                                              const size_t* v_shape, size_t concurrency,
                                              size_t* size, qk_error* error);
/// qk::qattention. The softmax applies `scale`, and the first product `gain`, which is usually 1.
QK_API qk_status qk_qattention(const qk_const_tensor* q, const qk_const_tensor* k,
                               const qk_const_tensor* v, const qk_tensor* y, float scale,
                               float gain, const qk_qattention_params* params,
                               QK_OPTIONAL const qk_context* context, qk_error* error);

/// qk::KvCache. Any number of threads may attend to it at once, while none changes it.
typedef struct qk_kv_cache qk_kv_cache;

/// qk::KvCacheDesc.
typedef struct qk_kv_cache_desc {
  size_t struct_size;
  size_t heads;
  size_t key_size;
  size_t value_size;
  size_t capacity;
} qk_kv_cache_desc;

/// qk::kv_cache_size.
QK_API qk_status qk_kv_cache_size(const qk_kv_cache_desc* desc, size_t* size, qk_error* error);
/// qk::kv_cache.
QK_API qk_status qk_kv_cache_create(const qk_kv_cache_desc* desc,
                                    QK_OPTIONAL const qk_memory* memory, qk_kv_cache** cache,
                                    qk_error* error);
/// A cache in your memory needs this too, for its handle.
QK_API void qk_kv_cache_destroy(QK_OPTIONAL qk_kv_cache* cache);

/// qk::KvCache::length, in tokens.
QK_API size_t qk_kv_cache_length(QK_OPTIONAL const qk_kv_cache* cache);
/// From qk::KvCache::desc.
QK_API size_t qk_kv_cache_heads(QK_OPTIONAL const qk_kv_cache* cache);
/// From qk::KvCache::desc.
QK_API size_t qk_kv_cache_key_size(QK_OPTIONAL const qk_kv_cache* cache);
/// From qk::KvCache::desc.
QK_API size_t qk_kv_cache_value_size(QK_OPTIONAL const qk_kv_cache* cache);
/// From qk::KvCache::desc.
QK_API size_t qk_kv_cache_capacity(QK_OPTIONAL const qk_kv_cache* cache);

/// qk::kv_append.
QK_API qk_status qk_kv_append(qk_kv_cache* cache, const qk_const_tensor* k,
                              const qk_const_tensor* v, QK_OPTIONAL const qk_context* context,
                              qk_error* error);
/// qk::kv_roll_back.
QK_API qk_status qk_kv_roll_back(qk_kv_cache* cache, size_t length, qk_error* error);
/// qk::cached_attention_workspace_size.
QK_API qk_status qk_cached_attention_workspace_size(const qk_kv_cache_desc* desc,
                                                    size_t concurrency, size_t* size,
                                                    qk_error* error);
/// qk::cached_attention.
QK_API qk_status qk_cached_attention(const qk_const_tensor* q, const qk_kv_cache* cache,
                                     const qk_tensor* y, float scale,
                                     QK_OPTIONAL const qk_attention_params* params,
                                     QK_OPTIONAL const qk_context* context, qk_error* error);

/// @}
/// @name Stored weights
/// `data` and `size` are the start of what was stored, and the bytes that are readable there.
/// @{

/// qk::stored_alignment.
enum { QK_STORED_ALIGNMENT = 64 };

/// qk::StoredKind. Bytes from a later release may have a kind that has no name here.
typedef int32_t qk_stored_kind;
enum {
  QK_STORED_KIND_DENSE = 1,
  QK_STORED_KIND_CONV = 2,
  QK_STORED_KIND_CONV_TRANSPOSE = 3,
  QK_STORED_KIND_BLOCKS = 4
};

/// qk::OpenOptions.
typedef struct qk_open_options {
  size_t struct_size;
  qk_bool verify_checksum;
  qk_bool copy;
  qk_memory memory;
} qk_open_options;

/// qk::stored_version, of the library that runs.
QK_API uint32_t qk_stored_version(void);
/// qk::stored_size.
QK_API qk_status qk_stored_weights_size(const qk_packed_weights* weights, size_t* size,
                                        qk_error* error);
/// qk::stored_size.
QK_API qk_status qk_stored_block_weights_size(const qk_block_weights* weights, size_t* size,
                                              qk_error* error);
/// qk::store_weights.
QK_API qk_status qk_store_weights(const qk_packed_weights* weights, const qk_memory* memory,
                                  qk_error* error);
/// qk::store_weights.
QK_API qk_status qk_store_block_weights(const qk_block_weights* weights, const qk_memory* memory,
                                        qk_error* error);
/// qk::stored_info. It gives those fields of qk::StoredInfo for which you pass a place.
QK_API qk_status qk_stored_info(const void* data, size_t size, QK_OPTIONAL qk_stored_kind* kind,
                                QK_OPTIONAL uint32_t* version, QK_OPTIONAL size_t* stored_size,
                                qk_error* error);
/// qk::opened_size.
QK_API qk_status qk_opened_size(const void* data, size_t size,
                                QK_OPTIONAL const qk_open_options* options, size_t* needed,
                                qk_error* error);
/// qk::open_weights.
QK_API qk_status qk_open_weights(const void* data, size_t size,
                                 QK_OPTIONAL const qk_open_options* options,
                                 qk_packed_weights** opened, qk_error* error);
/// qk::open_block_weights.
QK_API qk_status qk_open_block_weights(const void* data, size_t size,
                                       QK_OPTIONAL const qk_open_options* options,
                                       qk_block_weights** opened, qk_error* error);
/// qk::PackedWeights::in_place. If so, the stored bytes must outlive the weights.
QK_API qk_bool qk_packed_weights_in_place(QK_OPTIONAL const qk_packed_weights* weights);
/// qk::BlockWeights::in_place. If so, the stored bytes must outlive the weights.
QK_API qk_bool qk_block_weights_in_place(QK_OPTIONAL const qk_block_weights* weights);
/// qk::stored_checksum, of any bytes.
QK_API qk_status qk_stored_checksum(const void* data, size_t size, uint64_t seed,
                                    uint64_t* checksum, qk_error* error);

/// @}

#ifdef __cplusplus
}
#endif

// NOLINTEND(modernize-use-using)

#endif
