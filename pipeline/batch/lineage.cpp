#include "pipeline/batch/lineage.hpp"

#include <fmt/core.h>

#include <charconv>
#include <sstream>

#include "io/output.hpp"
#include "io/posix.hpp"
#include "pipeline/batch/paths.hpp"
#include "pipeline/config/yaml.hpp"

namespace framepipe {
namespace {

constexpr std::string_view mark = "lineage";

/// The order of the words in the text. New fields go at the end.
template <class Record, class Visit>
void each_field(Record& record, Visit visit) {
  const auto each = [&](auto&... fields) { (visit(fields), ...); };
  each(record.revision, record.whole, record.onward, record.settings, record.stages, record.reading, record.folder,
       record.samples, record.first_needed, record.last_needed, record.needed, record.previous, record.next);
  for (auto* place : {&record.begin, &record.end}) each(place->sample, place->origin, place->step);
  each(record.end_moment.start_time, record.end_moment.coordinate, record.sources);
}

/// Those that older outputs lack.
template <class Record, class Visit>
void each_added_field(Record& record, Visit visit) {
  const auto each = [&](auto&... fields) { (visit(fields), ...); };
  for (auto* place : {&record.begin, &record.end}) each(place->start, place->first, place->snap, place->skipped);
  each(record.overhang.before, record.overhang.after, record.beyond);
}

struct WordWriter {
  std::string text{mark};

  void operator()(const auto& number) { text += fmt::format(" {}", number); }
  void operator()(const std::optional<std::int64_t>& number) { text += number ? fmt::format(" 1 {}", *number) : " 0"; }
  void operator()(const std::optional<Moment>& moment) {
    (*this)(moment ? 1 : 0);
    if (!moment) return;
    (*this)(moment->start_time);
    (*this)(moment->coordinate);
  }
  /// A name may be empty, and may hold any bytes.
  void operator()(const std::string& name) {
    text += " :";
    for (const char c : name) {
      const auto byte = static_cast<unsigned char>(c);
      text += byte <= ' ' || byte > '~' || c == '%' ? fmt::format("%{:02x}", byte) : std::string{c};
    }
  }
  void operator()(const std::vector<Lineage::Source>& sources) {
    (*this)(sources.size());
    for (const Lineage::Source& source : sources) {
      (*this)(source.path);
      (*this)(source.digest);
    }
  }
};

struct WordReader {
  std::istringstream words;

  template <class T>
  T next() {
    T value{};
    (*this)(value);
    return value;
  }
  void operator()(auto& number) { words >> number; }
  void operator()(std::optional<std::int64_t>& number) {
    if (next<bool>()) number = next<std::int64_t>();
  }
  void operator()(std::optional<Moment>& moment) {
    if (next<bool>()) moment = Moment{next<std::optional<std::int64_t>>(), next<double>()};
  }
  void operator()(std::string& name) {
    std::string word;
    words >> word;
    for (std::size_t i = 1; i < word.size(); ++i) {
      auto byte = static_cast<unsigned char>(word[i]);
      if (byte == '%' && i + 2 < word.size()) {
        std::from_chars(word.data() + i + 1, word.data() + i + 3, byte, 16);
        i += 2;
      }
      name += static_cast<char>(byte);
    }
  }
  void operator()(std::vector<Lineage::Source>& sources) {
    for (auto left = next<Index>(); left > 0 && words; --left) sources.push_back({next<std::string>(), next<Digest>()});
  }
};

Lineage from_history(const std::string& output) {
  Lineage lineage{.revision = 0, .folder = absolute_path(folder_of(output))};
  try {
    const std::vector<std::string> history = read_value(output, {"/", "framepipe_history"}).texts;
    const ConfigNode config = parse_config(history.empty() ? "" : history.back(), {});
    lineage.stages = digest_of_stages(config);
    const ConfigNode* input = config.find("input");
    const ConfigNode* paths = input != nullptr ? input->find("path") : nullptr;
    if (paths == nullptr) return lineage;
    for (const ConfigNode& path : paths->kind == ConfigNode::Kind::list ? paths->items : std::vector{*paths}) {
      lineage.sources.push_back({absolute_path(path.text)});
    }
    return lineage;
  } catch (const UsageError&) {
    return lineage;  // It is framepipe's, and nothing more is known.
  }
}

}  // namespace

std::string Lineage::text() const {
  WordWriter writer;
  each_field(*this, std::ref(writer));
  each_added_field(*this, std::ref(writer));
  return writer.text;
}

std::optional<Lineage> read_lineage(const std::string& output) {
  const std::optional<std::string> text = read_fingerprint(output);
  if (!text) return std::nullopt;
  if (!text->starts_with(mark)) return from_history(output);
  WordReader reader{std::istringstream(text->substr(mark.size()))};
  Lineage lineage;
  each_field(lineage, std::ref(reader));
  if (!reader.words.eof()) each_added_field(lineage, std::ref(reader));
  const bool sound = reader.words && lineage.begin.sample >= 0 && lineage.end.sample >= 0;
  return sound ? lineage : from_history(output);
}

Digest digest_of_stages(const ConfigNode& settings) {
  const ConfigNode* stages = settings.find("stages");
  return Fingerprint().add(stages != nullptr ? to_yaml(*stages) : "").value();
}

}  // namespace framepipe
