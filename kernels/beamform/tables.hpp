// The probe, the waves and the pixels in the form that the kernels read.
#pragma once

#include "kernels/beamform/scene.hpp"

namespace framepipe::beams {

template <class T>
struct Tables {
  explicit Tables(const Imaging& imaging, Index samples);

  Acoustics acoustics;
  std::vector<int> rank;  ///< Each element's place in the order of x.
  Range heard;            ///< The samples that any pixel can use; at least one.
  double start_cycles;
  Table<double> x;
  Table<double> y;
  Table<double> z;
  Table<Element> elements;
  Table<T> places;
  Table<T> emitters;
  Table<T> firing_times;
  Table<Transmit> transmits;
};

}  // namespace framepipe::beams
