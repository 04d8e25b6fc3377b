#pragma once

#include "kernels/runtime/operation.hpp"

namespace framepipe {

/// An observer whose results stay in the host's memory until the output is committed.
class GrowingTable : public Observer {
 public:
  /// The most that it will hold on the way to its side arrays, as far as it knows by now.
  virtual Index peak_bytes() const = 0;

 protected:
  /// Moves the columns, where a braced list would copy them.
  template <class... Columns>
  static std::vector<SideArray> side_arrays(Columns... columns) {
    std::vector<SideArray> arrays;
    (arrays.push_back(std::move(columns)), ...);
    return arrays;
  }
};

}  // namespace framepipe
