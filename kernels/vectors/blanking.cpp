// Finds dead and noisy vectors, makes them missing, and lists them.
#include "kernels/vectors/blanking.hpp"

#include <algorithm>

#include "kernels/copy/copy.hpp"
#include "kernels/levels/levels.hpp"
#include "kernels/moving/moving.hpp"
#include "kernels/runtime/items.hpp"
#include "kernels/runtime/map.hpp"
#include "kernels/runtime/tabulator.hpp"
#include "kernels/vectors/vectors.hpp"

namespace framepipe {
namespace {

using namespace vectors;
using summing::Summary;

constexpr Index values_per_task = 1 << 17;

/// The CPU's threads share out the block, since one frame may be all of it.
template <class V>
void blank_on_cpu(const Call& call, Verdicts verdicts) {
  const Box& block = call.in.box;
  const Tiling parts(block, run_shape(call.in.shape(), call.in.order, values_per_task), call.in.order);
  parallel_for(parts.size(), [&](Index i) {
    const Box part = parts[i];
    map_on_cpu(call.in.slice(part), call.out.slice(part), Unmarked<V>{});
    const Frames<V> out = frames_of<V>(call.out.slice(part));
    for (Index f = 0; f < out.size.frame; ++f) {
      for (Index v = 0; v < out.size.vector; ++v) {
        const bool bad =
            verdicts.bad(part.frame.begin - block.frame.begin + f, part.vector.begin - block.vector.begin + v);
        for (Index s = 0; bad && s < out.size.sample; ++s) out(f, v, s) = blank_value<V>();
      }
    }
  });
}

class Blanking : public Operation {
 public:
  explicit Blanking(const ArrayInfo& array) : Operation("bad_vectors", array, array, {.missing = Missing::made}) {}

  Order input_order(Backend /*backend*/, const Order& at_hand) const override { return with_frames_slowest(at_hand); }

 protected:
  /// `spreads` are those of all vectors, from the block's first frame on.
  static void blank(Context& context, const Call& call, const Spread* spreads, Index frame_stride) {
    with_value_type(call.in.type, [&]<class V>(V) {
      const BlankRuns<V> job{Runs(call.in),
                             frames_of<const V>(call.in),
                             frames_of<V>(call.out),
                             {spreads + call.in.box.vector.begin, frame_stride}};
      FRAMEPIPE_ON_BACKEND(context, blank_on_cpu<V>(call, job.verdicts), run_items_gpu(context, job));
    });
  }
};

class BlankListed final : public Blanking {
 public:
  BlankListed(const ArrayInfo& array, const std::vector<Index>& vectors) : Blanking(array) {
    std::vector<Spread> verdicts(array.shape.vector);
    for (const Index vector : vectors) verdicts[vector].bad = true;
    verdicts_ = Table(std::move(verdicts));
  }

  void run(Context& context, const Call& call) const override { blank(context, call, context.table(verdicts_), 0); }

 private:
  Table<Spread> verdicts_;
};

class BlankOutliers final : public Blanking, public Gatherer {
 public:
  BlankOutliers(const ArrayInfo& array, double ratio, Index window) : Blanking(array), ratio_(ratio), window_(window) {
    own_traits().needs = {Need::point, Need::statistic, Need::statistic};
    own_traits().state_bytes = array.shape.vector * Index{sizeof(Spread)};
    own_traits().cost = centres() ? 4 : 2;
  }

  Index scratch_bytes(Backend backend, const Shape& in, const Shape& /*out*/) const override {
    const Shape list{1, in.frame, input().shape.vector};
    const Index judging =
        2 * count(list) * Index{sizeof(double)} + medians_of(list)->scratch_bytes(backend, list, list);
    Index gathering =
        (centres() ? 2 : 1) * (summing::piece_bytes(backend, in) + in.frame * in.vector * Index{sizeof(Summary)});
    if (centres()) gathering += count(in) * input().type.bytes() * 5 / 4 + centring(in)->scratch_bytes(backend, in, in);
    return in.frame * traits().state_bytes + std::max(judging, gathering);
  }

  const Gatherer* gatherer() const override { return this; }

  void gather(Context& context, const Call& call) const override {
    const ScratchScope scope(context);
    View in = call.in;
    in.box = whole(in.shape());
    AddSpreads job{summaries_of(context, in, call.missing),
                   nullptr,
                   reinterpret_cast<Spread*>(call.state) + call.in.box.vector.begin,
                   in.size(Role::frame),
                   in.size(Role::vector),
                   input().shape.vector,
                   in.type.complex};
    if (centres()) {
      const View centred = scratch_view(context, in.type, in.box, in.order);
      centring(in.shape())->run(context, {in, centred, call.missing});
      job.centred = summaries_of(context, centred, call.missing);
    }
    run_items(context, job, 64);
  }

  void end_round(Context& context, const Call& call) const override {
    const ScratchScope scope(context);
    const Shape list{1, call.own.frame.size(), input().shape.vector};
    const auto new_list = [&] {
      return dense_view(context.scratch<double>(count(list)), {Scalar::f64}, whole(list), all_roles);
    };
    const View deviations = new_list();
    const View medians = new_list();
    JudgeSpreads job{reinterpret_cast<Spread*>(call.state), count(list), reinterpret_cast<double*>(deviations.data),
                     nullptr, ratio_};
    run_items(context, job, 1);
    medians_of(list)->run(context, {deviations, medians, true});
    job.medians = reinterpret_cast<const double*>(medians.data);
    run_items(context, job, 1);
  }

  void run(Context& context, const Call& given) const override {
    Call call = given;
    if (call.state == nullptr) {
      const Index bytes = call.in.size(Role::frame) * traits().state_bytes;
      call.state = context.scratch<std::byte>(bytes);
      call.own = call.in.box;
      context.fill_bytes(call.state, 0, bytes);
      gather(context, call);
      end_round(context, call);
    }
    blank(context, call, reinterpret_cast<const Spread*>(call.state), input().shape.vector);
  }

 private:
  /// Whether sums of squares would lose a small deviation beside a large mean, or hide that a vector is constant.
  bool centres() const { return input().type != Type{Scalar::f32}; }
  std::shared_ptr<const Operation> centring(const Shape& block) const {
    return remove_statistic({block, input().type}, Role::sample, LineStatistic::mean);
  }
  std::shared_ptr<const Operation> medians_of(const Shape& list) const {
    return moving_median({list, {Scalar::f64}}, Role::sample, window_);
  }

  /// By frame, and then by vector.
  static const Summary* summaries_of(Context& context, const View& in, bool missing) {
    const Shape shape = in.shape();
    Summary* summaries = summing::empty_summaries(context, shape.frame * shape.vector);
    const summing::Grouping lines{Role::sample, shape.sample, {0, 1}};
    FRAMEPIPE_ON_BACKEND(context, summarize_on_threads(in, lines, missing, summaries),
                         summing::summarize_gpu(context, in, lines, {summaries, true}));
    return summaries;
  }

  static void summarize_on_threads(const View& in, const summing::Grouping& lines, bool missing, Summary* summaries) {
    const Shape shape = in.shape();
    const Index fewest_vectors = in.stride.sample == 1 ? 1 : 256;
    const Tiling parts(in.box, {1, std::max(fewest_vectors, values_per_task / shape.sample), shape.sample}, all_roles);
    parallel_for(parts.size(), [&](Index i) {
      const Box part = parts[i];
      Summary* own = summaries + part.frame.begin * shape.vector + part.vector.begin;
      if (missing || in.type != Type{Scalar::f32}) return summing::summarize_cpu(in.slice(part), lines, {own, true});
      summarize_whole_on_cpu(frames_of<const float>(in.slice(part)), own);
    });
  }

  double ratio_;
  Index window_;
};

class BlankedTable final : public Observer {
 public:
  BlankedTable(std::string group, Index first_frame) : group_(std::move(group)), first_frame_(first_frame) {}

  void observe(Context& context, const View& block) override {
    if (block.box.sample.begin != 0) return;
    const Box firsts = with_range(block.box, Role::sample, {0, 1});
    const Index bytes = count(firsts) * block.type.bytes();
    const View packed = dense_view(context.scratch<std::byte>(bytes), block.type, firsts, all_roles);
    copy_view(context, block.slice(firsts), packed);
    with_precision(block.type.scalar, [&]<class T>(T) {
      std::vector<KeyOf<T>> bits(bytes / sizeof(T));
      context.download(bits.data(), packed.data, bytes);
      for (Index i = 0; i < count(firsts); ++i) {
        if (bits[i * block.type.parts()] != blank_bits<T>) continue;
        rows_.push_back({first_frame_ + firsts.frame.begin + i / firsts.vector.size(),
                         firsts.vector.begin + i % firsts.vector.size()});
      }
    });
  }

  Index peak_bytes() const override { return 3 * std::ssize(rows_) * Index{sizeof(Row)}; }

  std::vector<SideArray> finish() override {
    std::ranges::sort(rows_);
    return blanked_columns(group_, rows_);
  }

 private:
  using Row = std::array<Index, 2>;

  std::string group_;
  Index first_frame_;
  std::vector<Row> rows_;
};

class ListBlanked final : public Operation, public Tabulator {
 public:
  ListBlanked(const ArrayInfo& array, std::string group)
      : Operation("list bad vectors", array, array, {.cost = 0, .uses_position = {true, true, false}}),
        group_(std::move(group)) {}

  Index scratch_bytes(Backend /*backend*/, const Shape& in, const Shape& /*out*/) const override {
    return in.frame * in.vector * input().type.bytes();
  }
  void run(Context& /*context*/, const Call& /*call*/) const override {}
  std::unique_ptr<Observer> make_observer() const override { return std::make_unique<BlankedTable>(group_, 0); }

  std::vector<std::string> tables() const override { return {group_}; }
  bool pools(Role time) const override { return time == Role::sample; }
  std::unique_ptr<TableScan> scan(TimeTiles tiles, Overflow* /*overflow*/) const override {
    const bool by_frames = tiles.time == Role::frame;
    return scan_tiles_apart(std::move(tiles), [&](Range points) {
      return std::make_unique<BlankedTable>(group_, by_frames ? points.begin : 0);
    });
  }

 private:
  std::string group_;
};

}  // namespace

std::shared_ptr<const Operation> blank_vectors(const ArrayInfo& array, const std::vector<Index>& vectors) {
  return std::make_shared<BlankListed>(array, vectors);
}

std::shared_ptr<const Operation> blank_outliers(const ArrayInfo& array, double ratio, Index window) {
  return std::make_shared<BlankOutliers>(array, ratio, window);
}

std::shared_ptr<const Operation> list_blanked(const ArrayInfo& array, std::string group) {
  return std::make_shared<ListBlanked>(array, std::move(group));
}

std::vector<SideArray> blanked_columns(const std::string& group, const std::vector<std::array<Index, 2>>& rows) {
  std::vector<SideArray> columns;
  for (const char* name : {"frame", "vector"}) {
    SideArray column{
        group, name, {std::ssize(rows)}, {Scalar::i64}, std::vector<std::byte>(rows.size() * sizeof(Index))};
    std::ranges::transform(rows, reinterpret_cast<Index*>(column.bytes.data()),
                           [&](const auto& row) { return row[columns.size()]; });
    columns.push_back(std::move(column));
  }
  return columns;
}

}  // namespace framepipe
