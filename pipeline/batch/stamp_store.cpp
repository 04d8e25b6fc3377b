#include "pipeline/batch/stamp_store.hpp"

#include <algorithm>
#include <array>
#include <mutex>

#include "base/error.hpp"
#include "pipeline/batch/scratch_file.hpp"

namespace framepipe {

/// The file, and the pieces of it that were read last.
class StampStore::Pages {
 public:
  static constexpr Index stamp_bytes = sizeof(double);

  explicit Pages(const std::string& scratch) : file_(scratch) {}

  /// Returns the place of the first.
  Index add(const std::vector<double>& stamps) {
    const std::scoped_lock lock(mutex_);
    file_.put(stamps.data(), std::ssize(stamps) * stamp_bytes);
    return std::exchange(size_, size_ + std::ssize(stamps));
  }

  double at(Index place) {
    const std::scoped_lock lock(mutex_);
    Page& page = pages_[static_cast<std::size_t>(place / page_size) % pages_.size()];
    if (place < page.places.begin || place >= page.places.end) {
      const Index first = place - place % page_size;
      page.places = {};
      page.stamps.resize(static_cast<std::size_t>(std::min(page_size, size_ - first)));
      file_.get(first * stamp_bytes, page.stamps.data(), std::ssize(page.stamps) * stamp_bytes);
      page.places = {first, first + std::ssize(page.stamps)};
    }
    return page.stamps[static_cast<std::size_t>(place - page.places.begin)];
  }

 private:
  static constexpr Index page_size = 1024;
  struct Page {
    Range places;
    std::vector<double> stamps;
  };

  std::mutex mutex_;
  ScratchFile file_;
  Index size_ = 0;
  std::array<Page, 61> pages_;
};

StampStore::StampStore(Index memory, const std::string& scratch)
    : bytes_left_(memory / 8), pages_(memory > 0 ? std::make_shared<Pages>(scratch) : nullptr) {}

Coordinates StampStore::keep(const Coordinates& stamps) {
  const Index size = std::ssize(stamps);
  bytes_left_ -= size * Pages::stamp_bytes;
  if (!pages_ || size == 0 || bytes_left_ >= 0) return stamps;
  try {
    // Putting files in order asks for their ends again and again.
    return Coordinates::by_rule(size, [pages = pages_, place = pages_->add(stamps.list()), size, front = stamps.front(),
                                       back = stamps.back()](Index point) {
      return point == 0 ? front : point == size - 1 ? back : pages->at(place + point);
    });
  } catch (const RunError&) {
    pages_ = nullptr;  // A full disk is no fault of this input.
    return stamps;
  }
}

}  // namespace framepipe
