// Some layers cannot do with 8 bits: a spectrum's squares, or a filter bank on quiet audio. They
// are found by measurement, since no rule about operators tells them from the rest.
#pragma once

#include <optional>

#include "quantize/placement.h"

namespace runnel::quantiser {

/// Gives LSTM cells finer scales where that helps, then keeps the noisiest layers in float until
/// the outputs reach the options' `min_snr_db`. Returns the worst output's ratio on the samples,
/// unless the model has no float output.
std::optional<double> meet_accuracy_floor(const Subject& subject, const Samples& samples,
                                          Layers& layers);

/// The outputs that are not state.
Names results_of(const SourceGraph& graph, const std::map<std::string, std::string>& state);

}  // namespace runnel::quantiser
