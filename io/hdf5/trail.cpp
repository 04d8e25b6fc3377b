#include "io/hdf5/trail.hpp"

#include <algorithm>
#include <utility>

namespace framepipe::hdf5 {
namespace {

thread_local const Trail* newest = nullptr;

}  // namespace

Trail::Trail() : outer_(std::exchange(newest, this)) {}
Trail::~Trail() { newest = outer_; }

bool Trail::recording() { return newest != nullptr; }

void Trail::add_file(const std::string& path, int descriptor) {
  if (recording()) newest->files_.emplace(path, stamp_of(descriptor));
}

void Trail::add_dead_end(DeadEnd dead_end) {
  const auto same = [&](const DeadEnd& known) { return known.node.path() == dead_end.node.path(); };
  if (!recording() || std::any_of(newest->dead_ends_.begin(), newest->dead_ends_.end(), same)) return;
  newest->dead_ends_.push_back(std::move(dead_end));
}

}  // namespace framepipe::hdf5
