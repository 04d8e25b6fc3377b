// What both back ends know of an FIR filter that is fused with the IIR filter before it.
#pragma once

#include "kernels/fusion/rule.hpp"
#include "kernels/resample/polyphase.hpp"

namespace framepipe {

class Cascade;

/// The FIR filter of a pair that can be fused in some way: in chunks of float32, and on long lines. Else null.
const Polyphase* fir_after_iir(const Neighbours& pair);
/// Whether it decimates by a factor for which chunks pay.
bool decimates_after_iir(const Neighbours& pair);

/// What the pair needs for `out`. It begins at a decimated point, as chunks do.
Box chunks_input(const Cascade& cascade, const Operation& fir, const Box& out);

/// The filtered points that output 0 needs. They include point 0, as the FIR filter's input does.
Range first_reach_of(const Polyphase& taps);

/// A chunk that starts at decimated point 0 has a share in those from this one on.
Index first_share_of(const Polyphase& taps);
/// For each of those, the weights of the chunk's filtered `points`.
std::vector<std::vector<double>> share_weights(const Polyphase& taps, Index points);

}  // namespace framepipe
