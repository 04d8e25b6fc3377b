#include "kernels/summary/summary.hpp"

#include <algorithm>
#include <cstring>

#include "base/parallel.hpp"
#include "kernels/summary/maths.hpp"

namespace framepipe {
namespace {

using namespace summing;

constexpr Index summary_bytes = sizeof(Summary);

Index piece_bytes(Backend backend, const Shape& in) {
  return backend == Backend::cuda ? 3 * std::min(count(in) / shortest_piece, most_pieces) * summary_bytes : 0;
}

Summary* empty_summaries(Context& context, Index entries) {
  auto* summaries = context.scratch<Summary>(entries);
  context.fill_bytes(summaries, 0, entries * summary_bytes);
  return summaries;
}

void summarize(Context& context, const View& in, const Grouping& grouping, const summing::Target& target) {
  FRAMEPIPE_ON_BACKEND(context, summarize_cpu(in, grouping, target), summarize_gpu(context, in, grouping, target));
}

void write_means_cpu(const Summary* summaries, const View& out, Role along) {
  with_value_type(out.type, [&]<class V>(V) {
    const Lines<V> lines = lines_of<V>(out, along);
    for (Index line = 0; line < lines.count(); ++line) {
      V* points = lines.line(line);
      for (Index k = 0; k < lines.length; ++k)
        points[k * lines.point_stride] = summaries[line * lines.length + k].template mean<V>();
    }
  });
}

class Stack final : public LineOperation {
 public:
  Stack(const ArrayInfo& array, const ArrayInfo& stacked, Role along, Index size)
      : LineOperation("stack", array, stacked, along, need_for(size, stacked.shape[along])), size_(size) {}

  Range input_range(Range out) const override { return {out.begin * size_, out.end * size_}; }
  Index state_bytes() const override { return output().shape[along()] * summary_bytes; }
  Index scratch_bytes(Backend backend, const Shape& in, const Shape& out) const override {
    return piece_bytes(backend, in) + (size_ > shortest_piece ? count(out) * summary_bytes : 0);
  }

  void gather(Context& context, const Call& call) const override {
    summarize(context, call.in, {along(), size_, {0, output().shape[along()]}},
              {reinterpret_cast<Summary*>(call.state)});
  }

  void run(Context& context, const Call& call) const override {
    const Grouping grouping{along(), size_, call.out.box[along()]};
    auto* summaries = reinterpret_cast<Summary*>(call.state);
    if (summaries == nullptr) {
      if (size_ <= shortest_piece) return summarize(context, call.in, grouping, {.means = call.out});
      summaries = empty_summaries(context, count(call.out.box));
      summarize(context, call.in, grouping, {summaries});
    }
    FRAMEPIPE_ON_BACKEND(context, write_means_cpu(summaries, call.out, along()),
                         write_means_gpu(context, summaries, call.out, along()));
  }

 private:
  /// Few large groups are gathered, so that one need not fit in memory.
  static Need need_for(Index size, Index groups) {
    return groups == 1 || (size > 4096 && groups <= 1024) ? Need::reduction : Need::margin;
  }

  Index size_;
};

class StatisticsTable final : public Observer {
 public:
  StatisticsTable(const ArrayInfo& array, Role along, std::string group)
      : array_(array), along_(along), across_(with_fastest(all_roles, along)), group_(std::move(group)) {}

  void observe(Context& context, const View& block) override {
    lines_.resize(static_cast<std::size_t>(count(array_.shape) / array_.shape[along_]));
    // Parts are whole along the lines, so the CPU's threads never add to the same one.
    Shape part = block.shape();
    if (context.backend() == Backend::cpu) {
      const Index fewest_lines = block.stride[along_] == 1 ? 1 : 64;
      part[along_] = 1;
      part = run_shape(part, block.order, std::clamp<Index>((1 << 17) / block.size(along_), fewest_lines, 1024));
      part[along_] = block.size(along_);
    }
    const Tiling parts(block.box, part, block.order);
    parallel_for(parts.size(), [&](Index i) { add_part(context, block.slice(parts[i])); });
  }

  Index peak_bytes() const override { return 2 * summary_bytes * (count(array_.shape) / array_.shape[along_]); }

  std::vector<SideArray> finish() override {
    const auto or_missing = [](const Summary& line, double value) {
      return line.n > 0 ? value : missing_value<double>();
    };
    const auto length = static_cast<double>(array_.shape[along_]);
    return side_arrays(array_.type.complex
                           ? column("mean", [](const Summary& line) { return line.mean<Complex<double>>(); })
                           : column("mean", [](const Summary& line) { return line.mean<double>(); }),
                       column("rms", [](const Summary& line) { return std::sqrt(line.squares / line.n); }),
                       column("min", [&](const Summary& line) { return or_missing(line, line.lowest); }),
                       column("max", [&](const Summary& line) { return or_missing(line, line.highest); }),
                       column("missing", [&](const Summary& line) { return static_cast<Index>(length - line.n); }));
  }

 private:
  void add_part(Context& context, const View& part) {
    const Grouping grouping{along_, array_.shape[along_], {0, 1}};
    const Index lines = count(part.box) / part.size(along_);
    std::vector<Summary> found(static_cast<std::size_t>(lines));
    if (context.backend() == Backend::cpu) {
      summarize(context, part, grouping, {found.data(), true});
    } else {
      Summary* summaries = empty_summaries(context, lines);
      summarize(context, part, grouping, {summaries, true});
      context.download(found.data(), summaries, lines * summary_bytes);
    }
    const auto [outer, inner] = roles_across(part, along_);
    for (Index line = 0; line < lines; ++line) {
      PerRole<Index> at = corner(part.box);
      at[outer] += line / part.size(inner);
      at[inner] += line % part.size(inner);
      Summary& known = lines_[static_cast<std::size_t>(at[across_[0]] * array_.shape[across_[1]] + at[across_[1]])];
      known = known + found[static_cast<std::size_t>(line)];
    }
  }

  template <class F>
  SideArray column(const char* name, const F& value_of) const {
    using Value = decltype(value_of(Summary{}));
    SideArray array{group_,
                    name,
                    {array_.shape[across_[0]], array_.shape[across_[1]]},
                    std::is_integral_v<Value> ? Type{Scalar::i64} : type_of<Value>,
                    std::vector<std::byte>(lines_.size() * sizeof(Value))};
    for (std::size_t i = 0; i < lines_.size(); ++i) {
      const Value value = value_of(lines_[i]);
      std::memcpy(&array.bytes[i * sizeof value], &value, sizeof value);
    }
    return array;
  }

  ArrayInfo array_;
  Role along_;
  Order across_;
  std::string group_;
  std::vector<Summary> lines_;
};

class LineStatistics final : public LineOperation {
 public:
  LineStatistics(const ArrayInfo& array, Role along, std::string group)
      : LineOperation("stats", array, array, along, Need::point), group_(std::move(group)) {}

  Order input_order(Backend /*backend*/, const Order& at_hand) const override { return at_hand; }
  Index scratch_bytes(Backend backend, const Shape& in, const Shape& /*out*/) const override {
    return piece_bytes(backend, in) + (backend == Backend::cuda ? count(in) / in[along()] * summary_bytes : 0);
  }
  void run(Context& /*context*/, const Call& /*call*/) const override {}
  std::unique_ptr<Observer> make_observer() const override {
    return std::make_unique<StatisticsTable>(input(), along(), group_);
  }

 private:
  std::string group_;
};

}  // namespace

std::shared_ptr<const Operation> stack_points(const ArrayInfo& array, Role along, Index size) {
  size = std::min(size, array.shape[along]);
  ArrayInfo stacked = array;
  stacked.shape[along] = ceil_div(array.shape[along], size);
  return std::make_shared<Stack>(array, stacked, along, size);
}

std::shared_ptr<const Operation> line_statistics(const ArrayInfo& array, Role along, std::string group) {
  return std::make_shared<LineStatistics>(array, along, std::move(group));
}

}  // namespace framepipe
