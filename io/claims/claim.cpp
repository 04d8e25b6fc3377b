#include "io/claims/claim.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/text.hpp"

namespace framepipe::claims {

const char* name_of(Verdict verdict) {
  constexpr std::array names{"won", "agrees", "overruled", "disputed", "unusable"};
  return names.at(static_cast<std::size_t>(verdict));
}

std::string Claim::text() const {
  const double* number = std::get_if<double>(&value);
  if (number == nullptr) return std::get<std::string>(value);
  const bool has_rate = key.ends_with("_step") && unit == "s" && *number > 0;
  return fmt::format("{:.9g}{}{}{}", *number, unit.empty() ? "" : " ", unit,
                     has_rate ? fmt::format(" ({:.9g} Hz)", 1 / *number) : "");
}

std::string Dispute::text() const {
  return printable(fmt::format("{}. Set input.{} to settle it.", problem, key == "sample_step" ? "sample_rate" : key));
}

std::map<std::string, std::string> Claims::origins() const {
  std::map<std::string, std::string> origins;
  for (const Claim& claim : all_) {
    if (claim.verdict == Verdict::won) origins[claim.key] = claim.origin;
  }
  return origins;
}

std::optional<std::size_t> Claims::weigh(std::vector<Claim> rivals, Agreement agree) {
  if (rivals.empty()) return std::nullopt;
  const Standing best = std::ranges::min(rivals, {}, &Claim::standing).standing;
  const auto same = [&](std::size_t a, std::size_t b) { return a == b || agree(a, b); };
  std::vector<int> votes(rivals.size(), -1);
  for (std::size_t i = 0; i < rivals.size(); ++i) {
    if (rivals[i].standing != best) continue;
    votes[i] = 0;
    for (std::size_t j = 0; j < rivals.size(); ++j) votes[i] += rivals[j].standing != Standing::fallback && same(i, j);
  }
  const auto leader = static_cast<std::size_t>(std::ranges::max_element(votes) - votes.begin());
  std::size_t winner = 0;
  while (!same(winner, leader) || rivals[winner].standing > std::max(best, Standing::supporting)) ++winner;

  std::string objections;
  for (std::size_t i = 0; i < rivals.size(); ++i) {
    rivals[i].verdict = i == winner ? Verdict::won : same(i, leader) ? Verdict::agrees : Verdict::overruled;
    if (best != Standing::stated || votes[i] != votes[leader] || same(i, leader)) continue;
    rivals[i].verdict = Verdict::disputed;
    objections += fmt::format(", but {} gives {}", rivals[i].origin, rivals[i].text());
  }
  if (!objections.empty()) {
    Claim& first = rivals[winner];
    first.verdict = Verdict::disputed;
    dispute(first.key, fmt::format("the file contradicts itself on {}: {} gives {}{}", first.key, first.origin,
                                   first.text(), objections));
  }
  all_.insert(all_.end(), rivals.begin(), rivals.end());
  return winner;
}

bool Claims::record(Claim claim) {
  const auto holder = std::ranges::find_if(
      all_, [&](const Claim& other) { return other.key == claim.key && other.verdict == Verdict::won; });
  claim.verdict = holder == all_.end()           ? Verdict::won
                  : holder->value == claim.value ? Verdict::agrees
                                                 : Verdict::overruled;
  return all_.emplace_back(std::move(claim)).verdict == Verdict::won;
}

void Claims::impose(Claim claim) {
  withdraw(claim.key);
  for (Claim& other : all_) {
    if (other.key == claim.key && other.text() == claim.text()) other.verdict = Verdict::agrees;
  }
  record(std::move(claim));
}

void Claims::set_aside(Claim claim) {
  claim.verdict = Verdict::unusable;
  all_.push_back(std::move(claim));
}

void Claims::dispute(std::string key, std::string problem) {
  disputes_.push_back({std::move(key), std::move(problem)});
}

void Claims::withdraw(const std::string& key) {
  for (Claim& claim : all_) {
    if (claim.key == key && claim.verdict != Verdict::unusable) claim.verdict = Verdict::overruled;
  }
  std::erase_if(disputes_, [&](const Dispute& dispute) { return dispute.key == key; });
}

void Claims::rename(const std::map<std::string, std::string>& names) {
  for (const auto& [key, name] : names) {
    if (name.empty()) withdraw(key);
  }
  const auto follow = [&](std::string& key) {
    if (const auto found = names.find(key); found != names.end() && !found->second.empty()) key = found->second;
  };
  for (Claim& claim : all_) follow(claim.key);
  for (Dispute& dispute : disputes_) follow(dispute.key);
}

}  // namespace framepipe::claims
