// An attribute that is ignored changes a model's meaning in silence, so each one must be listed.
#include <algorithm>

#include "operators/operators.hpp"

namespace runner {
namespace {

// Each attribute is " name:type", or " name:choice|choice". With "@2", input 2 replaces it in later
// opsets. An operator that is not here has none.
std::map<std::string, std::string> list_attributes() {
  const std::string window =
      " auto_pad:NOTSET|VALID|SAME_UPPER|SAME_LOWER| kernel_shape:ints pads:ints strides:ints"
      " dilations:ints";
  const std::string average = window + " ceil_mode:0|1 count_include_pad:0|1";
  const std::string product = " alpha:float transA:int transB:int";
  const std::string float8 = " saturate:0|1 round_mode:up|down|nearest";  // Affect no other type.
  const std::pair<std::vector<const char*>, std::string> rows[] = {
      {{"ArgMax", "ArgMin"}, " axis:int keepdims:0|1 select_last_index:0|1"},
      {{"AveragePool"}, average},
      {{"BatchNormalization"}, " epsilon:float momentum:float spatial:1 training_mode:0"},
      {{"Cast"}, " to:int" + float8},
      {{"CastLike"}, float8},
      {{"Clip"}, " min:float@1 max:float@2"},
      {{"Concat", "Flatten", "Gather", "LogSoftmax", "Softmax", "com.microsoft.QLinearConcat"},
       " axis:int"},
      {{"Constant"},
       " value:tensor value_float:float value_floats:floats value_int:int value_ints:ints"},
      {{"ConstantOfShape"}, " value:tensor"},
      {{"Conv", "ConvInteger", "QLinearConv"}, window + " group:int"},
      {{"ConvTranspose"}, window + " group:int output_padding:ints output_shape:ints"},
      {{"DepthToSpace"}, " blocksize:int mode:DCR|CRD"},
      {{"DequantizeLinear"}, " axis:int block_size:int output_dtype:0|1"},
      {{"Dropout"}, " ratio:float seed:int"},
      {{"Elu", "LeakyRelu", "com.microsoft.QLinearLeakyRelu"}, " alpha:float"},
      {{"Gelu"}, " approximate:none|tanh"},
      {{"Gemm"}, product + " beta:float"},
      {{"HardSigmoid"}, " alpha:float beta:float"},
      {{"LayerNormalization"}, " axis:int epsilon:float stash_type:1"},
      {{"MaxPool"}, window + " ceil_mode:0|1 storage_order:0|1"},
      {{"Pad"}, " mode:constant|reflect|edge|wrap pads:ints@1 value:float@2"},
      {{"QuantizeLinear"}, " axis:int block_size:int output_dtype:int precision:0|1 saturate:0|1"},
      {{"Range"}, " stash_type:int"},  // Affects 16-bit types only.
      {{"ReduceL2", "ReduceMax", "ReduceMean", "ReduceMin", "ReduceProd", "ReduceSum"},
       " axes:ints@1 keepdims:0|1 noop_with_empty_axes:0|1"},
      {{"Reshape"}, " allowzero:0|1 shape:ints@1"},
      {{"Resize"},
       " antialias:0|1 axes:ints cubic_coeff_a:float exclude_outside:0|1 extrapolation_value:float"
       " coordinate_transformation_mode:half_pixel|half_pixel_symmetric|pytorch_half_pixel|"
       "tf_half_pixel_for_nn|asymmetric|align_corners|tf_crop_and_resize"
       " keep_aspect_ratio_policy:stretch|not_larger|not_smaller mode:nearest|linear|cubic"
       " nearest_mode:round_prefer_floor|round_prefer_ceil|floor|ceil"},
      {{"Shape"}, " start:int end:int"},
      {{"Slice"}, " starts:ints@1 ends:ints@2 axes:ints@3"},
      {{"Split"}, " axis:int num_outputs:int split:ints@1"},
      {{"Squeeze", "Unsqueeze"}, " axes:ints@1"},
      {{"Transpose"}, " perm:ints"},
      {{"com.microsoft.QGemm"}, product},
      {{"com.microsoft.QLinearAveragePool"}, average + " channels_last:0|1"},
      {{"com.microsoft.QLinearGlobalAveragePool"}, " channels_last:0|1"},
      {{"com.microsoft.QLinearSoftmax"}, " axis:int opset:int"}};
  std::map<std::string, std::string> all;
  for (const auto& [ops, list] : rows) {
    for (const char* op : ops) all[op] = list;
  }
  return all;
}

bool fits(const Attribute& given, const std::string& kind) {
  if (kind == "tensor" || given.tensor) return kind == "tensor" && given.tensor;
  if (kind == "ints") return given.floats.empty() && given.text.empty();
  if (kind == "floats") return given.ints.empty() && given.text.empty();
  if (kind == "int" || kind == "float")
    return (kind == "int" ? count(given.ints) : count(given.floats)) == 1;
  const std::string choice = given.ints.size() == 1 ? text(given.ints[0]) : given.text;
  return given.floats.empty() && given.ints.size() < 2 && choice.find('|') == std::string::npos &&
         ("|" + kind + "|").find("|" + choice + "|") != std::string::npos;
}

}  // namespace

void check_attributes(const Node& node) {
  static const auto lists = list_attributes();
  std::string list = lists.count(node.op) != 0 ? lists.at(node.op) : "";
  if (node.opset < 7) list += " broadcast:0|1 consumed_inputs:ints is_test:1";
  for (const auto& [name, given] : node.attributes) {
    if (name.rfind("__", 0) == 0) continue;  // ONNX leaves these to tools, and gives no meaning.
    const std::size_t found = list.find(" " + name + ":");
    require(found != std::string::npos && name.find(':') == std::string::npos, "the attribute '",
            name, "' is unknown, and so not supported");
    const std::size_t begin = found + name.size() + 2;
    const std::size_t end = std::min(list.find_first_of(" @", begin), list.size());
    const std::string kind = list.substr(begin, end - begin);
    const std::string value = !given.text.empty()    ? "'" + given.text + "'"
                              : given.tensor         ? "a tensor"
                              : given.floats.empty() ? text(given.ints)
                                                     : "a float";
    require(fits(given, kind), "the attribute '", name, "' is ", value, ", but only ", kind,
            " is supported");
    require(list[end] != '@' || node.input(list[end + 1] - '0') == nullptr, "'", name,
            "' is given both as an attribute and as an input");
  }
}

}  // namespace runner
