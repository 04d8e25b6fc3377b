// Everything that a file and the config state about a recording, and which statement holds.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/function_ref.hpp"

namespace framepipe::claims {

enum class Standing : std::uint8_t {
  stated,      ///< Must not be contradicted, unless further claims outvote one side.
  supporting,  ///< Has a vote, but yields to a stated claim.
  fallback,    ///< Counts only if nothing else speaks.
};

enum class Verdict : std::uint8_t { won, agrees, overruled, disputed, unusable };

const char* name_of(Verdict verdict);

struct Claim {
  std::string key;  ///< As `info` names the fact: "sample_step".
  std::variant<double, std::string> value;
  std::string unit;
  std::string origin;
  Standing standing = Standing::stated;
  Verdict verdict = Verdict::won;

  /// The value with its unit.
  std::string text() const;
};

/// Something that the file leaves open, and that stops a run.
struct Dispute {
  std::string key;  ///< The config's key that settles it, without "input.".
  std::string problem;

  /// The problem and its remedy.
  std::string text() const;
};

class Claims {
 public:
  /// Whether two rivals, given by their places, say the same.
  using Agreement = FunctionRef<bool(std::size_t, std::size_t)>;

  const std::vector<Claim>& all() const { return all_; }
  const std::vector<Dispute>& disputes() const { return disputes_; }

  /// For each key, where the claim that won comes from.
  std::map<std::string, std::string> origins() const;

  /// Records rival claims on one key, and gives the place of the first on the side with the most votes. A tie between
  /// stated claims is a dispute.
  std::optional<std::size_t> weigh(std::vector<Claim> rivals, Agreement agree);

  /// For a key whose sources have a fixed rank: the first claim wins. Gives whether this one did.
  bool record(Claim claim);

  /// The claim beats all others on its key, and ends their dispute.
  void impose(Claim claim);

  /// Shows a claim that cannot be used.
  void set_aside(Claim claim);

  void dispute(std::string key, std::string problem);

  /// No claim on `key` holds any more.
  void withdraw(const std::string& key);

  /// Gives keys new names, all at once. An empty name withdraws the key.
  void rename(const std::map<std::string, std::string>& names);

 private:
  std::vector<Claim> all_;
  std::vector<Dispute> disputes_;
};

}  // namespace framepipe::claims
