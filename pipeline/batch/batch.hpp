// Runs one config over any number of inputs.
#pragma once

#include "pipeline/batch/shard.hpp"
#include "pipeline/config/config.hpp"
#include "pipeline/engine/engine.hpp"

namespace framepipe {

/// One output file, ready to be created.
struct Target {
  std::string input;
  OutputOptions options;
  Signal signal;
  InputOptions reading;  ///< How the input was opened.
};

struct BatchOptions {
  std::vector<std::string> inputs;  ///< Files, patterns or folders that replace the config's, if any.
  std::string output;               ///< Likewise.
  std::optional<Backend> backend;   ///< Absent: the faster one.
  std::optional<int> device;        ///< Absent: by the shard's local rank.
  Index memory = 0;
  std::string scratch;
  std::string report;  ///< Where the caller will write one, if anywhere. No other file of the batch may be there.
  Shard shard;
  bool fusion = true;
  bool overwrite = false;
  bool resume = false;
  bool dry_run = false;
  bool verify = false;
  /// Draws a finished output to the path that `output.plot` gives. Absent if the config has none.
  std::function<void(const Target& output, const std::string& picture)> plot;
};

/// What became of one output.
struct Outcome {
  enum class Status : std::uint8_t {
    written,
    current,  ///< Left as it is by --resume: up to date, or made from inputs that are gone.
    planned,  ///< By --dry-run.
    empty,    ///< No point of a continuous result falls in this input.
    failed,
    misfit,  ///< Failed because the config or the command line does not fit this input.
  };
  Status status = Status::written;
  std::string input;
  std::string output;
  std::string detail;  ///< The error, or the shape and type that were written.

  bool failed() const { return status == Status::failed || status == Status::misfit; }
};

/// One run of the engine. Over a continuous recording it makes many outputs.
struct RunRecord {
  std::string input;
  double seconds = 0;
  RunResult result;
  std::vector<StageError> errors;  ///< From --verify.
};

/// A break between the files of a continuous recording, or inside one file.
struct Gap {
  std::string before;
  std::string after;
  std::optional<double> seconds;  ///< Negative for an overlap. Absent if the files differ in another way.
  std::string description;
};

struct BatchResult {
  std::optional<Backend> backend;  ///< Absent if nothing was left to compute.
  std::vector<Outcome> outcomes;
  std::vector<RunRecord> runs;
  std::vector<Gap> gaps;
  bool interrupted = false;
  /// Releasing a GPU takes time, which a program that is about to exit can save by holding on to this.
  std::shared_ptr<Engine> engine;

  /// 0; 1 if an input failed; 2 if the config fits none of them.
  int exit_status() const;
};

/// Hears of a batch as it runs, from one thread at a time.
class Monitor {
 public:
  virtual ~Monitor() = default;
  virtual void begin(Index outputs, Index input_bytes) = 0;
  /// Bytes of input files that are dealt with. Those that were not `computed` do not count towards the speed.
  virtual void advance(double bytes, bool computed) = 0;
  virtual void finished(const Outcome& outcome) = 0;
  virtual void note(const std::string& input, const std::string& text) = 0;
  virtual void warn(const std::string& input, const std::string& text) = 0;
  /// What --dry-run and --verify print.
  virtual void print(const std::string& text) = 0;
};

/// A failure of one input is an outcome. Throws only for what stops the whole batch.
BatchResult run_batch(const Config& config, const BatchOptions& options, Monitor& monitor);

}  // namespace framepipe
