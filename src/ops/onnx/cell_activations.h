// The activations of recurrent cells, as ONNX names them.
#pragma once

#include <string_view>

#include "kernels/params/recurrent.h"

namespace runnel::onnx {

struct NamedActivation {
  std::string_view name;
  /// With the defaults of ONNX's operator of the same name.
  kernels::Activation activation;
  /// 1 if it takes an alpha, and 2 if a beta too.
  int parameter_count;
};

inline constexpr NamedActivation named_activations[] = {
    {"Sigmoid", {kernels::ActivationKind::sigmoid}, 0},
    {"Tanh", {kernels::ActivationKind::tanh}, 0},
    {"Relu", {kernels::ActivationKind::relu}, 0},
    {"Affine", {kernels::ActivationKind::affine, 1, 0}, 2},
    {"LeakyRelu", {kernels::ActivationKind::leaky_relu, 0.01f}, 1},
    {"ThresholdedRelu", {kernels::ActivationKind::thresholded_relu, 1}, 1},
    {"ScaledTanh", {kernels::ActivationKind::scaled_tanh, 1, 1}, 2},
    {"HardSigmoid", {kernels::ActivationKind::hard_sigmoid, 0.2f, 0.5f}, 2},
    {"Elu", {kernels::ActivationKind::elu, 1}, 1},
    {"Softsign", {kernels::ActivationKind::softsign}, 0},
    {"Softplus", {kernels::ActivationKind::softplus}, 0},
};

}  // namespace runnel::onnx
