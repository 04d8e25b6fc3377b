// The order in which an image's vectors are packed into lines, and then summed.
#pragma once

#include <vector>

#include "kernels/runtime/context.hpp"

namespace framepipe::beams {

/// A vector among the frames of one image.
struct Origin {
  int frame;
  int vector;
};

/// Elements count in the order of x. `transmit` is a wave, or an element.
struct Trace {
  int transmit;
  int receiver;
  Origin origin;
};

/// The lines of receivers `begin` to `end`, from `line` on. Each receiver has one for every slot, which holds the
/// transmit `transmit + slot`. On a diagonal, the transmitter is the element `receiver + transmit` instead.
struct alignas(16) Stripe {
  int transmit;
  int begin;
  int end;
  int line;
};

/// What one sum takes of a `Packing`. Its stripes count lines from its first.
struct Part {
  Range stripes;
  Range lines;
  bool diagonal = false;
};

struct Packing {
  int slots = 1;
  std::vector<Part> parts;
  Table<Stripe> stripes;
  Table<int> first_origins;  ///< A line is the sum of the origins from its own entry to the next.
  Table<Origin> origins;

  Index most_lines() const;
};

/// With `reciprocal`, transmitter and receiver may change places, so that both ways of a pair share one line.
Packing pack_traces(const std::vector<std::vector<Trace>>& parts, bool reciprocal, int slots);

}  // namespace framepipe::beams
