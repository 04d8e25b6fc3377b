#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <mutex>

#include "io/spill.hpp"
#include "kernels/fusion/fusion.hpp"
#include "kernels/runtime/values.hpp"
#include "pipeline/engine/plan.hpp"

namespace framepipe {
namespace {

/// Compares what it is given with a stored result of the same shape and order.
class Differences final : public Sink {
 public:
  explicit Differences(Source& result) : result_(result) {}

  void write(const View& exact) override {
    const Type type = result_.signal().type;
    const Tiling pieces(exact.box, run_shape(exact.shape(), exact.order, 1 << 16), exact.order);
    std::vector<Complex<double>> buffer(static_cast<std::size_t>(count(pieces[0])));
    const std::lock_guard lock(mutex_);
    for (Index i = 0; i < pieces.size(); ++i) {
      result_.read(dense_view(buffer.data(), type, pieces[i], exact.order));
      with_precision(type.scalar, [&]<class T>(T) {
        with_precision(exact.type.scalar, [&]<class Exact>(Exact) {
          add(reinterpret_cast<const T*>(buffer.data()), reinterpret_cast<const Exact*>(exact.slice(pieces[i]).data),
              count(pieces[i]) * type.parts());
        });
      });
    }
  }
  void commit(const std::vector<SideArray>& /*side_arrays*/) override {}

  double relative_error() const { return error_ == 0 ? 0 : std::sqrt(error_ / size_); }

 private:
  template <class T, class Exact>
  void add(const T* got, const Exact* exact, Index values) {
    for (Index i = 0; i < values; ++i) {
      const double wanted = exact[i];
      if (is_missing(got[i]) != is_missing(wanted)) error_ = INFINITY;
      if (is_missing(got[i] - wanted) || std::isinf(wanted)) continue;
      error_ += squared(got[i] - wanted);
      size_ += squared(wanted);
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
  const Computation job{chain, source, {chain.signal().type.scalar}, {}, folder, {}};
  engine.run(job, *engine.plan(job), sink);
}

std::unique_ptr<Spill> run_to_spill(Engine& engine, const Chain& chain, Source& source, const std::string& folder) {
  auto spill = std::make_unique<Spill>(folder, chain.signal());
  run_into(engine, chain, source, *spill, folder);
  return spill;
}

/// The part of `chain` that a fused step stands for. Decoding is in no chain: it comes with the source.
Chain chain_of(const Signal& input, const Chain& chain, const Fused& fused) {
  ChainStep own;
  for (const ChainStep& step : chain.steps()) {
    for (const auto& operation : step.operations) {
      if (std::ranges::find(fused.replaced, operation) != fused.replaced.end()) own.operations.push_back(operation);
    }
  }
  return chain_of(input, chain.input().type.scalar, own);
}

std::string label_of(const Fused& fused) {
  std::vector<std::string> names;
  for (const auto& operation : fused.replaced) names.push_back(operation->name());
  return fmt::format("{}", fmt::join(names, "+"));
}

}  // namespace

std::vector<StageError> verify(Engine& engine, const Computation& job, const Chain& exact) {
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
    Differences comparison(*result);
    run_into(own_cpu ? *own_cpu : engine, chain_of(input->signal(), Scalar::f64, exact.steps().at(i)), *input,
             comparison, job.scratch_folder);
    errors.push_back({step.stage, comparison.relative_error()});
    input = std::move(result);
  }
  return errors;
}

std::vector<StageError> verify_fusions(Engine& engine, const Computation& job) {
  if (!engine.options().fusion) return {};
  const Encoding unchanged{job.chain.input().type.scalar};
  const Request whole = request_for(job.chain, job.source.signal(), job.source.decoding(), unchanged);
  std::vector<Fused> steps = fused(whole.operations, engine.options().backend, whole.meets_missing());
  while (!steps.empty() && steps.back().rules.empty()) steps.pop_back();

  std::vector<StageError> errors;
  std::unique_ptr<Spill> input;
  for (const Fused& step : steps) {
    Source& source = input ? *input : job.source;
    const Chain chain = chain_of(source.signal(), job.chain, step);
    const Computation part{chain, source, unchanged, {}, job.scratch_folder, {}};
    Request request = engine.plan(part)->request;
    request.missing = whole.meets_missing();  // A scratch file could hold any, and then other rules would fire.
    auto result = std::make_unique<Spill>(job.scratch_folder, chain.signal());
    engine.run(part, make_plan(request), *result);
    if (!step.rules.empty()) {
      Differences comparison(*result);
      request.fusion = false;
      engine.run(part, make_plan(request), comparison);
      errors.push_back({label_of(step), comparison.relative_error()});
    }
    input = std::move(result);
  }
  return errors;
}

}  // namespace framepipe
