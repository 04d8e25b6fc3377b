#include "kernels/resample/polyphase.hpp"

#include <algorithm>
#include <mutex>
#include <numeric>
#include <utility>

#include "kernels/runtime/values.hpp"

namespace framepipe {
namespace {

ArrayInfo resampled(ArrayInfo array, Role along, const Polyphase& filter) {
  array.shape[along] = ceil_div(array.shape[along] * filter.up, filter.down);
  return array;
}

BandLayout band_of(const Polyphase& filter, Index rows, Index inputs, Index outputs) {
  const Index window = ceil_div((rows - 1) * filter.down + filter.length(), filter.up);
  const bool dense = inputs <= window;
  const Index groups = ceil_div(outputs, rows);
  return {.up = filter.up,
          .down = filter.down,
          .lead = filter.advances[0] - (filter.length() - 1),
          .rows = rows,
          .period = dense ? groups : std::min(groups, filter.up / std::gcd(filter.up, rows)),
          .window = dense ? inputs : window,
          .dense = dense};
}

std::vector<double> band_weights(const Polyphase& filter, const BandLayout& band) {
  std::vector<double> weights(static_cast<std::size_t>(band.period * band.window * band.rows));
  for (Index output = 0; output < band.period * band.rows; ++output) {
    const Index group = output / band.rows;
    const Index start = band.window_start(group);
    double* column = weights.data() + group * band.window * band.rows + output % band.rows;
    const Index newest = output * band.down + filter.advances[0];
    for (Index input = signed_ceil_div(output * band.down + band.lead, band.up); input * band.up <= newest; ++input) {
      const Index place = std::clamp<Index>(input - start, 0, band.window - 1);
      if (place == input - start || filter.hold_ends) {
        column[place * band.rows] += filter.taps[static_cast<std::size_t>(newest - input * band.up)];
      }
    }
  }
  return weights;
}

Traits traits_of(const Polyphase& filter, Role along) {
  const auto down = static_cast<double>(filter.down);
  // What is shifted into a line is zero or missing, by whether it has any value at all.
  const Bridging bridging{
      .along = along, .ratio = {filter.up, filter.down}, .delays = filter.delays, .skips_empty = filter.delays.empty()};
  return {.bridging = bridging,
          .cost = std::max(0.5 + 0.5 * static_cast<double>(filter.up) / down,
                           static_cast<double>(filter.length()) / down / 60),
          .lines_wanted = cpu_most_lanes,
          .tells_lines_apart = filter.per_vector()};
}

template <class T>
class PolyphaseOperation final : public LineOperation {
 public:
  PolyphaseOperation(std::string name, const ArrayInfo& input, Role along, Polyphase filter)
      : LineOperation(std::move(name), input, resampled(input, along, filter), along, Need::margin,
                      traits_of(filter, along)),
        filter_(std::move(filter)),
        least_advance_(*std::min_element(filter_.advances.begin(), filter_.advances.end())),
        most_advance_(*std::max_element(filter_.advances.begin(), filter_.advances.end())) {}

  const Polyphase& filter() const { return filter_; }

  Index fewest_columns(Backend backend) const override {
    return backend == Backend::cpu && filter_.per_vector() ? rows_only : 8;
  }

  /// Includes the points that decide whether an output is missing.
  Range input_range(Range out) const override {
    const Index first = out.begin * filter_.down;
    const Index last = (out.end - 1) * filter_.down;
    return {std::min(signed_ceil_div(first + least_advance_ - (filter_.length() - 1), filter_.up), first / filter_.up),
            (last + std::max<Index>(most_advance_, 0)) / filter_.up + 1};
  }

  Index scratch_bytes(Backend backend, const Shape& /*in*/, const Shape& out) const override {
    constexpr auto size = static_cast<Index>(sizeof(T));
    if (backend == Backend::cpu) return (2 * cpu_piece * cpu_most_lanes + taps_per_phase()) * size;
    const Index parts = most_sum_parts(filter_.up, filter_.down);
    return parts == 1 ? 0 : std::min(parts * count(out), most_partial_sums) * size;
  }

  void run(Context& context, const Call& call) const override {
    const auto in = lines_of<const T>(call.in, along());
    const auto out = lines_of<T>(call.out, along());
    if (out.count() == 0 || out.length == 0) return;
    const BandLayout band = band_of(filter_, context.backend() == Backend::cpu ? cpu_band_rows : gpu_band_rows,
                                    input().shape[along()], output().shape[along()]);
    if (by_phases(context.backend(), band, in, out)) {
      const PhaseJob<T> job = phase_job(context, call);
      FRAMEPIPE_ON_BACKEND(context, phases_cpu(context, job), phases_gpu(context, job));
    } else {
      const BandJob<T> job{in, out, band, context.table(weights(context.backend(), band)), filter_.hold_ends};
      FRAMEPIPE_ON_BACKEND(context, band_cpu(context, job), band_gpu(context, job));
    }
  }

  PhaseJob<T> phase_job(Context& context, const Call& call) const {
    std::call_once(phases_arranged_, [&] { arrange_phases(); });
    const auto [outer, inner] = roles_across(call.in, along());
    const bool per_vector = filter_.per_vector();
    return {.in = lines_of<const T>(call.in, along()),
            .out = lines_of<T>(call.out, along()),
            .down = filter_.down,
            .length = taps_per_phase(),
            .blocks = static_cast<int>(ceil_div(taps_per_phase(), phase_block)),
            .taps = context.table(phase_taps_),
            .leads = context.table(leads_),
            .hold_ends = filter_.hold_ends,
            .first_set = per_vector ? call.in.box.vector.begin : 0,
            .outer_sets = per_vector && outer == Role::vector ? 1 : 0,
            .inner_sets = per_vector && inner == Role::vector ? 1 : 0};
  }

 private:
  struct Weights {
    std::once_flag made;
    Table<T> table;
  };

  Index taps_per_phase() const { return ceil_div(filter_.length(), filter_.down); }

  bool by_phases(Backend backend, const BandLayout& band, const Lines<const T>& in, const Lines<T>& out) const {
    if (filter_.per_vector()) return true;
    if (filter_.up > 1 || band.dense) return false;
    // The band's windows grow with the factor, so it is the slower form for longer.
    const Index fewest = fewest_phase_outputs(in.rows()) / (in.rows() && filter_.down >= 4 ? 2 : 1);
    if (backend == Backend::cuda) return out.length >= fewest;
    return filter_.down == 1 && in.rows() && out.rows() && out.length >= 64;
  }

  const Table<T>& weights(Backend backend, const BandLayout& band) const {
    Weights& entry = weights_[static_cast<std::size_t>(backend)];
    std::call_once(entry.made, [&] {
      const std::vector<double> exact = band_weights(filter_, band);
      entry.table = Table<T>(std::vector<T>(exact.begin(), exact.end()));
    });
    return entry.table;
  }

  void arrange_phases() const {
    const Index length = filter_.length();
    const Index pitch = round_up(taps_per_phase(), phase_block);
    std::vector<T> taps(filter_.advances.size() * static_cast<std::size_t>(filter_.down * pitch));
    std::vector<Index> leads;
    for (Index set = 0; set < std::ssize(filter_.advances); ++set) {
      const double* newest_first = filter_.taps.data() + set * length;
      T* phases = taps.data() + set * filter_.down * pitch;
      for (Index i = 0; i < length; ++i) {
        phases[i % filter_.down * pitch + i / filter_.down] = static_cast<T>(newest_first[length - 1 - i]);
      }
      leads.push_back(filter_.advances[static_cast<std::size_t>(set)] - (length - 1));
    }
    phase_taps_ = Table<T>(std::move(taps));
    leads_ = Table<Index>(std::move(leads));
  }

  Polyphase filter_;
  Index least_advance_;
  Index most_advance_;

  // A run usually needs one of these, and they can be large, so each is made on first use.
  mutable std::array<Weights, 2> weights_;
  mutable std::once_flag phases_arranged_;
  mutable Table<T> phase_taps_;
  mutable Table<Index> leads_;
};

}  // namespace

std::shared_ptr<const Operation> polyphase(std::string name, const ArrayInfo& input, Role along, Polyphase filter) {
  return with_precision(input.type.scalar, [&]<class T>(T) -> std::shared_ptr<const Operation> {
    return std::make_shared<PolyphaseOperation<T>>(std::move(name), input, along, std::move(filter));
  });
}

const Polyphase* polyphase_of(const Operation& operation) {
  return with_precision(operation.input().type.scalar, [&]<class T>(T) -> const Polyphase* {
    const auto* made = dynamic_cast<const PolyphaseOperation<T>*>(&operation);
    return made == nullptr ? nullptr : &made->filter();
  });
}

PhaseJob<float> phase_job_of(const Operation& operation, Context& context, const Call& call) {
  return dynamic_cast<const PolyphaseOperation<float>&>(operation).phase_job(context, call);
}

}  // namespace framepipe
