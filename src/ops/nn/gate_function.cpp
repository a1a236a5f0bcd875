#include "ops/nn/gate_function.h"

#include <array>
#include <cmath>

#include "base/format.h"
#include "base/utf8.h"
#include "kernels/dispatch.h"
#include "kernels/plain.h"

namespace loadstone {
namespace {

struct GateKind {
  std::string_view name;
  int parameters;  // How many of alpha and beta it takes from the node's lists.
  kernels::Activation activation;
  double (*plain)(double x, double alpha, double beta) = nullptr;
};

constexpr auto kGateKinds = std::to_array<GateKind>({
    {"relu", 0, {kernels::Unary::Clamp, 0, INFINITY}},
    {"tanh", 0, {kernels::Unary::Tanh}},
    {"sigmoid", 0, {kernels::Unary::Sigmoid}},
    {"leakyrelu", 1, {kernels::Unary::LeakyRelu, 0.01F}},
    {"hardsigmoid", 2, {kernels::Unary::HardSigmoid, 0.2F, 0.5F}},
    {"affine", 2, {.alpha = 1}, [](double x, double alpha, double beta) { return alpha * x + beta; }},
    {"thresholdedrelu", 1, {.alpha = 1}, [](double x, double alpha, double) { return x >= alpha ? x : 0; }},
    {"scaledtanh",
     2,
     {.alpha = 1, .beta = 1},
     [](double x, double alpha, double beta) { return alpha * std::tanh(beta * x); }},
    {"elu", 1, {.alpha = 1}, [](double x, double alpha, double) { return x >= 0 ? x : alpha * std::expm1(x); }},
    {"softsign", 0, {}, [](double x, double, double) { return x / (1 + std::fabs(x)); }},
    {"softplus", 0, {}, [](double x, double, double) { return std::fmax(x, 0) + std::log1p(std::exp(-std::fabs(x))); }},
});

}  // namespace

std::vector<GateFunction> GateFunction::parse(const Attributes& attributes, const std::vector<std::string>& defaults,
                                              int64_t directions) {
  std::vector<std::string> all_defaults;
  for (int64_t i = 0; i < directions; ++i) all_defaults.insert(all_defaults.end(), defaults.begin(), defaults.end());
  const std::vector<std::string> names = attributes.get_or("activations", all_defaults);
  // The default of RNN lists a function for each of two directions, and exporters write it out for one.
  if (names.size() != all_defaults.size() && !(defaults.size() == 1 && names.size() == 2))
    fail_graph("it lists {} activations, but needs {}.", names.size(), all_defaults.size());
  const auto alphas = attributes.get_or<std::vector<float>>("activation_alpha", {});
  const auto betas = attributes.get_or<std::vector<float>>("activation_beta", {});
  auto alpha = alphas.begin();
  auto beta = betas.begin();

  std::vector<GateFunction> functions;
  for (const std::string& name : names) {
    const auto* kind = std::ranges::find(kGateKinds, lower_case(name), &GateKind::name);
    if (kind == kGateKinds.end())
      fail_graph("the activation {} is not one that the standard defines.", in_quotes(name));
    GateFunction& function = functions.emplace_back();
    function.activation_ = kind->activation;
    function.plain_ = kind->plain;
    function.clip_ = attributes.real("clip", -1);
    if (kind->parameters > 0 && alpha != alphas.end()) function.activation_.alpha = *alpha++;
    if (kind->parameters > 1 && beta != betas.end()) function.activation_.beta = *beta++;
  }
  return functions;
}

template <class T>
void GateFunction::apply(T* values, int64_t count) const {
  if constexpr (std::is_same_v<T, float>) {
    if (plain_ == nullptr) return kernels::table().unary(activation_, {values, 0}, {values, 0, 1, count});
  }
  for (int64_t i = 0; i < count; ++i) {
    values[i] = static_cast<T>(plain_ != nullptr ? plain_(values[i], activation_.alpha, activation_.beta)
                                                 : kernels::activate(activation_, values[i]));
  }
}

template void GateFunction::apply(float*, int64_t) const;
template void GateFunction::apply(double*, int64_t) const;

}  // namespace loadstone
