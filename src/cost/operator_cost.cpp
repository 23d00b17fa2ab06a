#include "cost/operator_cost.h"

#include <cmath>
#include <numeric>

#include "base/text.h"
#include "import/json/walk.h"

namespace hotstep {
namespace {

using Shape = std::vector<double>;

double elements(const Shape& shape, std::size_t from = 0) {
  return std::accumulate(shape.begin() + static_cast<std::ptrdiff_t>(std::min(from, shape.size())), shape.end(), 1.0,
                         std::multiplies{});
}

Shape numbers_in(std::string_view list) {
  Shape numbers;
  for (const std::string_view item : json::items(list))
    numbers.push_back(std::clamp(json::to_number(item).value_or(0), 0.0, 1e12));
  return numbers;
}

// 0 for what is no tensor.
int bytes_of(std::string_view type) {
  if (contains(type, "complex")) return contains(type, "double") ? 16 : 8;
  if (contains_any(type, {"Float8", "Float4", "char", "bool"})) return 1;
  if (contains_any(type, {"Half", "BFloat16", "short"})) return 2;
  if (contains_any(type, {"double", "long", "int64"})) return 8;
  return is_any(type, {"float", "int", "unsigned int"}) ? 4 : 0;
}

struct Input {
  Shape shape;
  int element_bytes = 0;
  std::string value;

  [[nodiscard]] double bytes() const { return elements(shape) * element_bytes; }
};
using Inputs = std::vector<Input>;

Cost with_output(const Inputs& inputs, const Input& main, double flops, double output_bytes) {
  for (const Input& input : inputs) output_bytes += input.bytes();
  return {flops, output_bytes, main.element_bytes};
}

std::optional<Cost> matmul(std::string_view name, Inputs inputs) {
  const std::size_t first = contains(name, "add") ? 1 : 0;
  inputs.resize(first + 2);  // What follows is a scale, or a place for the result.
  const Input& left = inputs[first];
  Shape right = inputs[first + 1].shape;
  if (contains(name, "mv")) right.push_back(1);
  if (left.shape.size() < 2 || right.size() != left.shape.size() || left.shape.back() < 1) return std::nullopt;
  const double sums = elements(left.shape) / left.shape.back() * right.back();
  const bool adds_batches = name.starts_with("aten::addbmm");
  const double outputs = adds_batches ? sums / std::max(1.0, left.shape.front()) : sums;
  return with_output(inputs, left, 2 * sums * left.shape.back(), outputs * std::max(2, left.element_bytes));
}

// The inputs are x, weight, bias, stride, padding, dilation, transposed and output padding.
std::optional<Cost> convolution(const Inputs& inputs) {
  if (inputs.size() < 9 || inputs[6].value.empty()) return std::nullopt;
  const Shape& x = inputs[0].shape;
  const Shape& weight = inputs[1].shape;
  if (x.size() < 3 || x.size() != weight.size()) return std::nullopt;
  const bool transposed = inputs[6].value == "True";
  double positions = x[0];
  for (std::size_t axis = 2; axis < x.size(); ++axis) {
    const auto setting = [&](std::size_t input) {
      const Shape all = numbers_in(inputs[input].value);
      return all.empty() ? 0 : all[std::min(axis - 2, all.size() - 1)];
    };
    const double reach = setting(5) * (weight[axis] - 1) + 1 - 2 * setting(4);
    if (setting(3) < 1) return std::nullopt;
    positions *=
        transposed ? (x[axis] - 1) * setting(3) + reach + setting(7) : std::floor((x[axis] - reach) / setting(3)) + 1;
  }
  const double channels = transposed ? weight[1] * json::to_number(inputs[8].value).value_or(1) : weight[0];
  const double uses = transposed ? x[0] * elements(x, 2) : positions;
  return with_output(inputs, inputs[0], 2 * uses * elements(weight), positions * channels * inputs[0].element_bytes);
}

// The inputs are the output's gradient, x and weight; the last says which gradients are wanted.
std::optional<Cost> convolution_backward(const Inputs& inputs) {
  if (inputs.size() != 11 || inputs[10].value.empty() || inputs[0].shape.empty() || inputs[1].shape.empty())
    return std::nullopt;
  const Shape& sparse_side = inputs[inputs[7].value == "True" ? 1 : 0].shape;
  const bool of_x = inputs[10].value.starts_with("[True");
  const bool of_weight = contains(inputs[10].value, ", True,");
  const double each = 2 * sparse_side[0] * elements(sparse_side, 2) * elements(inputs[2].shape);
  return with_output(inputs, inputs[0], (of_x ? each : 0) + (of_weight ? each : 0),
                     (of_x ? inputs[1].bytes() : 0) + (of_weight ? inputs[2].bytes() : 0));
}

std::optional<Cost> attention(std::string_view name, const Inputs& inputs) {
  const bool is_backward = contains(name, "backward");
  const std::size_t first = is_backward ? 1 : 0;
  if (inputs.size() < first + 3) return std::nullopt;
  const Shape& query = inputs[first].shape;
  const Shape& value = inputs[first + 2].shape;
  if (query.size() < 2 || value.size() != query.size()) return std::nullopt;
  const double queries = query[query.size() - 2];
  const double keys = value[value.size() - 2];
  const double heads = elements({query.begin(), query.end() - 2});
  // In every variant, the first flag after the dropout says whether it is causal.
  const auto dropout = std::ranges::find_if(inputs, [](const Input& input) { return contains(input.value, "."); });
  const auto flag =
      std::find_if(dropout, inputs.end(), [](const Input& input) { return is_any(input.value, {"True", "False"}); });
  const bool is_causal = flag != inputs.end() && flag->value == "True";
  const double diagonal = std::min(queries, keys);
  const double pairs =
      heads * (is_causal ? diagonal * (diagonal + 1) / 2 + (queries - diagonal) * keys : queries * keys);
  if (is_backward) {
    return with_output(inputs, inputs[1], 2 * pairs * (3 * query.back() + 2 * value.back()),
                       inputs[1].bytes() + inputs[2].bytes() + inputs[3].bytes());
  }
  return with_output(inputs, inputs[0], 2 * pairs * (query.back() + value.back()),
                     heads * queries * value.back() * inputs[0].element_bytes);
}

Cost elementwise(std::string_view name, const Inputs& inputs) {
  Shape reversed;
  int widest = inputs.front().element_bytes;
  for (const Input& input : inputs) {
    reversed.resize(std::max(reversed.size(), input.shape.size()), 1);
    std::transform(input.shape.rbegin(), input.shape.rend(), reversed.begin(), reversed.begin(),
                   [](double a, double b) { return a == 1 ? b : a; });
    if (!input.shape.empty() && !name.ends_with('_')) widest = std::max(widest, input.element_bytes);
  }
  const bool overwrites = is_any(name, {"aten::copy_", "aten::fill_"});
  return with_output(inputs, inputs.front(), overwrites ? 0 : elements(reversed),
                     overwrites ? 0 : elements(reversed) * widest);
}

}  // namespace

std::optional<WorkClass> class_of_operator(std::string_view name) {
  if (!name.starts_with("aten::")) return std::nullopt;
  name.remove_prefix(6);
  if (name.ends_with('_')) name.remove_suffix(1);
  if (is_any(name,
             {"mm", "addmm", "bmm", "baddbmm", "addbmm", "mv", "addmv", "_addmm_activation", "_scaled_mm", "_int_mm"}))
    return WorkClass::kMatmul;
  if (is_any(name, {"convolution", "_convolution", "convolution_backward"})) return WorkClass::kConvolution;
  if (contains(name, "scaled_dot_product") && contains(name, "attention")) return WorkClass::kAttention;
  if (contains_any(name, {"layer_norm", "group_norm", "batch_norm", "rms_norm"}) ||
      is_any(name, {"_softmax", "_log_softmax"}))
    return WorkClass::kNormalisation;
  if (is_any(name, {"abs",
                    "add",
                    "addcdiv",
                    "addcmul",
                    "ceil",
                    "clamp",
                    "clamp_max",
                    "clamp_min",
                    "copy",
                    "cos",
                    "div",
                    "elu",
                    "erf",
                    "exp",
                    "exp2",
                    "expm1",
                    "fill",
                    "floor",
                    "gelu",
                    "gelu_backward",
                    "hardsigmoid",
                    "hardswish",
                    "hardtanh",
                    "leaky_relu",
                    "lerp",
                    "log",
                    "log1p",
                    "log2",
                    "masked_fill",
                    "maximum",
                    "minimum",
                    "mish",
                    "mul",
                    "neg",
                    "pow",
                    "reciprocal",
                    "relu",
                    "round",
                    "rsqrt",
                    "sigmoid",
                    "sigmoid_backward",
                    "sign",
                    "silu",
                    "silu_backward",
                    "sin",
                    "softplus",
                    "sqrt",
                    "sub",
                    "tanh",
                    "tanh_backward",
                    "threshold_backward",
                    "where"}))
    return WorkClass::kElementwise;
  return std::nullopt;
}

std::optional<Cost> cost_of(std::string_view name, std::string_view dims, std::string_view types,
                            std::string_view values) {
  Inputs inputs;
  for (const std::string_view shape : json::items(dims)) inputs.push_back({numbers_in(shape)});
  const std::vector<std::string_view> kinds = json::items(types);
  const std::vector<std::string_view> texts = json::items(values);
  const std::optional<WorkClass> kind = class_of_operator(name);
  if (!kind || inputs.empty() || kinds.size() != inputs.size()) return std::nullopt;
  for (std::size_t at = 0; at < inputs.size(); ++at) {
    inputs[at].element_bytes = bytes_of(json::unquote(kinds[at]));
    if (at < texts.size()) inputs[at].value = json::unquote(texts[at]);
  }
  constexpr double kNormalisingFlops = 5;  // For each element: a mean, a variance, and a scaled difference.
  std::optional<Cost> cost;
  switch (*kind) {
    case WorkClass::kMatmul: cost = matmul(name, inputs); break;
    case WorkClass::kConvolution:
      cost = contains(name, "backward") ? convolution_backward(inputs) : convolution(inputs);
      break;
    case WorkClass::kAttention: cost = attention(name, inputs); break;
    case WorkClass::kNormalisation:
      cost = with_output(inputs, inputs[0], kNormalisingFlops * elements(inputs[0].shape), inputs[0].bytes());
      break;
    default: cost = elementwise(name, inputs);
  }
  const bool is_sound = cost && cost->element_bytes > 0 && cost->flops >= 0 && cost->flops < 1e24 && cost->bytes > 0 &&
                        cost->bytes < 1e15;
  return is_sound ? cost : std::nullopt;
}

}  // namespace hotstep
