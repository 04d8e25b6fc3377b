#include "base/coordinates.hpp"

#include <algorithm>

namespace framepipe {

struct Coordinates::Values {
  std::vector<double> held;
  Rule rule;  ///< In place of those.
  Index ruled = 0;
};

Coordinates::Coordinates(std::vector<double> values) {
  if (!values.empty()) values_ = std::make_shared<Values>(Values{std::move(values)});
}

Coordinates Coordinates::by_rule(Index size, Rule rule) {
  Coordinates result;
  if (size > 0) result.values_ = std::make_shared<Values>(Values{{}, std::move(rule), size});
  return result;
}

std::size_t Coordinates::size() const {
  return empty() ? 0 : values_->held.size() + static_cast<std::size_t>(values_->ruled);
}

double Coordinates::operator[](std::size_t place) const {
  return values_->rule ? values_->rule(static_cast<Index>(place)) : values_->held[place];
}

std::vector<double> Coordinates::list() const { return {begin(), end()}; }

std::vector<double>& Coordinates::own() {
  if (values_.use_count() != 1 || values_->rule) values_ = std::make_shared<Values>(Values{list()});
  return values_->held;
}

void Coordinates::push_back(double value) { own().push_back(value); }

void Coordinates::apply(const std::function<double(double)>& change) {
  if (empty()) return;
  for (double& value : own()) value = change(value);
}

bool Coordinates::operator==(const Coordinates& other) const {
  return values_ == other.values_ || (size() == other.size() && std::equal(begin(), end(), other.begin()));
}

}  // namespace framepipe
