#include "kernels/detect/detect.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

#include "kernels/detect/event_scan.hpp"
#include "kernels/detect/hits.hpp"

namespace framepipe {
namespace {

/// Most events that cross a seam are over within this many samples of it.
constexpr Index usual_event_samples = 1024;

/// The whole array as one tile.
class Detector final : public Observer {
 public:
  explicit Detector(std::unique_ptr<TableScan> scan) : scan_(std::move(scan)) {}

  void observe(Context& context, const View& block) override { scan_->observe(context, 0, block); }
  Index peak_bytes() const override { return scan_->peak_bytes(); }

  std::vector<SideArray> finish() override {
    scan_->close(0);
    std::vector<SideArray> all;
    scan_->take_rows(0, [&](std::vector<SideArray> columns) { std::ranges::move(columns, std::back_inserter(all)); });
    return all;
  }

 private:
  std::unique_ptr<TableScan> scan_;
};

class Detect final : public Operation, public Tabulator {
 public:
  Detect(const ArrayInfo& array, Detection detection)
      : Operation("detect", array, array, {.cost = 0.5, .uses_position = {true, true, true}}),
        detection_(std::make_shared<Detection>(std::move(detection))) {}

  void run(Context& /*context*/, const Call& /*call*/) const override {}
  std::unique_ptr<Observer> make_observer() const override {
    return std::make_unique<Detector>(scan({Role::frame, {0, input().shape.frame}, {0, 1}}, nullptr));
  }

  Index scratch_bytes(Backend backend, const Shape& in, const Shape& /*out*/) const override {
    if (backend == Backend::cpu) return 0;
    constexpr Index bytes_per_piece = 6;  // A flag, an index and CUB's own.
    const Index pieces = std::min(in.frame * in.vector * ceil_div(in.sample, Hit<double>::size), pieces_per_search);
    return pieces * bytes_per_piece + std::min(pieces, hits_per_download) * Index{sizeof(Hit<double>)};
  }

  std::vector<std::string> tables() const override {
    const EventRule& rule = detection_->rule;
    return rule.coincidence ? std::vector{rule.table, rule.coincidence_table()} : std::vector{rule.table};
  }
  Index margin(Role time) const override {
    if (time == Role::frame) return 0;
    return detection_->rule.peaks ? detection_->rule.peaks->samples : usual_event_samples;
  }
  std::unique_ptr<TableScan> scan(TimeTiles tiles, Overflow* overflow) const override {
    const std::optional<Neighbourhood>& peaks = detection_->rule.peaks;
    return peaks ? scan_for_peaks(detection_, std::move(tiles), overflow, *peaks)
                 : scan_for_runs(detection_, std::move(tiles), overflow);
  }

 private:
  std::shared_ptr<const Detection> detection_;
};

}  // namespace

std::shared_ptr<const Operation> detect(const Signal& signal, EventRule rule) {
  return std::make_shared<Detect>(ArrayInfo{signal.shape(), signal.type}, Detection{std::move(rule), signal});
}

}  // namespace framepipe
