#include "kernels/fill/fill.hpp"

#include "kernels/copy/copy.hpp"

namespace framepipe {
namespace {

/// The engine's bridging is the result.
class FillLinear final : public LineOperation {
 public:
  FillLinear(const ArrayInfo& array, Role along, double empty_value)
      : LineOperation(
            "fill linear", array, array, along, Need::margin,
            {.missing = Missing::removed,
             .bridging = Bridging{.along = along, .restores = false, .empty_value = empty_value, .warns = false}}) {
    own_traits().spans_gaps[along] = true;
  }

  void run(Context& context, const Call& call) const override { copy_view(context, call.in, call.out); }
  Order input_order(Backend /*backend*/, const Order& at_hand) const override { return at_hand; }
};

}  // namespace

std::shared_ptr<const Operation> fill_linear(const ArrayInfo& array, Role along, double empty_value) {
  return std::make_shared<FillLinear>(array, along, empty_value);
}

}  // namespace framepipe
