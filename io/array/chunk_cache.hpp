// Decoded chunks that a read used only in part, kept for the reads that want the rest.
#pragma once

#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <utility>

#include "base/function_ref.hpp"
#include "io/array/bytes.hpp"

namespace framepipe {

class ChunkCache {
 public:
  /// The reader that owns a chunk, and the chunk's number.
  using Key = std::pair<const void*, Index>;

  /// The most recent chunk stays even if it alone is larger.
  void set_limit(Index bytes);
  Index limit() const;

  bool contains(const Key& key) const;

  /// Of several threads that want one chunk, one calls `decode` and the others wait.
  std::shared_ptr<const Buffer> get(const Key& key, Index bytes, FunctionRef<void(std::byte*)> decode);

 private:
  struct Entry {
    Key key;
    Index cost = 0;
    std::mutex decoding;
    Buffer content;
  };
  using Entries = std::list<std::shared_ptr<Entry>>;

  std::shared_ptr<Entry> find_or_add(const Key& key, Index bytes);
  void make_room(Index bytes);

  mutable std::mutex mutex_;
  Entries entries_;  ///< The least recently used first.
  std::map<Key, Entries::iterator> places_;
  Index used_ = 0;
  Index limit_ = Index{64} << 20;
};

}  // namespace framepipe
