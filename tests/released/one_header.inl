// The names that a program gets from one header alone. HAS_X says that it included qk/x.hpp.
namespace one_header {

#ifdef HAS_QADD
#define HAS_TENSORS
using qk::qadd, qk::qsub, qk::BinaryParams, qk::BinaryFixedPoint;
#endif

#ifdef HAS_QMUL
#define HAS_TENSORS
using qk::qmul, qk::BinaryParams, qk::BinaryFixedPoint;
#endif

#ifdef HAS_QLOOKUP
#define HAS_TENSORS
using qk::qlookup, qk::lookup_table, qk::LookupTable, qk::UnaryParams, qk::sigmoid, qk::tanh,
    qk::hard_swish, qk::gelu, qk::gelu_tanh;
#endif

#ifdef HAS_QSOFTMAX
#define HAS_TENSORS
using qk::qsoftmax, qk::SoftmaxParams;
#endif

#ifdef HAS_QUANTIZE
#define HAS_TENSORS
using qk::quantize, qk::dequantize, qk::quantize_dynamic, qk::quantize_dynamic_rows,
    qk::QuantizeParams;
#endif

#ifdef HAS_REQUANTIZE
#define HAS_TENSORS
using qk::requantize, qk::RequantizeParams;
#endif

#ifdef HAS_POOL
#define HAS_TENSORS
using qk::max_pool, qk::average_pool, qk::global_average_pool, qk::pool_output_size, qk::PoolParams,
    qk::UnaryParams, qk::Window, qk::Size2, qk::Padding, qk::PadMode;
#endif

#ifdef HAS_QMATMUL
#define HAS_TENSORS
using qk::qmatmul, qk::matmul_workspace_size, qk::MatmulParams;
#endif

#ifdef HAS_QDENSE
#define HAS_OUTPUT_STAGE
using qk::qdense, qk::pack_dense, qk::packed_dense_size, qk::dense_workspace_size, qk::DenseDesc,
    qk::DenseExtras, qk::DenseLayout;
#endif

#ifdef HAS_QCONV
#define HAS_CONV_DESC
using qk::qconv, qk::pack_conv, qk::packed_conv_size;
#endif

#ifdef HAS_QCONV_TRANSPOSE
#define HAS_CONV_DESC
using qk::qconv_transpose, qk::pack_conv_transpose, qk::packed_conv_transpose_size,
    qk::ConvTransposeDesc;
#endif

#ifdef HAS_CONV_DESC
#define HAS_OUTPUT_STAGE
using qk::conv_output_size, qk::conv_workspace_size, qk::ConvDesc, qk::ConvExtras, qk::ConvLayout,
    qk::Window, qk::Padding, qk::PadMode;
#endif

#ifdef HAS_OUTPUT_STAGE
#define HAS_WEIGHTS
using qk::output_stage, qk::output_stage_size, qk::OutputStage, qk::StageOptions, qk::Bias,
    qk::ResidualAdd, qk::LookupTable, qk::BinaryFixedPoint;
#endif

#ifdef HAS_WEIGHTS
#define HAS_TENSORS
using qk::PackedWeights, qk::PackOptions, qk::Size2;
#endif

#ifdef HAS_TENSORS
#define HAS_ISA
using qk::Type, qk::type_of, qk::Pointer, qk::ConstPointer, qk::Matrix, qk::ConstMatrix, qk::Image,
    qk::ConstImage, qk::Tensor, qk::ConstTensor, qk::Dims, qk::max_rank, qk::Quantization,
    qk::ChannelQuantization, qk::PerChannel, qk::FixedPoint, qk::ChannelFixedPoint, qk::Rounding,
    qk::Activation, qk::relu, qk::relu6, qk::Context, qk::Memory, qk::ParallelFor, qk::Task;
#endif

#ifdef HAS_ISA
using qk::Isa, qk::all_isas, qk::active_isa, qk::set_max_isa, qk::isa_available, qk::isa_name,
    qk::parse_isa, qk::Status, qk::StatusCode, qk::Result;
#endif

#ifdef HAS_THREAD_POOL
using qk::ThreadPool, qk::Context, qk::Memory, qk::ParallelFor, qk::Task;
#endif

}  // namespace one_header

#if QK_VERSION < 100 || \
    QK_VERSION != QK_VERSION_MAJOR * 10000 + QK_VERSION_MINOR * 100 + QK_VERSION_PATCH
#error "Every public header defines the version."
#endif
