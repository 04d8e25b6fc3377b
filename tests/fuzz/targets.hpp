// One entry point per parser, for libFuzzer and for the replay of its corpus.
#pragma once

#include <string_view>

namespace framepipe::test {

/// Gives `bytes` to the parser named like a folder of the corpus, and returns whether it accepted them.
/// Throws only on a fault of the parser: a wrong kind of error, or a result that does not survive a round trip.
bool fuzz(std::string_view target, std::string_view bytes);

}  // namespace framepipe::test
