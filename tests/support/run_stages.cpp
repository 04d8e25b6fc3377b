// Runs stages between two arrays in memory, through the real planner and engine.
#include <atomic>
#include <cstdlib>
#include <map>
#include <sstream>

#include "kernels/runtime/values.hpp"
#include "pipeline/config/arguments.hpp"
#include "pipeline/engine/engine.hpp"
#include "tests/support/stage_cases.hpp"

namespace framepipe::test {
namespace {

/// Calls `f(value in the view, value in the array)` for the view's box.
template <class A, class F>
void for_each_pair(const View& view, A& array, const F& f) {
  with_value_type(view.type, [&]<class V>(V) {
    for (Index frame = view.box.frame.begin; frame < view.box.frame.end; ++frame) {
      for (Index vector = view.box.vector.begin; vector < view.box.vector.end; ++vector) {
        for (Index sample = view.box.sample.begin; sample < view.box.sample.end; ++sample) {
          f(*reinterpret_cast<V*>(view.at(frame, vector, sample)), array(frame, vector, sample));
        }
      }
    }
  });
}

class ArraySource final : public Source {
 public:
  ArraySource(const Array& array, const RunSetup& setup) : array_(array) {
    signal_.type = {setup.int16 ? Scalar::i16 : setup.precision, array.complex};
    for (const Role role : setup.order) {
      signal_.axes[role] = {.size = array.shape[role], .step = test_step};
      signal_.dimensions.push_back({role, array.shape[role]});
    }
  }

  const Signal& signal() const override { return signal_; }
  const Decoding& decoding() const override { return decoding_; }
  Access access() const override { return {}; }
  void read(const View& into) override {
    if (into.type.scalar == Scalar::i16) return read_counts(into);
    for_each_pair(into, array_,
                  []<class V>(V& to, const Value& from) { to = make_value<V>(from.real(), from.imag()); });
  }

 private:
  void read_counts(const View& into) const {
    for (Index f = into.box.frame.begin; f < into.box.frame.end; ++f) {
      for (Index v = into.box.vector.begin; v < into.box.vector.end; ++v) {
        for (Index s = into.box.sample.begin; s < into.box.sample.end; ++s) {
          *reinterpret_cast<std::int16_t*>(into.at(f, v, s)) = static_cast<std::int16_t>(array_(f, v, s).real());
        }
      }
    }
  }

  const Array& array_;
  Signal signal_;
  Decoding decoding_;
};

class ArraySink final : public Sink {
 public:
  explicit ArraySink(Array& array) : array_(array) {}

  void write(const View& from) override {
    for_each_pair(from, array_, [](auto value, Value& to) { to = {real_part(value), imaginary_part(value)}; });
    written_ += count(from.box);
  }
  void commit(const std::vector<SideArray>& /*side_arrays*/) override {
    if (written_ != count(array_.shape)) throw std::logic_error("values were written twice, or not at all");
  }

 private:
  Array& array_;
  std::atomic<Index> written_{0};
};

/// Opening a GPU queue and pinning memory take far longer than a small case.
Engine& engine_for(const RunSetup& setup) {
  static auto& engines = *new std::map<std::tuple<Backend, Index, bool>, Engine>;  // Outlives CUDA's own clean-up.
  const EngineOptions options{.backend = setup.backend, .memory = setup.memory, .fusion = setup.fusion};
  return engines.try_emplace({setup.backend, setup.memory, setup.fusion}, options).first->second;
}

}  // namespace

Outcome run_stages(const std::string& arguments, const Array& input, const RunSetup& setup) {
  std::vector<std::string> words;
  std::istringstream text(arguments);
  for (std::string word; text >> word;) words.push_back(word);

  ArraySource source(input, setup);
  const Chain chain = chain_from_arguments(words, source.signal(), setup.precision);
  const char* temporary = std::getenv("TMPDIR");
  const Computation job{chain, source, {setup.precision}, {}, temporary != nullptr ? temporary : "/tmp", {}};
  Engine& engine = engine_for(setup);
  const auto plan = engine.plan(job);

  Outcome outcome{Array(chain.signal().shape(), chain.signal().type.complex), chain.signal(), {}, {}, describe(*plan)};
  ArraySink sink(outcome.array);
  RunResult result = engine.run(job, *plan, sink);
  sink.commit({});
  outcome.side_arrays = std::move(result.side_arrays);
  outcome.warnings = std::move(result.warnings);
  return outcome;
}

}  // namespace framepipe::test
