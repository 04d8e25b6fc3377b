#include <cmath>
#include <mutex>

#include "io/spill.hpp"
#include "kernels/runtime/values.hpp"
#include "pipeline/engine/plan.hpp"

namespace framepipe {
namespace {

/// Compares what it is given with a stored result of the same shape and order.
class Comparison final : public Sink {
 public:
  explicit Comparison(Source& result) : result_(result) {}

  void write(const View& exact) override {
    const Type type = result_.signal().type;
    const Tiling pieces(exact.box, run_shape(exact.shape(), exact.order, 1 << 16), exact.order);
    std::vector<Complex<double>> buffer(static_cast<std::size_t>(count(pieces[0])));
    const std::lock_guard lock(mutex_);
    for (Index i = 0; i < pieces.size(); ++i) {
      result_.read(dense_view(buffer.data(), type, pieces[i], exact.order));
      const auto* wanted = reinterpret_cast<const double*>(exact.slice(pieces[i]).data);
      with_precision(type.scalar, [&]<class T>(T) {
        add(reinterpret_cast<const T*>(buffer.data()), wanted, count(pieces[i]) * type.parts());
      });
    }
  }
  void commit(const std::vector<SideArray>& /*side_arrays*/) override {}

  double relative_error() const { return error_ == 0 ? 0 : std::sqrt(error_ / size_); }

 private:
  template <class T>
  void add(const T* got, const double* wanted, Index values) {
    for (Index i = 0; i < values; ++i) {
      if (is_missing(got[i]) != is_missing(wanted[i])) error_ = INFINITY;
      if (is_missing(got[i] - wanted[i]) || std::isinf(wanted[i])) continue;
      error_ += squared(got[i] - wanted[i]);
      size_ += squared(wanted[i]);
    }
  }

  Source& result_;
  std::mutex mutex_;
  double error_ = 0;
  double size_ = 0;
};

Chain chain_of(const Signal& input, Scalar precision, const ChainStep& step) {
  Chain chain(input, precision);
  for (const auto& operation : step.operations) chain.add(operation);
  chain.end_step(step.stage);
  return chain;
}

void run_into(Engine& engine, const Chain& chain, Source& source, Sink& sink, const std::string& folder) {
  const Job job{chain, source, {chain.signal().type.scalar}, {}, folder, {}};
  engine.run(job, *engine.plan(job), sink);
}

std::unique_ptr<Spill> run_to_spill(Engine& engine, const Chain& chain, Source& source, const std::string& folder) {
  auto spill = std::make_unique<Spill>(folder, chain.signal());
  run_into(engine, chain, source, *spill, folder);
  return spill;
}

}  // namespace

std::vector<StageError> verify(Engine& engine, const Job& job, const Chain& exact) {
  const Scalar precision = job.chain.input().type.scalar;
  // On the CPU the same engine serves both, so that they share the memory limit.
  std::optional<Engine> own_cpu;
  if (engine.options().backend != Backend::cpu) {
    own_cpu.emplace(EngineOptions{.memory = engine.options().memory / 2, .jobs = engine.options().jobs});
  }
  std::unique_ptr<Spill> input =
      run_to_spill(engine, Chain(job.source.signal(), precision), job.source, job.scratch_folder);
  std::vector<StageError> errors;
  for (std::size_t i = 0; i < job.chain.steps().size(); ++i) {
    const ChainStep& step = job.chain.steps()[i];
    auto result = run_to_spill(engine, chain_of(input->signal(), precision, step), *input, job.scratch_folder);
    Comparison comparison(*result);
    run_into(own_cpu ? *own_cpu : engine, chain_of(input->signal(), Scalar::f64, exact.steps().at(i)), *input,
             comparison, job.scratch_folder);
    errors.push_back({step.stage, comparison.relative_error()});
    input = std::move(result);
  }
  return errors;
}

}  // namespace framepipe
