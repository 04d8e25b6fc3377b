#include "kernels/iir/padding.hpp"

#include <algorithm>

#include "kernels/iir/each_point.hpp"
#include "kernels/runtime/operation.hpp"

namespace framepipe {
namespace {

ArrayInfo lengthened(ArrayInfo array, Role along, Index points) {
  array.shape[along] += 2 * points;
  return array;
}

class OddPadding final : public LineOperation {
 public:
  OddPadding(const ArrayInfo& array, Role along, Index points)
      : LineOperation(points < 0 ? "crop" : "pad", array, lengthened(array, along, points), along, Need::margin),
        points_(points) {
    if (points > 0)
      own_traits().bridging = Bridging{.along = along, .delays = Table(std::vector{points}), .warns = false};
  }

  Index fewest_columns(Backend /*backend*/) const override { return 8; }

  Range input_range(Range out) const override {
    const Index length = input().shape[along()];
    Range in{out.begin - points_, out.end - points_};
    if (out.begin < points_) in.end = std::max(in.end, points_ + 1);
    if (out.end > length + points_) in.begin = std::min(in.begin, length - 1 - points_);
    return in;
  }

  void run(Context& context, const Call& call) const override {
    with_precision(input().type.scalar, [&]<class T>(T) {
      const PaddingJob<T> job{lines_of<const T>(call.in, along()), lines_of<T>(call.out, along()), points_,
                              input().shape[along()] - 1};
      write_each_point(context, job);
    });
  }

 private:
  Index points_;
};

}  // namespace

std::shared_ptr<const Operation> odd_padding(const ArrayInfo& real_array, Role along, Index points) {
  return std::make_shared<OddPadding>(real_array, along, points);
}

}  // namespace framepipe
