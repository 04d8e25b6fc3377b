// framepipe as a library: chains of signal-processing stages over files, and over arrays on the host or on a GPU.
// Stages, options, units and results are those of the command. All objects may be used from several threads at once.
#pragma once

#include <atomic>
#include <complex>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

namespace framepipe {

// The library's own.
class Config;
class Crews;
class Subject;
struct ConfigNode;
struct Internals;
struct Target;

/// All that the library throws, but for what a caller's own step does. It names the cause and the remedy.
class Error : public std::runtime_error {
 public:
  enum class Kind : std::uint8_t {
    config,     ///< A stage or an option is wrong, or does not fit the data.
    file,       ///< A file could not be read or written.
    run,        ///< The values could not be computed, as when they overflow or memory runs out.
    gpu,        ///< The GPU is absent, or can do no more work in this process.
    cancelled,  ///< By `RunOptions::cancelled`.
  };

  Error(Kind kind, const std::string& message, std::string location = {}, std::string input = {})
      : std::runtime_error(message), kind_(kind), location_(std::move(location)), input_(std::move(input)) {}

  Kind kind() const { return kind_; }
  /// "file:line:column" if the cause is in a config file. The message then starts with it.
  const std::string& location() const { return location_; }
  /// The input of a batch that was being worked on, if any.
  const std::string& input() const { return input_; }

 private:
  Kind kind_;
  std::string location_;
  std::string input_;
};

// Options

class Value;
/// Named values, as in `{{"low", 1}, {"high", "40 Hz"}}`.
using Options = std::vector<std::pair<std::string, Value>>;

/// What a config could give for an option. Numbers reach the stage as they are, and text may have a unit.
class Value {
 public:
  Value(bool flag);
  Value(const void*) = delete;  // It would become a flag.
  template <std::integral T>
  Value(T number) : Value(whole_number(static_cast<std::int64_t>(number))) {}
  Value(double number);
  Value(std::complex<double> number);
  Value(const char* text);
  Value(const std::string& text);
  /// With `columns`, rows of that length.
  Value(std::vector<double> numbers, std::int64_t columns = 0);
  Value(const std::vector<std::complex<double>>& numbers);
  Value(const std::vector<Value>& list);
  Value(std::initializer_list<Value> list);
  Value(const Options& mapping);

 private:
  friend class Pipeline;
  explicit Value(ConfigNode node);
  static Value whole_number(std::int64_t number);

  std::shared_ptr<const ConfigNode> node_;
};

// Arrays

// clang-format off
enum class Dtype : std::uint8_t {
  int8, uint8, int16, uint16, int32, uint32, int64, uint64, float16, float32, float64, complex64, complex128
};
// clang-format on

/// The caller's memory, as DLPack describes it. NaN and infinities are missing values.
struct ArrayView {
  void* data = nullptr;  ///< The value at index 0. An input is never written to.
  Dtype dtype = Dtype::float32;
  std::vector<std::int64_t> shape = {};
  std::vector<std::int64_t> strides = {};  ///< In values, of any sign. Empty: C order.
  std::optional<int> gpu = {};             ///< The device that holds it. Absent: the host.
  void* stream = nullptr;                  ///< A `cudaStream_t` of that device, whose work so far comes first.
};

/// The points `begin` ... `end` - 1.
struct Slice {
  std::int64_t begin = 0;
  std::optional<std::int64_t> end = {};  ///< Absent: to the last point.
};

/// A part of a result.
struct Slices {
  Slice frame = {};
  Slice vector = {};
  Slice sample = {};
};

struct AxisInfo {
  std::int64_t size = 1;
  double start = 0;
  std::optional<double> step;       ///< Absent if unknown or uneven.
  std::string unit;                 ///< "s", "m", "Hz", "1/m", a file's word for another, or empty.
  std::vector<double> coordinates;  ///< One per point on an uneven axis, else empty.
  /// After each gap in an even axis: the first point, and its coordinate.
  std::vector<std::pair<std::int64_t, double>> breaks;
};

/// A result, apart from its values. Dimensions are as `layout: plain` would store them.
struct Description {
  std::vector<std::int64_t> shape;
  std::vector<std::string> roles;  ///< "frame", "vector" or "sample" for each dimension. Only "frame" may repeat.
  Dtype dtype = Dtype::float32;
  AxisInfo frame;
  AxisInfo vector;
  AxisInfo sample;
  std::string unit;
  std::optional<std::int64_t> start_time;  ///< Nanoseconds since 1970, UTC: the instant of sample coordinate 0.
};

/// A caller's own step. It fills `out` from `in`: blocks of one shape and type, with the dimensions [frame, vector,
/// sample] and margins included. On the CPU several threads call it at once. On a GPU it queues work on `in.stream`.
using StepFunction = std::function<void(const ArrayView& in, const ArrayView& out)>;

// What a run reports

/// One column of the table of `stats` or `detect`.
struct Column {
  std::string table;
  std::string name;
  Dtype dtype = Dtype::float64;
  std::vector<std::int64_t> shape;
  std::vector<std::byte> bytes;
};

/// What became of one output file.
struct Outcome {
  enum class Status : std::uint8_t {
    written,
    current,  ///< Left as it is by `resume`: up to date, or made from inputs that are gone.
    planned,  ///< By `dry_run`.
    empty,    ///< No point of a continuous result falls in this input.
    failed,
  };
  Status status = Status::written;
  std::string input;
  std::string output;
  std::optional<Error> error;  ///< If it failed.
  /// The role and size of each dimension, and the name of the stored type.
  std::vector<std::pair<std::string, std::int64_t>> dimensions;
  std::string dtype;
};

/// A break between the files of a continuous recording, or inside one file.
struct Gap {
  std::string before;
  std::string after;
  std::optional<double> seconds;  ///< Negative for an overlap. Absent if the files differ in another way.
  std::string description;
};

struct StepTime {
  std::string step;  ///< "read", "write", or a fused group such as "demean+taper".
  double seconds = 0;
};

/// What `verify` sets side by side.
enum class Comparison : std::uint8_t { stages_with_float64, fused_with_parts };

struct StageError {
  std::string stage;
  double relative_error = 0;
};

/// One trip of the data through the stages. Over a continuous recording it makes many outputs.
struct RunSummary {
  std::string input;
  double seconds = 0;
  std::vector<StepTime> times;      ///< Summed over blocks and threads, which overlap.
  std::int64_t missing_values = 0;  ///< In the input that was read.
  std::int64_t clipped_values = 0;  ///< By the output's type.
  std::vector<std::string> warnings;
  std::vector<StageError> errors;  ///< From `verify`.
};

struct Warning {
  std::string input;  ///< May be empty.
  std::string text;
};

enum class Processor : std::uint8_t { cpu, cuda };

struct Report {
  std::optional<Processor> backend;  ///< Absent if nothing was left to compute.
  std::vector<Outcome> outcomes;
  std::vector<RunSummary> runs;
  std::vector<Gap> gaps;
  std::vector<Warning> warnings;
  std::vector<Column> tables;  ///< Of a result that was computed whole. An output file holds its own.
  bool interrupted = false;    ///< Whether a batch was cancelled. It leaves no unfinished file.
};

/// Hears of a run as it goes, from one thread at a time.
class Monitor {
 public:
  virtual ~Monitor() = default;
  virtual void begin(std::int64_t /*outputs*/, std::int64_t /*input_bytes*/) {}
  /// Bytes of input that are dealt with: `computed`, or else skipped.
  virtual void advance(double /*bytes*/, bool /*computed*/) {}
  virtual void finished(const Outcome& /*outcome*/) {}
  virtual void note(const std::string& /*input*/, const std::string& /*text*/) {}
  virtual void warn(const Warning& /*warning*/) {}
  /// Under `dry_run`: passes, blocks, fused groups and memory, as lines of text.
  virtual void planned(const std::string& /*input*/, const std::string& /*plan*/) {}
  /// Under `verify`.
  virtual void verified(const std::string& /*input*/, Comparison /*of*/, const std::vector<StageError>& /*errors*/) {}
};

// Running

/// Keeps buffers and GPU queues from run to run, for each device, until its last copy ends. Runs may share one at the
/// same time.
class Session {
 public:
  Session();

 private:
  friend class Executor;
  std::shared_ptr<Crews> crews_;
};

/// One process's share of a batch.
struct Shard {
  std::int64_t index = 0;
  std::int64_t count = 1;
  std::int64_t local_rank = 0;  ///< Among the processes on this machine; chooses the GPU.
};

/// The command's flags, under their names. They hold for one run alone.
struct RunOptions {
  std::optional<Processor> backend = {};  ///< Absent: the GPU that holds an array, else the faster one.
  std::optional<int> device = {};
  int threads = 0;          ///< 0: every core that the process may use.
  std::int64_t memory = 0;  ///< Bytes beside the caller's arrays, on the host and the GPU each. 0: a share of the free.
  std::string scratch = {};
  bool fusion = true;
  bool dry_run = false;
  bool verify = false;
  const std::atomic<bool>* cancelled = nullptr;  ///< Another thread or a signal handler may set it.
  Monitor* monitor = nullptr;
  std::optional<Session> session = {};  ///< Absent: nothing is kept after the run.

  // For output files.
  bool overwrite = false;
  bool resume = false;
  /// Resumes, and goes on as files arrive, until it is cancelled. The report then has only the latest entries.
  bool watch = false;
  std::optional<double> idle = {};  ///< Seconds without a new file after which `watch` ends.
  Shard shard = {};
  std::string report = {};  ///< Where the caller will write one, if anywhere. No file of the batch may be there.
  /// How the command draws `output.plot`. The library draws nothing itself.
  std::function<void(const Target& output, const std::string& picture)> plot = {};
};

class Recording;

/// Stages without data: a config. Immutable; each change gives a new one, or throws if it is wrong.
class Pipeline {
 public:
  Pipeline();
  /// Each override is a KEY=VALUE, such as "stages.0.low=2".
  static Pipeline load(const std::string& path, const std::vector<std::string>& overrides = {});
  /// From words such as "bandpass", "low=1", "high=40".
  static Pipeline parse(const std::vector<std::string>& words, const std::vector<std::string>& overrides = {});

  Pipeline then(const std::string& stage, const Options& options = {}) const;
  /// `margin` gives, per role, the points (or a length such as "0.5 s") that the function needs on each side. A role
  /// that is not named is "whole".
  Pipeline map(StepFunction function, const Options& margin = {}) const;
  /// Any key of the config: "precision", "input.sample_rate", "output.dtype".
  Pipeline set(const std::string& key, const Value& value) const;
  /// Adds an entry to `outputs`: the stages and the `output` keys of that pipeline.
  Pipeline branch(const Pipeline& output) const;

  /// Its paths are as seen from the current folder. Throws if there is a `map`.
  std::string to_yaml() const;
  /// The config's `output.path`, from the current folder; empty if it has none.
  std::string output_path() const;
  /// Whether the config asks for pictures.
  bool plots() const;

  /// `input` has keys of the config's `input` section, and replaces those of this pipeline.
  Recording operator()(const ArrayView& array, const Options& input = {}) const;
  Recording operator()(const Recording& recording) const;

  /// A batch. `inputs` are files, patterns or folders, and `output` may hold {stem}; empty ones are the config's.
  /// The failure of one input is an outcome, and only what stops all of them is thrown.
  Report run(const std::vector<std::string>& inputs, const std::string& output, const RunOptions& options = {}) const;

 private:
  friend class Recording;
  friend struct Internals;
  explicit Pipeline(const std::function<Config()>& make);
  Pipeline with(const std::string& section, const Options& keys) const;
  Pipeline appended(const ConfigNode& name, const Options& options) const;

  std::shared_ptr<const Config> config_;
};

/// Data and stages. Immutable, and lazy: no sample is read before it is asked for.
class Recording {
 public:
  /// `input` has keys of the config's `input` section. Several files need `{"continuous", true}`.
  static Recording open(const std::vector<std::string>& paths, const Options& input = {});
  /// Copies nothing, so the memory must outlive the recording's use.
  static Recording array(const ArrayView& array, const Options& input = {});

  Recording then(const std::string& stage, const Options& options = {}) const;
  Recording map(StepFunction function, const Options& margin = {}) const;
  Recording set(const std::string& key, const Value& value) const;

  const Description& description() const { return *description_; }

  /// Fills `out`, which has the description's type and shape; with `part`, the shape of that, in which frames that are
  /// sliced have one dimension. Reads only what the part needs, and returns when the values are there.
  Report compute(const ArrayView& out, const RunOptions& options = {}, const Slices& part = {}) const;
  /// Computes only the report's `tables`.
  Report tables(const RunOptions& options = {}) const;
  /// `output` has keys of the config's `output` section. Throws if any output fails, after writing the others.
  Report save(const std::string& path, const Options& output = {}, const RunOptions& options = {}) const;

 private:
  friend class Pipeline;
  friend struct Internals;
  Recording(Pipeline pipeline, const std::function<std::shared_ptr<const Subject>(const Pipeline&)>& plan);
  Recording with(const Pipeline& pipeline) const;

  Pipeline pipeline_;
  std::shared_ptr<const Subject> subject_;
  std::shared_ptr<const Description> description_;
};

}  // namespace framepipe
