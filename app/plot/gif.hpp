// Writes canvases as the frames of a GIF file that loops. Only gif.cpp knows GIFLIB.
#pragma once

#include <memory>

#include "app/plot/canvas.hpp"
#include "io/posix.hpp"

namespace framepipe::plot {

class GifWriter {
 public:
  GifWriter(const OpenFile& file, int frames_per_second);
  ~GifWriter();
  GifWriter(const GifWriter&) = delete;
  GifWriter& operator=(const GifWriter&) = delete;

  /// All canvases have one size.
  void add(Canvas& canvas);
  void finish();

 private:
  class Encoder;
  std::unique_ptr<Encoder> encoder_;
};

}  // namespace framepipe::plot
