// Calls the library without the GIL, in Python's words, and so that Ctrl-C is heard.
#pragma once

#include <nanobind/nanobind.h>

#include "base/function_ref.hpp"
#include "pipeline/library/entry.hpp"

namespace framepipe::python {

namespace nb = nanobind;

/// Settings as keywords.
extern const Wording python_wording;

/// The flags of a call, or of many alike.
struct Flags {
  RunOptions options;
  /// If not None, it is shown the fraction done and the seconds so far, ten times a second, and at last None for the
  /// first.
  nb::object progress = nb::none();
  /// Whether the last call with these flags was too short to be worth a thread of its own.
  bool brief = false;
};

/// For work that takes no time. It keeps the GIL.
template <class Work>
auto briefly(const Work& work) {
  const Run run({.wording = &python_wording});
  return as_run({}, work);
}

/// Only the main thread can run Python's signal handlers, so it waits while another does the work. If one raises, the
/// work is cancelled.
void patiently(Flags& flags, FunctionRef<void(const RunOptions&)> work);

/// Cancels the work of daemon threads, and waits for it, before the library's static objects go.
void stop_all_work();

}  // namespace framepipe::python
