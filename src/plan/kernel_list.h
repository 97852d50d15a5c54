// The one table of kernels, which the plan, the engine and the emitter are all built from.
#pragma once

#include "kernels/params/history.h"
#include "kernels/params/integer.h"
#include "kernels/params/interpolation.h"
#include "kernels/params/map.h"
#include "kernels/params/movement.h"
#include "kernels/params/normalise.h"
#include "kernels/params/product.h"
#include "kernels/params/recurrent.h"
#include "kernels/params/sparse_product.h"
#include "kernels/params/wide.h"

/// X(function, parameters, header)
#define RUNNEL_ENGINE_KERNELS(X)                                        \
  X(product, ProductParams, product)                                    \
  X(recurrent, RecurrentParams, recurrent)                              \
  X(product_f16, ProductF16Params, narrow_product)                      \
  X(product_int8, ProductInt8Params, narrow_product)                    \
  X(recurrent_f16, RecurrentF16Params, narrow_recurrent)                \
  X(recurrent_int8, RecurrentInt8Params, narrow_recurrent)              \
  X(recurrent_digits, RecurrentDigitsParams, digit_recurrent)           \
  X(sparse_product, SparseProductParams, sparse_product)                \
  X(sparse_integer_product, SparseIntegerProductParams, sparse_product) \
  X(map, MapParams, map)                                                \
  X(copy, CopyParams, copy)                                             \
  X(history, HistoryParams, history)                                    \
  X(normalise, NormaliseParams, normalise)                              \
  X(interpolation, InterpolationParams, interpolation)                  \
  X(gather, GatherParams, index)                                        \
  X(scatter, ScatterParams, index)                                      \
  X(lane_map, LaneMapParams, lane_map)                                  \
  X(wide_map, WideMapParams, wide_map)                                  \
  X(wide_reduce, WideReduceParams, wide_reduce)                         \
  X(running_sum, RunningSumParams, wide_reduce)                         \
  X(top_k, TopKParams, top_k)                                           \
  X(integer_product, IntegerProductParams, integer_product)             \
  X(integer_recurrent, IntegerRecurrentParams, integer_recurrent)       \
  X(integer_map, IntegerMapParams, integer_map)                         \
  X(integer_softmax, IntegerSoftmaxParams, integer_softmax)             \
  X(integer_interpolation, IntegerInterpolationParams, interpolation)

/// Those that only a microcontroller's bundle calls. Their parameters are in params/firmware.h.
#define RUNNEL_FIRMWARE_KERNELS(ROW)                    \
  ROW(convolution, ConvolutionParams, convolution)      \
  ROW(depthwise, DepthwiseParams, depthwise)            \
  ROW(dot_recurrent, DotRecurrentParams, dot_recurrent) \
  ROW(overlaid_recurrent, OverlaidRecurrentParams, dot_recurrent)

#define RUNNEL_KERNELS(ROW) RUNNEL_ENGINE_KERNELS(ROW) RUNNEL_FIRMWARE_KERNELS(ROW)

namespace runnel::kernels {
#define RUNNEL_DECLARE(function, Params, header) struct Params;
RUNNEL_FIRMWARE_KERNELS(RUNNEL_DECLARE)
#undef RUNNEL_DECLARE
}  // namespace runnel::kernels

namespace runnel {

using KernelFunction = kernels::Outcome (*)(const void* params, void* const* operands);

#define RUNNEL_ENUMERATOR(function, Params, header) function,
enum class Kernel { RUNNEL_KERNELS(RUNNEL_ENUMERATOR) count };
#undef RUNNEL_ENUMERATOR
constexpr size_t engine_kernel_count = static_cast<size_t>(Kernel::convolution);

template <class Params>
constexpr Kernel kernel_of = Kernel::count;
#define RUNNEL_KERNEL_OF(function, Params, header) \
  template <>                                      \
  inline constexpr Kernel kernel_of<kernels::Params> = Kernel::function;
RUNNEL_KERNELS(RUNNEL_KERNEL_OF)
#undef RUNNEL_KERNEL_OF

}  // namespace runnel
