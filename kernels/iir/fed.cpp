#include "kernels/iir/fed.hpp"

#include "kernels/iir/cascade.hpp"
#include "kernels/levels/operation.hpp"

namespace framepipe {

bool can_be_fed(const Operation& operation) {
  const auto* cascade = dynamic_cast<const Cascade*>(&operation);
  return cascade != nullptr && cascade->is_whole_filter() && !cascade->is_fed() &&
         cascade->input().type == Type{Scalar::f32};
}

std::shared_ptr<const Operation> fed_cascade(const Neighbours& pair) {
  return std::make_shared<Cascade>(pair.joined_name(), pair.first->input(), pair.first_as<levels::LevelOperation>(),
                                   *pair.second_as<Cascade>());
}

FusionRule levels_before_filter_rule() {
  const auto matches = [](const Neighbours& pair) {
    const auto levels = pair.first_as<levels::LevelOperation>();
    return pair.backend == Backend::cuda && levels && can_be_fed(*pair.second) &&
           levels->applies_on_load(pair.second_as<Cascade>()->along());
  };
  return {"levels-before-filter", matches, fed_cascade};
}

}  // namespace framepipe
