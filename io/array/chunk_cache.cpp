#include "io/array/chunk_cache.hpp"

namespace framepipe {
namespace {
constexpr Index bookkeeping_bytes = 256;
}

void ChunkCache::set_limit(Index bytes) {
  const std::lock_guard lock(mutex_);
  limit_ = bytes;
  make_room(0);
}

Index ChunkCache::limit() const {
  const std::lock_guard lock(mutex_);
  return limit_;
}

bool ChunkCache::contains(const Key& key) const {
  const std::lock_guard lock(mutex_);
  return places_.contains(key);
}

void ChunkCache::make_room(Index bytes) {
  while (!entries_.empty() && used_ + bytes > limit_) {
    used_ -= entries_.front()->cost;
    places_.erase(entries_.front()->key);
    entries_.pop_front();
  }
}

std::shared_ptr<ChunkCache::Entry> ChunkCache::find_or_add(const Key& key, Index bytes) {
  const std::lock_guard lock(mutex_);
  if (const auto place = places_.find(key); place != places_.end()) {
    entries_.splice(entries_.end(), entries_, place->second);
    return entries_.back();
  }
  auto entry = std::make_shared<Entry>();
  entry->key = key;
  entry->cost = bytes + bookkeeping_bytes;
  make_room(entry->cost);
  used_ += entry->cost;
  places_[key] = entries_.insert(entries_.end(), entry);
  return entry;
}

std::shared_ptr<const Buffer> ChunkCache::get(const Key& key, Index bytes, FunctionRef<void(std::byte*)> decode) {
  const std::shared_ptr<Entry> entry = find_or_add(key, bytes);
  const std::lock_guard lock(entry->decoding);
  if (entry->content.size() == 0) {
    Buffer content(bytes);
    decode(content.data());
    entry->content = std::move(content);
  }
  return {entry, &entry->content};
}

}  // namespace framepipe
