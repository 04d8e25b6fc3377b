// From a recording to a PNG file, or to a GIF of all its frames.
#pragma once

#include "app/plot/figure.hpp"
#include "pipeline/batch/batch.hpp"

namespace framepipe::plot {

struct PictureOptions {
  std::string path;
  bool overwrite = false;
  Role fixed = Role::frame;  ///< The plane is at `index` along this role.
  Index index = 0;           ///< If negative, from the end.
  std::string title;         ///< Empty: the input's name.
  Index memory = 0;          ///< 0: a safe share of what is free.
  FigureOptions figure;
  InputSource* under = nullptr;  ///< The recording that is drawn in grey beneath, if any.
  int frames_per_second = 10;
};

bool is_animation(const std::string& path);

/// `signal` describes the recording. The picture appears whole or not at all.
void write_picture(InputSource& recording, const Signal& signal, const PictureOptions& options);

/// Makes a batch draw what `output.plot` asks for, with a share of its memory.
void add_pictures(RunOptions& batch);

}  // namespace framepipe::plot
