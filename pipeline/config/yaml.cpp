#include "pipeline/config/yaml.hpp"

#include <fmt/core.h>
#include <yaml-cpp/binary.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <map>
#include <sstream>

#include "base/text.hpp"
#include "pipeline/config/text_file.hpp"

namespace framepipe {
namespace {

constexpr std::size_t most_values = 200'000;
constexpr std::size_t most_depth = 32;
constexpr std::size_t most_keys = 1000;

/// What a copy of the tree costs, in nodes. Long text counts as several.
std::size_t weight(const ConfigNode& node) {
  std::size_t sum = 1 + node.text.size() / sizeof(ConfigNode);
  for (const ConfigNode& key : node.keys) sum += weight(key);
  for (const ConfigNode& item : node.items) sum += weight(item);
  return sum;
}

std::size_t depth(const ConfigNode& node) {
  std::size_t deepest = 0;
  for (const ConfigNode& item : node.items) deepest = std::max(deepest, 1 + depth(item));
  return deepest;
}

/// Whether the quoted scalar at the start of `text` ends before the text does.
bool quote_closes(std::string_view text) {
  const char quote = text.front();
  for (std::size_t i = 1; i < text.size(); ++i) {
    if ((quote == '"' && text[i] == '\\') || (quote == '\'' && text.substr(i, 2) == "''")) {
      ++i;
    } else if (text[i] == quote) {
      return true;
    }
  }
  return false;
}

class TreeBuilder : public YAML::EventHandler {
 public:
  /// With `start.line` 0, every node gets the location `start`.
  TreeBuilder(std::string_view text, Location start) : text_(text), start_(std::move(start)) {}

  ConfigNode parse() {
    // yaml-cpp queues all tokens of a bracketed list before it reports the first, so the count must be known ahead.
    const auto starts_token = [](char c) { return std::string_view(",[{:?&*!'\"").find(c) != std::string_view::npos; };
    spend(static_cast<std::size_t>(std::count_if(text_.begin(), text_.end(), starts_token)), start_);
    spent_ = 0;
    std::istringstream stream{std::string(text_)};
    try {
      YAML::Parser parser(stream);
      // Stray text makes the parser report empty documents without end. One is only a closing "---".
      for (int documents = 1; parser.HandleNextDocument(*this); ++documents) {
        if (documents == 3) refuse_more_text();
      }
    } catch (const YAML::Exception& error) {
      explain(error);
    }
    return std::move(root_);
  }

 private:
  struct Open {
    ConfigNode node;
    YAML::anchor_t anchor;
    std::vector<ConfigNode> merged;  ///< The values of "<<" keys.
  };

  void OnDocumentStart(const YAML::Mark& mark) override { document_start_ = locate(mark); }
  void OnDocumentEnd() override { finished_ = true; }

  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    if (finished_) return;
    const std::string_view rest = from(mark);
    const bool spelled = rest.starts_with('~') || lower_case(rest.substr(0, 4)) == "null";
    // An empty value's mark is that of whatever follows it.
    const bool after_key = !open_.empty() && open_.back().node.keys.size() > open_.back().node.items.size();
    add({ConfigNode::Kind::null, after_key ? open_.back().node.keys.back().location : locate(mark),
         spelled ? "null" : ""},
        anchor);
  }

  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end()) throw ConfigError(locate(mark), "this alias is inside the value that it names");
    spend(weight(found->second), locate(mark));
    check_depth(depth(found->second), mark);
    add(found->second, YAML::NullAnchor);
  }

  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& value) override {
    check_tag(tag, mark);
    std::string_view rest = from(mark);
    if (tag == "!" && anchor != YAML::NullAnchor)
      rest.remove_prefix(std::min(rest.find_first_of("\"'|>"), rest.size()));
    if ((rest.starts_with('"') || rest.starts_with('\'')) && !quote_closes(rest)) refuse_open_quote(locate(mark));
    add(tag == "tag:yaml.org,2002:binary" ? from_base64(value, mark) : ConfigNode::scalar(value, locate(mark)), anchor);
  }

  ConfigNode from_base64(const std::string& digits, const YAML::Mark& mark) const {
    const std::vector<unsigned char> bytes = YAML::DecodeBase64(digits);
    if (bytes.empty() || std::count(bytes.begin(), bytes.end(), 0) > 0) {
      throw ConfigError(locate(mark), "!!binary takes a name in base64, without zero bytes");
    }
    ConfigNode node = ConfigNode::scalar({bytes.begin(), bytes.end()}, locate(mark));
    node.binary = true;
    return node;
  }

  void OnSequenceStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    open(ConfigNode::Kind::list, mark, tag, anchor);
  }
  void OnSequenceEnd() override { close(); }
  void OnMapStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    open(ConfigNode::Kind::map, mark, tag, anchor);
  }
  void OnMapEnd() override { close(); }

  void open(ConfigNode::Kind kind, const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor) {
    if (finished_) refuse_more_text();
    check_tag(tag, mark);
    check_depth(1, mark);
    open_.push_back({{kind, locate(mark)}, anchor, {}});
  }

  void close() {
    Open last = std::move(open_.back());
    open_.pop_back();
    for (const ConfigNode& merged : last.merged) {
      if (merged.kind != ConfigNode::Kind::map) {
        throw ConfigError(merged.location, "'<<' merges mappings, but this is " + in_quotes(merged));
      }
      for (std::size_t i = 0; i < merged.keys.size(); ++i) {
        check_key_count(last.node);
        if (last.node.find(merged.keys[i].text) == nullptr) last.node.set(merged.keys[i], merged.items[i]);
      }
    }
    add(std::move(last.node), last.anchor);
  }

  void add(ConfigNode node, YAML::anchor_t anchor) {
    if (finished_) refuse_more_text();
    spend(anchor == YAML::NullAnchor ? 1 : 1 + weight(node), node.location);
    if (anchor != YAML::NullAnchor) anchors_[anchor] = node;
    if (open_.empty()) {
      root_ = std::move(node);
      return;
    }
    Open& parent = open_.back();
    if (parent.node.kind == ConfigNode::Kind::map && parent.node.keys.size() == parent.node.items.size()) {
      add_key(parent.node, std::move(node));
    } else if (parent.node.kind == ConfigNode::Kind::map && parent.node.keys.back().text == "<<") {
      parent.node.keys.pop_back();
      if (node.kind != ConfigNode::Kind::list) node = {ConfigNode::Kind::list, {}, {}, {}, {node}};
      for (ConfigNode& item : node.items) parent.merged.push_back(std::move(item));
    } else {
      parent.node.items.push_back(std::move(node));
    }
  }

  static void add_key(ConfigNode& map, ConfigNode key) {
    if (key.kind != ConfigNode::Kind::scalar) {
      throw ConfigError(key.location, "a key must be a word, but this is " + in_quotes(key));
    }
    check_key_count(map);
    for (const ConfigNode& earlier : map.keys) {
      if (earlier.text != key.text) continue;
      const std::string where =
          earlier.location.line > 0 ? fmt::format(" (first on line {})", earlier.location.line) : "";
      throw ConfigError(key.location, fmt::format("duplicate key {}{}; keep one of the two", in_quotes(key), where));
    }
    map.keys.push_back(std::move(key));
  }

  static void check_key_count(const ConfigNode& map) {
    if (map.keys.size() < most_keys) return;
    throw ConfigError(map.location, fmt::format("this mapping has more than the limit of {} keys", most_keys));
  }

  void check_depth(std::size_t more, const YAML::Mark& mark) const {
    if (open_.size() + more <= most_depth) return;
    throw ConfigError(locate(mark), fmt::format("the nesting is deeper than the limit of {} levels; look for "
                                                "brackets that are not closed",
                                                most_depth));
  }

  void check_tag(const std::string& tag, const YAML::Mark& mark) const {
    if (tag.empty() || tag == "?" || tag == "!" || tag.starts_with("tag:yaml.org,2002:")) return;
    throw ConfigError(locate(mark), fmt::format("the tag {} is not supported; write the value itself", in_quotes(tag)));
  }

  void spend(std::size_t values, const Location& location) {
    spent_ += values;
    if (spent_ <= most_values) return;
    throw ConfigError(location, fmt::format("the config holds more than the limit of {} values, with aliases expanded; "
                                            "keep long lists in an HDF5 file and write {{dataset: PATH, file: FILE}}",
                                            most_values));
  }

  [[noreturn]] void refuse_more_text() const {
    throw ConfigError(document_start_,
                      "a second document starts here; a config is one mapping, so remove any '---' or stray text, and "
                      "check that the first line is not indented");
  }

  [[noreturn]] static void refuse_open_quote(const Location& location) {
    throw ConfigError(location, "this quote is never closed; add the closing one");
  }

  /// Rewords the parser's error, which often appears far from its cause.
  [[noreturn]] void explain(const YAML::Exception& error) const {
    const std::size_t offset = text_.size() - from(error.mark).size();
    for (std::size_t begin = 0; begin <= offset && begin < text_.size();) {
      const std::string_view line = text_.substr(begin, text_.find('\n', begin) - begin);
      const std::size_t quote = line.substr(0, line.find('#')).find_first_of("\"'");
      const bool starts_value =
          quote != std::string_view::npos &&
          (quote == 0 || std::string_view(" [{,").find(line[quote - 1]) != std::string_view::npos);
      if (starts_value && !quote_closes(line.substr(quote))) {
        refuse_open_quote(start_.line == 0 ? start_ : location_at(text_, begin + quote, start_.document));
      }
      begin += line.size() + 1;
    }
    const auto mentions = [&](const char* word) { return error.msg.find(word) != std::string::npos; };
    std::string remedy = "check the indents, and quote text that holds any of [ ] { } , * : #";
    if (mentions("anchor") || mentions("alias")) remedy = "quote a pattern that starts with *";
    if (mentions("escape") || mentions("hex")) remedy = "write paths with / or in single quotes";
    if (from(error.mark).starts_with("```")) remedy = "remove the ``` lines that came with the pasted text";
    if (mentions("flow")) remedy = "close each bracket, and inside brackets quote text that holds any of [ ] { } ,";
    throw ConfigError(locate(error.mark), fmt::format("not valid YAML ({}); {}", error.msg, remedy));
  }

  std::string_view from(const YAML::Mark& mark) const {
    return text_.substr(mark.pos < 0 ? text_.size() : std::min(static_cast<std::size_t>(mark.pos), text_.size()));
  }

  Location locate(const YAML::Mark& mark) const {
    if (start_.line == 0 || mark.line < 0) return start_;
    return {start_.document, mark.line + 1, mark.column + 1};
  }

  std::string_view text_;
  Location start_;
  Location document_start_;
  ConfigNode root_;
  std::vector<Open> open_;
  std::map<YAML::anchor_t, ConfigNode> anchors_;
  std::size_t spent_ = 0;
  bool finished_ = false;
};

}  // namespace

ConfigNode parse_config(std::string_view bytes, const Document& document) {
  const Location start{std::make_shared<const Document>(document), 1, 1};
  const std::string text = decode_config(bytes, start.document);
  ConfigNode root = TreeBuilder(text, start).parse();
  if (root.kind == ConfigNode::Kind::null) root.location = start;
  return root;
}

ConfigNode parse_argument(const std::string& text, const Location& location) {
  if (text.empty()) return {ConfigNode::Kind::null, location};
  if (text == "null" || text == "~") return {ConfigNode::Kind::null, location, "null"};
  if (text.find_first_of("[{\"'") != 0 || text.starts_with("{stem}")) return ConfigNode::scalar(text, location);
  return TreeBuilder(text, location).parse();
}

}  // namespace framepipe
