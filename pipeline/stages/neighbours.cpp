// Stages that judge or correct each vector by the others.
#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <set>

#include "kernels/vectors/vectors.hpp"
#include "pipeline/stage.hpp"

namespace framepipe {
namespace {

class Rereference final : public Stage {
 public:
  void declare(OptionTable& options) override {
    options.choice("method", average_, {"median", "mean"}, "What to subtract.");
    options.add("inner", inner_, "With outer: vectors up to this far away do not count.")
        .unit("m")
        .at_least(0)
        .defaults_to("0");
    options.add("outer", outer_, "Only vectors up to this far away count.")
        .unit("m")
        .above(0)
        .defaults_to("the whole group");
  }

  void plan(Chain& chain) const override {
    if (average_ == Average::median) chain.require_real();
    if (inner_ && !(outer_ > inner_))
      throw OptionError("inner", fmt::format("inner ({:g} m) needs an outer above it", *inner_));
    if (outer_)
      return chain.add_linear(subtract_neighbours(chain.real_array(), neighbours(Sites(chain.signal())), average_));
    const std::vector<std::int32_t> groups = groups_of(chain.signal());
    const Index last_group = std::ranges::max(groups);
    if (last_group + 1 == std::ssize(groups)) {
      throw OptionError("",
                        fmt::format("each of the {} vectors is alone in its group, so only zeros would be left; check "
                                    "input.groups and input.axes",
                                    groups.size()));
    }
    if (last_group == 0) return chain.add(subtract_common(chain.array(), average_));
    chain.add_linear(subtract_groups(chain.real_array(), groups, average_));
  }

 private:
  Neighbourhoods neighbours(const Sites& sites) const {
    Neighbourhoods near = sites.within(*outer_, inner_.value_or(0));
    std::vector<Index> alone;
    for (Index v = 0; v < near.size(); ++v) {
      if (near.of(v).empty()) alone.push_back(v);
    }
    if (alone.empty()) return near;
    throw OptionError(
        "outer",
        fmt::format(
            "{} of the {} vectors have no neighbour over {:g} m and up to {:g} m away; the first is vector {}, {}",
            alone.size(), near.size(), inner_.value_or(0), *outer_, alone[0], remedy(sites, alone[0])));
  }

  std::string remedy(const Sites& sites, Index vector) const {
    double nearest = std::numeric_limits<double>::infinity();
    for (Index other = 0; other < sites.size(); ++other) {
      const double apart = sites.distance(vector, other);
      if (sites.group(other) == sites.group(vector) && apart > *outer_) nearest = std::min(nearest, apart);
    }
    return std::isfinite(nearest) ? fmt::format("whose next is {:g} m away; raise outer", nearest)
                                  : "whose group has none further away; lower inner, or leave it out with select";
  }

  Average average_ = Average::median;
  std::optional<double> inner_;
  std::optional<double> outer_;
};

/// A vector that is bad in any stretch of a recording has one row.
std::vector<SideArray> join_bad_vectors(const std::vector<TablePart>& parts, Role time) {
  std::set<std::array<Index, 2>> rows;
  Index first_frame = 0;
  for (const TablePart& part : parts) {
    const auto entry = [&](std::size_t column, Index row) {
      return reinterpret_cast<const Index*>(part.columns[column].bytes.data())[row];
    };
    for (Index row = 0; row < part.columns[0].shape[0]; ++row)
      rows.insert({first_frame + entry(0, row), entry(1, row)});
    if (time == Role::frame) first_frame += part.points;
  }
  return blanked_columns(parts.front().columns[0].group, {rows.begin(), rows.end()});
}

class BadVectors final : public Stage {
 public:
  void declare(OptionTable& options) override {
    options.add("ratio", ratio_, "How many times louder or quieter than its neighbours a sound vector may be.")
        .above(1)
        .defaults_to("5");
    options.add("window", window_, "The vectors whose median each one is compared with.").above(0).defaults_to("21");
    options.add("indices", indices_, "Instead, these vectors are the bad ones.");
    options.add("name", name_, "The group of the output that holds the table.");
  }

  void plan(Chain& chain) const override {
    if (!indices_.empty() && (ratio_ || window_))
      throw OptionError("indices", "give either indices, or ratio and window");
    chain.claim_group(name_, join_bad_vectors);
    chain.add(indices_.empty() ? outliers(chain) : listed(chain));
    chain.add(list_blanked(chain.array(), name_));
  }

 private:
  std::shared_ptr<const Operation> outliers(const Chain& chain) const {
    if (chain.signal().axes.sample.size < 2) {
      throw TooShort(Role::sample, "",
                     "a vector of one sample has no deviation to judge it by; check input.axes, or give indices");
    }
    return blank_outliers(chain.array(), ratio_.value_or(5),
                          chain.points("window", window_.value_or(Length{21}), Role::vector, 2));
  }

  std::shared_ptr<const Operation> listed(const Chain& chain) const {
    const Index size = chain.signal().axes.vector.size;
    std::vector<Index> vectors;
    for (const Index index : indices_) {
      if (index < -size || index >= size)
        throw OptionError("indices", fmt::format("there is no vector {}; use 0 to {}", index, size - 1));
      vectors.push_back(index < 0 ? index + size : index);
    }
    return blank_vectors(chain.array(), vectors);
  }

  std::optional<double> ratio_;
  std::optional<Length> window_;
  std::vector<Index> indices_;
  std::string name_ = "bad_vectors";
};

}  // namespace

std::vector<StageInfo> neighbour_stages() {
  return {
      {"reference", StageGroup::arrays, "Subtracts what the vectors of a group, or the near ones, have in common.",
       "`x` less the median or mean of its group's vectors at the same sample, itself among them. With `outer`, of "
       "those at a distance `d` with `inner < d <= outer`, which leaves itself out.",
       maker<Rereference>()},
      {"bad_vectors", StageGroup::arrays, "Makes dead and noisy vectors missing, and lists them.",
       "With `s` the standard deviation of each vector of a frame, and `m` the moving median of `s` over `window` "
       "vectors: a vector is bad if `s > ratio * m`, `s < m / ratio` or `s == 0`. `/NAME/frame` and `vector` have a "
       "row "
       "for each. `fill` mends them.",
       maker<BadVectors>()},
  };
}

}  // namespace framepipe
