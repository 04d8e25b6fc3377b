#include "io/formats/pickle.hpp"

#include <algorithm>
#include <vector>

namespace framepipe::formats {
namespace {

/// Keeps track of the pickle's stack, on which all but texts and dictionaries are blanks.
class Unpickler {
 public:
  Unpickler(std::string_view pickle, const std::string& key) : rest_(pickle), key_(key) {}

  std::map<std::string, std::string> read() {
    while (!rest_.empty() && rest_[0] != '.') {
      const char code = rest_[0];
      rest_.remove_prefix(1);
      if (!run(code)) return {};
    }
    return found_;
  }

 private:
  /// A dictionary stands for the text that it has under the key.
  using Item = std::string;

  std::string line() {
    const std::string_view text = rest_.substr(0, rest_.find('\n'));
    rest_.remove_prefix(std::min(text.size() + 1, rest_.size()));
    return std::string(text);
  }

  /// The protocol writes Latin-1.
  std::string text_line() {
    std::string text;
    for (const char c : line().substr(0, longest_text)) {
      const auto code = static_cast<unsigned char>(c);
      text += code < 0x80 ? std::string{c} : std::string{char(0xc0 | code >> 6), char(0x80 | (code & 0x3f))};
    }
    return text;
  }

  bool push(Item item) {
    stack_.push_back(std::move(item));
    return true;
  }

  bool set_item() {
    if (stack_.size() < 3) return false;
    const Item value = stack_.back();
    const Item name = stack_.end()[-2];
    stack_.resize(stack_.size() - 2);
    if (stack_.size() == 1) found_[name] = value;
    if (stack_.size() > 1 && name == key_) stack_.back() = value;
    return true;
  }

  bool run(char code) {
    switch (code) {
      case 'V': return push(text_line());
      case 'g': return push(memo_[line()]);
      case 'N': return push({});
      case 'c': line(); [[fallthrough]];
      case 'I':
      case 'L':
      case 'F':
      case 'S': line(); return push({});
      case '(': marks_.push_back(stack_.size()); return true;
      case 'd':
      case 'l':
      case 't':
        if (marks_.empty() || marks_.back() > stack_.size()) return false;
        stack_.resize(marks_.back());
        marks_.pop_back();
        return push({});
      case 'p':
        if (!stack_.empty()) memo_[line()] = stack_.back();
        return !stack_.empty();
      case 'R':
      case 'a':
      case 'b':
        if (stack_.size() < 2) return false;
        stack_.pop_back();
        return true;
      case 's': return set_item();
      default: return false;
    }
  }

  static constexpr std::size_t longest_text = 256;
  std::string_view rest_;
  const std::string& key_;
  std::vector<Item> stack_;
  std::vector<std::size_t> marks_;
  std::map<std::string, Item> memo_;
  std::map<std::string, std::string> found_;
};

}  // namespace

std::map<std::string, std::string> pickled_texts(std::string_view pickle, const std::string& key) {
  return Unpickler(pickle, key).read();
}

}  // namespace framepipe::formats
