// The kinds of failure that users see. Each message names the cause and the remedy.
#pragma once

#include <stdexcept>

namespace framepipe {

/// The command line or config is wrong, or does not fit the data: exit status 2.
class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A file could not be read, processed or written: exit status 1.
class RunError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The GPU can do no more work in this process. It is no fault of a file, and ends a batch: exit status 1.
class BackendLost : public RunError {
 public:
  using RunError::RunError;
};

/// Ctrl-C or SIGTERM arrived. Unwinding removes unfinished outputs.
class Interrupted : public std::runtime_error {
 public:
  Interrupted() : std::runtime_error("interrupted") {}
};

/// Long loops call this between pieces of work.
void check_interrupt();

}  // namespace framepipe
