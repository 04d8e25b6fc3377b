#include <fmt/core.h>

#include "include/framepipe/framepipe.hpp"
#include "io/input.hpp"
#include "pipeline/config/node.hpp"

namespace framepipe {
namespace {

ConfigNode node_of(StoredValue numbers, std::string text = {}) {
  ConfigNode node{text.empty() ? ConfigNode::Kind::list : ConfigNode::Kind::scalar, {}, std::move(text)};
  node.numbers = std::make_shared<const StoredValue>(std::move(numbers));
  return node;
}

StoredValue rows_of(std::vector<double> numbers, Index columns) {
  const Index size = std::ssize(numbers);
  if (columns < 0 || (columns > 0 && size % columns != 0)) {
    throw Error(Error::Kind::config, fmt::format("{} numbers make no rows of {}; check `columns`", size, columns));
  }
  return {columns == 0 ? std::vector{size} : std::vector{size / columns, columns}, std::move(numbers)};
}

StoredValue parts_of(const std::vector<std::complex<double>>& numbers) {
  StoredValue value{{std::ssize(numbers)}};
  for (const std::complex<double> number : numbers) {
    value.numbers.push_back(number.real());
    value.imaginary.push_back(number.imag());
  }
  return value;
}

}  // namespace

Value::Value(ConfigNode node) : node_(std::make_shared<const ConfigNode>(std::move(node))) {}

Value Value::whole_number(std::int64_t number) {
  return Value(node_of({.numbers = {static_cast<double>(number)}, .integer = number}, fmt::format("{}", number)));
}

Value::Value(bool flag) : Value(flag ? "true" : "false") {}
Value::Value(double number) : Value(node_of({.numbers = {number}}, fmt::format("{}", number))) {}
Value::Value(std::complex<double> number)
    : Value(node_of(parts_of({number}), fmt::format("{}{:+}j", number.real(), number.imag()))) {}
Value::Value(const char* text) : Value(ConfigNode::scalar(text)) {}
Value::Value(const std::string& text) : Value(ConfigNode::scalar(text)) {}
Value::Value(std::vector<double> numbers, Index columns) : Value(node_of(rows_of(std::move(numbers), columns))) {}
Value::Value(const std::vector<std::complex<double>>& numbers) : Value(node_of(parts_of(numbers))) {}
Value::Value(std::initializer_list<Value> list) : Value(std::vector<Value>(list)) {}

Value::Value(const std::vector<Value>& list) {
  ConfigNode node{ConfigNode::Kind::list};
  for (const Value& item : list) node.items.push_back(*item.node_);
  node_ = std::make_shared<const ConfigNode>(std::move(node));
}

Value::Value(const Options& mapping) {
  ConfigNode node{ConfigNode::Kind::map};
  for (const auto& [key, value] : mapping) {
    if (node.find(key) != nullptr) {
      throw Error(Error::Kind::config, in_quotes(key) + " is given twice; keep one of the two");
    }
    node.set(ConfigNode::scalar(key), *value.node_);
  }
  node_ = std::make_shared<const ConfigNode>(std::move(node));
}

}  // namespace framepipe
