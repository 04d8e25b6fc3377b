#include "io/drivers/mseed/steim.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include "io/array/vectorised.hpp"

namespace framepipe::mseed {
namespace {

using Word = std::uint32_t;

constexpr std::size_t frame_words = 16;
constexpr int most_per_word = 8;

/// How a word holds its differences: each is shifted up to the sign, then down. There is no branch on the kind, which
/// changes from word to word.
struct Packing {
  std::array<Word, most_per_word> factors{};
  int down = 0;
  int count = 0;  ///< -1 for a kind that does not exist.
};

constexpr Packing packing(int count, int bits, bool lowest_first = false) {
  Packing result{{}, 32 - bits, count};
  for (int i = 0; i < count; ++i) {
    result.factors[static_cast<std::size_t>(i)] = Word{1} << (32 - bits * (lowest_first ? i + 1 : count - i));
  }
  return result;
}

/// By a word's two bits in the frame's first word, then by its own highest two. Whole bytes and pairs of them keep
/// their order in a little-endian word.
constexpr std::array<Packing, 16> packings(bool second_kind, bool big_endian) {
  const Packing none{{}, 0, -1};
  const std::array<Packing, 8> narrow{none,          packing(1, 30), packing(2, 15), packing(3, 10),
                                      packing(5, 6), packing(6, 5),  packing(7, 4),  none};
  std::array<Packing, 16> table{};
  for (std::size_t i = 0; i < 4; ++i) {
    table[4 + i] = packing(4, 8, !big_endian);
    table[8 + i] = second_kind ? narrow[i] : packing(2, 16, !big_endian);
    table[12 + i] = second_kind ? narrow[4 + i] : packing(1, 32);
  }
  return table;
}

constexpr std::array tables{packings(false, false), packings(false, true), packings(true, false), packings(true, true)};

}  // namespace

FRAMEPIPE_VECTORISED bool decode_steim(std::string_view frames, bool second_kind, bool big_endian, std::int32_t* into,
                                       Index count) {
  const std::array<Packing, 16>& table = tables[(second_kind ? 2 : 0) + (big_endian ? 1 : 0)];
  std::array<Word, frame_words> words{};
  std::array<Word, frame_words * most_per_word> differences{};
  Word first = 0;
  Word last = 0;
  Word value = 0;
  Index done = 0;
  for (std::size_t at = 0; done < count; at += sizeof words) {
    if (at + sizeof words > frames.size()) return false;
    std::memcpy(words.data(), frames.data() + at, sizeof words);
    if (big_endian) std::ranges::transform(words, words.begin(), [](Word word) { return __builtin_bswap32(word); });
    if (at == 0) {
      first = words[1];
      last = words[2];
    }
    Index found = 0;
    for (std::size_t w = at == 0 ? 3 : 1; w < frame_words && done + found < count; ++w) {
      const Word word = words[w];
      const Packing& own = table[(words[0] >> (30 - 2 * w) & 3U) << 2U | word >> 30U];
      if (own.count < 0) return false;
      using Lanes [[gnu::vector_size(32)]] = Word;
      using SignedLanes [[gnu::vector_size(32)]] = std::int32_t;
      Lanes factors;
      std::memcpy(&factors, own.factors.data(), sizeof factors);
      const SignedLanes unpacked = reinterpret_cast<SignedLanes>(factors * word) >> own.down;
      std::memcpy(differences.data() + found, &unpacked, sizeof unpacked);
      found += own.count;
    }
    // The first difference leads from the record before.
    if (done == 0) differences[0] = first;
    found = std::min(found, count - done);
    for (Index i = 0; i < found; ++i)
      into[done + i] = static_cast<std::int32_t>(value += differences[static_cast<std::size_t>(i)]);
    done += found;
  }
  return value == last;
}

}  // namespace framepipe::mseed
