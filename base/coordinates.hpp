// The points of an uneven axis. A recording may have millions, and its description is copied at every step.
#pragma once

#include <functional>
#include <initializer_list>
#include <iterator>
#include <memory>
#include <vector>

#include "base/shape.hpp"

namespace framepipe {

/// A list of numbers whose copies share them until one is changed.
class Coordinates {
 public:
  /// Gives the coordinate of a point, to several threads at once.
  using Rule = std::function<double(Index)>;

  struct Iterator {
    using iterator_category = std::forward_iterator_tag;
    using value_type = double;
    using difference_type = std::ptrdiff_t;
    using pointer = void;
    using reference = double;

    double operator*() const { return (*all)[place]; }
    Iterator& operator++() { return *this = {all, place + 1}; }
    Iterator operator++(int) { return {all, place++}; }
    bool operator==(const Iterator&) const = default;

    const Coordinates* all = nullptr;
    std::size_t place = 0;
  };

  Coordinates() = default;
  Coordinates(std::vector<double> values);
  Coordinates(std::initializer_list<double> values) : Coordinates(std::vector(values)) {}
  /// For those that follow from others, and so need no memory.
  static Coordinates by_rule(Index size, Rule rule);

  bool empty() const { return values_ == nullptr; }
  std::size_t size() const;
  double operator[](std::size_t place) const;
  double front() const { return (*this)[0]; }
  double back() const { return (*this)[size() - 1]; }
  Iterator begin() const { return {this, 0}; }
  Iterator end() const { return {this, size()}; }
  /// A copy.
  std::vector<double> list() const;

  void clear() { values_.reset(); }
  void push_back(double value);
  /// Replaces each by what `change` makes of it.
  void apply(const std::function<double(double)>& change);

  bool operator==(const Coordinates& other) const;

 private:
  struct Values;
  std::vector<double>& own();

  std::shared_ptr<Values> values_;
};

}  // namespace framepipe
