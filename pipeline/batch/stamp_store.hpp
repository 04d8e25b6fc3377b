// Uneven time stamps take memory for every sample of an archive, so most of them wait in a scratch file.
#pragma once

#include <string>

#include "base/coordinates.hpp"

namespace framepipe {

class StampStore {
 public:
  /// Holds on to an eighth of the run's `memory`, or to all stamps if that is 0.
  StampStore(Index memory, const std::string& scratch);

  /// The same numbers. They outlive the store.
  Coordinates keep(const Coordinates& stamps);

 private:
  class Pages;

  Index bytes_left_;
  std::shared_ptr<Pages> pages_;
};

}  // namespace framepipe
