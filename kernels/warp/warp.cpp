#include "kernels/warp/warp.hpp"

#include <utility>

#include "kernels/runtime/operation.hpp"
#include "kernels/warp/maths.hpp"

namespace framepipe {
namespace {

using namespace warping;

/// The nearest range within a line of `length` that has at least `least` points.
Range kept_within(Range points, Index length, Index least) {
  const Index begin = std::clamp<Index>(points.begin, 0, length - least);
  return {begin, std::clamp(points.end, begin + least, length)};
}

class Hang final : public LineOperation {
 public:
  Hang(const ArrayInfo& array, const std::vector<double>& delays, Index points)
      : LineOperation("topography", array, resized(array, Role::sample, points, array.type), Role::sample, Need::margin,
                      {.missing = Missing::made, .tells_lines_apart = true}) {
    std::vector<Slide> slides;
    for (const double delay : delays) {
      const double whole = std::ceil(delay - rounding);
      slides.push_back({-static_cast<Index>(whole), whole - delay > rounding ? whole - delay : 0});
      longest_ = std::max(longest_, static_cast<Index>(whole));
    }
    slides_ = Table(std::move(slides));
  }

  Range input_range(Range out) const override {
    return kept_within({out.begin - longest_, out.end + 1}, input().shape.sample, 1);
  }
  Index fewest_columns(Backend backend) const override { return backend == Backend::cpu ? rows_only : 16; }

  void run(Context& context, const Call& call) const override {
    const Slide* slides = context.table(slides_);
    const Index length = input().shape.sample;
    FRAMEPIPE_ON_BACKEND(context, hang_cpu(call.in, call.out, slides, length),
                         hang_gpu(context, call.in, call.out, slides, length));
  }

 private:
  Table<Slide> slides_;
  Index longest_ = 0;
};

class Align final : public LineOperation {
 public:
  Align(const ArrayInfo& array, double fraction, Index to)
      : LineOperation("align", array, array, Role::sample, Need::whole, {.cost = 1.5}), fraction_(fraction), to_(to) {}

  Index fewest_columns(Backend /*backend*/) const override { return rows_only; }
  void run(Context& context, const Call& call) const override {
    FRAMEPIPE_ON_BACKEND(context, align_cpu(call.in, call.out, fraction_, to_),
                         align_gpu(context, call.in, call.out, fraction_, to_));
  }

 private:
  double fraction_;
  Index to_;
};

std::vector<Between> table_of(const std::vector<double>& places, double spacing, Index points) {
  const auto end_of_run = [&](auto first) { return std::upper_bound(first, places.end(), *first); };
  auto low = places.begin();
  auto high = end_of_run(low);
  auto next = end_of_run(high);
  std::vector<Between> table;
  table.reserve(static_cast<std::size_t>(points));
  for (Index point = 0; point < points; ++point) {
    const double place = places.front() + static_cast<double>(point) * spacing;
    while (next != places.end() && *high <= place) low = std::exchange(high, std::exchange(next, end_of_run(next)));
    table.push_back({low - places.begin(), static_cast<int>(high - low), static_cast<int>(next - high),
                     std::min((place - *low) / (*high - *low), 1.0)});
  }
  return table;
}

class Regrid final : public LineOperation {
 public:
  Regrid(const ArrayInfo& array, Role along, const std::vector<double>& places, double spacing, Index points)
      : LineOperation("regrid", array, resized(array, along, points, array.type), along, Need::margin,
                      {.mixes_roles = !places.empty(), .cost = 1.5}),
        spacing_(spacing),
        averages_(std::ranges::adjacent_find(places) != places.end()) {
    own_traits().uses_position[along] = true;
    if (!places.empty()) table_ = Table(table_of(places, spacing, points));
  }

  Range input_range(Range out) const override {
    if (out.empty()) return {};
    const Regridding regridding = with(table_.host());
    const Between last = regridding.at(out.end - 1);
    return {regridding.at(out.begin).first, last.first + last.low + last.high};
  }
  Order input_order(Backend /*backend*/, const Order& at_hand) const override { return at_hand; }

  void run(Context& context, const Call& call) const override {
    const Regridding regridding = with(context.table(table_));
    FRAMEPIPE_ON_BACKEND(context, regrid_cpu(call.in, call.out, regridding),
                         regrid_gpu(context, call.in, call.out, regridding));
  }

 private:
  Regridding with(const Between* table) const { return {along(), input().shape[along()], spacing_, table, averages_}; }

  double spacing_;
  bool averages_;
  Table<Between> table_;
};

class ScanConvert final : public Operation {
 public:
  ScanConvert(const ArrayInfo& array, const Sector& sector)
      : Operation("scan_convert", array, {{array.shape.frame, sector.x.count, sector.z.count}, array.type},
                  {.needs = {Need::point, Need::margin, Need::margin},
                   .mixes_roles = true,
                   .missing = Missing::made,
                   .cost = 4,
                   .lines_wanted = std::min<Index>(array.shape.frame, 8),
                   .wide_tiles = true}),
        sector_(sector) {}

  /// All beams, between the ranges of the nearest and the farthest pixel.
  Box input_box(const Box& out) const override {
    const auto distances = [](const EvenPoints& grid, Range pixels) {
      const double first = grid.at(pixels.begin);
      const double last = grid.at(pixels.end - 1);
      return std::pair(first * last < 0 ? 0 : std::min(std::abs(first), std::abs(last)),
                       std::max(std::abs(first), std::abs(last)));
    };
    const auto [near_x, far_x] = distances(sector_.x, out.vector);
    const auto [near_z, far_z] = distances(sector_.z, out.sample);
    const Index samples = sector_.ranges.count;
    const auto sample_at = [&](double x, double z) {
      const double sample = Fan(sector_, {}, 0).sample_at(std::hypot(x, z));
      return static_cast<Index>(std::clamp(sample, 0.0, static_cast<double>(samples)));
    };
    const auto [first, last] = std::minmax({sample_at(near_x, near_z), sample_at(far_x, far_z)});
    return {out.frame, {0, sector_.angles.count}, kept_within({first - 1, last + 3}, samples, 2)};
  }
  Order input_order(Backend backend, const Order& at_hand) const override {
    return backend == Backend::cpu || fastest_role(at_hand, input().shape) == Role::frame ? all_roles : at_hand;
  }
  Order output_order(Backend /*backend*/, const Order& /*input*/) const override { return all_roles; }

  void run(Context& context, const Call& call) const override {
    FRAMEPIPE_ON_BACKEND(context, scan_cpu(call.in, call.out, sector_), scan_gpu(context, call.in, call.out, sector_));
  }

 private:
  Sector sector_;
};

}  // namespace

std::shared_ptr<const Operation> hang_vectors(const ArrayInfo& array, const std::vector<double>& delays, Index points) {
  return std::make_shared<Hang>(array, delays, points);
}

std::shared_ptr<const Operation> align_onsets(const ArrayInfo& array, double fraction, Index to) {
  return std::make_shared<Align>(array, fraction, to);
}

std::shared_ptr<const Operation> regrid(const ArrayInfo& array, Role along, const std::vector<double>& places,
                                        double spacing, Index points) {
  return std::make_shared<Regrid>(array, along, places, spacing, points);
}

// Coarse looks come first, since they nearly always find one.
bool covers_a_pixel(const Sector& sector) {
  const Fan fan(sector, {1, 1, 1}, 0);
  for (const Index looks : {16, 256, 4096}) {
    for (Index i = 0; i < sector.x.count; i += ceil_div(sector.x.count, looks)) {
      for (Index k = 0; k < sector.z.count; k += ceil_div(sector.z.count, looks)) {
        if (fan.patch_of_pixel<double>(sector.x.at(i), sector.z.at(k)).offset >= 0) return true;
      }
    }
  }
  return false;
}

std::shared_ptr<const Operation> scan_convert(const ArrayInfo& array, const Sector& sector) {
  return std::make_shared<ScanConvert>(array, sector);
}

}  // namespace framepipe
