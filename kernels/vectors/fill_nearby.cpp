#include <algorithm>
#include <cmath>

#include "kernels/copy/copy.hpp"
#include "kernels/runtime/items.hpp"
#include "kernels/vectors/items.hpp"
#include "kernels/vectors/operation.hpp"
#include "kernels/vectors/vectors.hpp"

namespace framepipe {
namespace {

using namespace vectors;

/// Of the present neighbours together. The vectors beyond `Kriging::reach` are then below the type's rounding.
constexpr double least_near_weight = 1e-3;

template <class T>
class FillNearby final : public OnNeighbours {
 public:
  FillNearby(const ArrayInfo& array, const Sites& sites, const Neighbourhoods& near, Kriging kriging,
             double empty_value)
      : OnNeighbours("fill nearby", array, near),
        sites_(sites.sorted()),
        kriging_(kriging),
        empty_value_(static_cast<T>(empty_value)) {
    if (!std::isnan(empty_value)) own_traits().missing = Missing::removed;
    // No sum of weights exceeds 1, so none of values overflows.
    const double scale = 1 / static_cast<double>(near.longest());
    std::vector<T> weights;
    for (Index v = 0; v < near.size(); ++v) {
      for (const std::int32_t other : near.of(v)) {
        weights.push_back(static_cast<T>(scale * std::exp(-kriging.exponent(sites.distance(v, other)))));
      }
    }
    weights_ = Table(std::move(weights));
    least_weight_ = static_cast<T>(scale * least_near_weight);
  }

  Index scratch_bytes(Backend backend, const Shape& in, const Shape& /*out*/) const override {
    return in.frame * in.sample + (backend == Backend::cpu ? panels_bytes() : 0);
  }

  void run(Context& context, const Call& call) const override {
    if (!call.missing) return copy_view(context, call.in, call.out);
    const Frames<const T> in = frames_of<const T>(call.in);
    const Frames<T> out = frames_of<T>(call.out);
    auto* unsettled = context.scratch<std::uint8_t>(in.size.frame * in.size.sample);
    context.fill_bytes(unsettled, 0, in.size.frame * in.size.sample);
    const NearFill<T> fill{lists(context), context.table(weights_), least_weight_, unsettled};
    FRAMEPIPE_ON_BACKEND(context, fill_on_cpu(context, call, fill), fill_on_gpu(context, call, fill));
    run_items(context, FarFill<T>{in, out, unsettled, context.table(sites_), kriging_, empty_value_}, in.size.vector);
  }

 private:
  Table<VectorSite> sites_;
  Kriging kriging_;
  T empty_value_;
  Table<T> weights_;
  T least_weight_;
};

}  // namespace

std::shared_ptr<const Operation> fill_nearby(const ArrayInfo& array, const Sites& sites, double distance,
                                             double empty_value) {
  return with_precision(array.type.scalar, [&]<class T>(T) -> std::shared_ptr<const Operation> {
    const Kriging kriging{distance, -std::log(least_near_weight * std::numeric_limits<T>::epsilon())};
    return std::make_shared<FillNearby<T>>(array, sites, sites.within(kriging.reach(0)), kriging, empty_value);
  });
}

}  // namespace framepipe
