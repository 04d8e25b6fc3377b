#include "kernels/summary/summary.hpp"

#include <algorithm>

#include "base/parallel.hpp"
#include "kernels/runtime/tabulator.hpp"
#include "kernels/summary/maths.hpp"

namespace framepipe {
namespace {

using namespace summing;

constexpr Index summary_bytes = sizeof(Summary);
/// The lines whose statistics come down from the GPU at once, so that the host takes them from its cache.
constexpr Index most_gpu_lines = 1 << 14;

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

class Stack final : public LineOperation, public Gatherer {
 public:
  Stack(const ArrayInfo& array, const ArrayInfo& stacked, Role along, Index size, bool groups, bool apart)
      : LineOperation("stack", array, stacked, along, apart ? Need::margin : need_for(size, stacked.shape[along])),
        size_(size) {
    own_traits().state_bytes = stacked.shape[along] * summary_bytes;
    own_traits().groups_points[along] = groups;
  }

  Range input_range(Range out) const override { return {out.begin * size_, out.end * size_}; }
  Index scratch_bytes(Backend backend, const Shape& in, const Shape& out) const override {
    return piece_bytes(backend, in) + (size_ > shortest_piece ? count(out) * summary_bytes : 0);
  }

  const Gatherer* gatherer() const override { return this; }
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

/// The columns hold each line's running summary until `finish`: for many lines, fresh memory is most of the cost.
class StatisticsTable final : public Observer {
 public:
  StatisticsTable(const ArrayInfo& array, Role along, std::optional<Index> size, std::string group)
      : array_(array),
        along_(along),
        grouped_(size.has_value()),
        size_(size.value_or(std::max<Index>(array.shape[along], 1))),
        across_(with_fastest(all_roles, along)),
        group_(std::move(group)) {}

  void observe(Context& context, const View& block) override {
    if (mean_.bytes.empty()) make_columns();
    // Parts are whole along the lines, so the CPU's threads never add to the same one.
    const bool cpu = context.backend() == Backend::cpu;
    const Index fewest_lines = block.stride[along_] == 1 ? 1 : 64;
    Shape part = block.shape();
    part[along_] = 1;
    part = run_shape(part, block.order,
                     cpu ? std::clamp<Index>((1 << 17) / block.size(along_), fewest_lines, 1024)
                         : ceil_div(most_gpu_lines, grouping(block).groups.size()));
    part[along_] = block.size(along_);
    const Tiling parts(block.box, part, block.order);
    if (cpu) return parallel_for(parts.size(), [&](Index i) { add_on_cpu(context, block.slice(parts[i])); });
    for (Index i = 0; i < parts.size(); ++i) add_on_gpu(context, block.slice(parts[i]));
  }

  Index peak_bytes() const override { return summary_bytes * entries(whole(array_.shape)); }

  std::vector<SideArray> finish() override {
    if (mean_.bytes.empty()) make_columns();
    for (Index line = 0; line < entries(whole(array_.shape)); ++line) {
      const Summary known = load(line);
      const auto or_missing = [&](double value) { return known.n > 0 ? value : missing_value<double>(); };
      // Each column's final value takes the place of what it has held so far.
      store(line, {static_cast<double>(size_) - known.n, known.re / known.n, known.im / known.n, known.rms(),
                   or_missing(known.lowest), or_missing(known.highest)});
    }
    return side_arrays(std::move(mean_), std::move(rms_), std::move(min_), std::move(max_), std::move(missing_));
  }

 private:
  Index line_count(const Shape& shape) const { return shape[across_[0]] * shape[across_[1]]; }
  Range groups_in(const Box& box) const { return {box[along_].begin / size_, ceil_div(box[along_].end, size_)}; }
  Grouping grouping(const View& part) const { return {along_, size_, groups_in(part.box)}; }
  Index entries(const Box& box) const { return line_count(shape_of(box)) * groups_in(box).size(); }

  void make_columns() {
    std::vector<Index> shape{array_.shape[across_[0]], array_.shape[across_[1]]};
    if (grouped_) shape.insert(shape.begin(), array_.shape[along_] / size_);
    const auto column = [&](const char* name, Type type) {
      return SideArray{group_, name, shape, type,
                       std::vector<std::byte>(static_cast<std::size_t>(entries(whole(array_.shape)) * type.bytes()))};
    };
    mean_ = column("mean", {Scalar::f64, array_.type.complex});
    rms_ = column("rms", {Scalar::f64});
    min_ = column("min", {Scalar::f64});
    max_ = column("max", {Scalar::f64});
    missing_ = column("missing", {Scalar::i64});
  }

  template <class T>
  static T& entry(SideArray& column, Index i) {
    return reinterpret_cast<T*>(column.bytes.data())[i];
  }

  Summary load(Index line) {
    const Index parts = array_.type.parts();
    return {static_cast<double>(entry<Index>(missing_, line)),
            entry<double>(mean_, parts * line),
            array_.type.complex ? entry<double>(mean_, parts * line + 1) : 0,
            entry<double>(rms_, line),
            entry<double>(min_, line),
            entry<double>(max_, line)};
  }

  void store(Index line, const Summary& values) {
    const Index parts = array_.type.parts();
    entry<Index>(missing_, line) = static_cast<Index>(values.n);
    entry<double>(mean_, parts * line) = values.re;
    if (array_.type.complex) entry<double>(mean_, parts * line + 1) = values.im;
    entry<double>(rms_, line) = values.squares;
    entry<double>(min_, line) = values.lowest;
    entry<double>(max_, line) = values.highest;
  }

  void add_on_cpu(Context& context, const View& part) {
    std::vector<Summary> found(static_cast<std::size_t>(entries(part.box)));
    summarize(context, part, grouping(part), {found.data(), true});
    add(part, found.data());
  }

  void add_on_gpu(Context& context, const View& part) {
    const ScratchScope scope(context);
    const Index lines = entries(part.box);
    Summary* summaries = empty_summaries(context, lines);
    summarize(context, part, grouping(part), {summaries, true});
    downloaded_.resize(static_cast<std::size_t>(lines));
    context.download(downloaded_.data(), summaries, lines * summary_bytes);
    add(part, downloaded_.data());
  }

  void add(const View& part, const Summary* found) {
    PerRole<Index> stride{};
    stride[across_[0]] = array_.shape[across_[1]];
    stride[across_[1]] = 1;
    const auto [outer, inner] = roles_across(part, along_);
    const Range groups = groups_in(part.box);
    for (Index o = part.box[outer].begin; o < part.box[outer].end; ++o) {
      for (Index i = part.box[inner].begin; i < part.box[inner].end; ++i) {
        for (Index group = groups.begin; group < groups.end; ++group) {
          const Index line = group * line_count(array_.shape) + o * stride[outer] + i * stride[inner];
          store(line, load(line).plus(*found++));
        }
      }
    }
  }

  ArrayInfo array_;
  Role along_;
  bool grouped_;
  Index size_;  ///< The points that an entry sums up.
  Order across_;
  std::string group_;
  SideArray mean_, rms_, min_, max_, missing_;
  std::vector<Summary> downloaded_;
};

class LineStatistics final : public LineOperation, public Tabulator {
 public:
  LineStatistics(const ArrayInfo& array, Role along, std::optional<Index> size, std::string group)
      : LineOperation("stats", array, array, along, Need::point, {.uses_position = {true, true, true}}),
        size_(size),
        group_(std::move(group)) {}

  Order input_order(Backend /*backend*/, const Order& at_hand) const override { return at_hand; }
  Index scratch_bytes(Backend backend, const Shape& in, const Shape& /*out*/) const override {
    const Index groups = size_ ? in[along()] / *size_ + 2 : 1;
    const Index lines =
        backend == Backend::cuda ? std::min(count(in) / in[along()] * groups, most_gpu_lines + groups) : 0;
    return piece_bytes(backend, in) + lines * summary_bytes;
  }
  void run(Context& /*context*/, const Call& /*call*/) const override {}
  std::unique_ptr<Observer> make_observer() const override {
    return std::make_unique<StatisticsTable>(input(), along(), size_, group_);
  }

  std::vector<std::string> tables() const override { return {group_}; }
  std::vector<Role> dimensions() const override {
    std::vector<Role> roles(all_roles.begin(), all_roles.end());
    if (!size_) std::erase(roles, along());
    return roles;
  }
  bool pools(Role time) const override { return time == along() && !size_; }
  Index grain(Role time) const override { return time == along() ? size_.value_or(1) : 1; }
  std::unique_ptr<TableScan> scan(TimeTiles tiles, Overflow* /*overflow*/) const override {
    const Role time = tiles.time;
    return scan_tiles_apart(std::move(tiles), [&](Range points) {
      return std::make_unique<StatisticsTable>(resized(input(), time, points.size(), input().type), along(), size_,
                                               group_);
    });
  }

 private:
  std::optional<Index> size_;
  std::string group_;
};

}  // namespace

std::shared_ptr<const Operation> stack_points(const ArrayInfo& array, Role along, std::optional<Index> group,
                                              bool apart) {
  const Index size = std::min(group.value_or(INT64_MAX), array.shape[along]);
  ArrayInfo stacked = array;
  stacked.shape[along] = ceil_div(array.shape[along], size);
  return std::make_shared<Stack>(array, stacked, along, size, group.has_value(), apart);
}

bool is_stack(const Operation& operation) { return dynamic_cast<const Stack*>(&operation) != nullptr; }

std::shared_ptr<const Operation> line_statistics(const ArrayInfo& array, Role along, std::optional<Index> size,
                                                 std::string group) {
  return std::make_shared<LineStatistics>(array, along, size, std::move(group));
}

}  // namespace framepipe
