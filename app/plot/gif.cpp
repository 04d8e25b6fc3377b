#include "app/plot/gif.hpp"

#include <gif_lib.h>

#include <algorithm>
#include <array>
#include <string_view>
#include <unordered_map>
#include <utility>

#include "base/error.hpp"

namespace framepipe::plot {
namespace {

constexpr Colour colour_bits = 0xffffff;
constexpr int palette_bits = 8;
using Palette = std::array<GifColorType, 1U << palette_bits>;

GifColorType parts_of(Colour colour) {
  return {static_cast<GifByteType>(colour >> 16U), static_cast<GifByteType>(colour >> 8U),
          static_cast<GifByteType>(colour)};
}

/// Fills the palette with the commonest colours, and gives each pixel the nearest. A picture has few more than fit.
std::vector<GifPixelType> indexed(std::span<const Colour> pixels, Palette& palette) {
  std::unordered_map<Colour, int> table;
  for (const Colour pixel : pixels) ++table[pixel & colour_bits];
  std::vector<std::pair<int, Colour>> by_use;
  by_use.reserve(table.size());
  for (const auto& [colour, uses] : table) by_use.emplace_back(-uses, colour);
  std::ranges::sort(by_use);
  for (std::size_t i = 0; i < std::min(palette.size(), by_use.size()); ++i) palette.at(i) = parts_of(by_use[i].second);
  for (auto& [colour, index] : table) {
    const auto distance = [own = parts_of(colour)](const GifColorType& other) {
      return std::abs(own.Red - other.Red) + std::abs(own.Green - other.Green) + std::abs(own.Blue - other.Blue);
    };
    index = static_cast<int>(std::ranges::min_element(palette, {}, distance) - palette.begin());
  }
  std::vector<GifPixelType> indices(pixels.size());
  std::ranges::transform(pixels, indices.begin(),
                         [&](Colour pixel) { return static_cast<GifPixelType>(table[pixel & colour_bits]); });
  return indices;
}

}  // namespace

/// GIFLIB writes to memory, so that no error of the file has to pass through it.
class GifWriter::Encoder {
 public:
  Encoder(OpenFile file, int frames_per_second)
      : file_(std::move(file)), hundredths_((100 + frames_per_second / 2) / frames_per_second) {
    gif_.reset(EGifOpen(this, take, nullptr));
    if (!gif_) throw std::bad_alloc();
    EGifSetGifVersion(gif_.get(), true);
  }

  void add(Canvas& canvas) {
    if (written_ == 0) begin(canvas);
    Palette palette{};
    std::vector<GifPixelType> pixels = indexed(canvas.pixels(), palette);
    const GraphicsControlBlock control{DISPOSE_DO_NOT, false, hundredths_, NO_TRANSPARENT_COLOR};
    std::array<GifByteType, 4> extension{};
    EGifGCBToExtension(&control, extension.data());
    check(EGifPutExtension(gif_.get(), GRAPHICS_EXT_FUNC_CODE, extension.size(), extension.data()));
    const ColorMapObject colours{static_cast<int>(palette.size()), palette_bits, false, palette.data()};
    check(EGifPutImageDesc(gif_.get(), 0, 0, canvas.width(), canvas.height(), false, &colours));
    check(EGifPutLine(gif_.get(), pixels.data(), static_cast<int>(pixels.size())));
    flush();
  }

  void finish() {
    gif_.reset();
    flush();
  }

 private:
  struct Close {
    void operator()(GifFileType* gif) const { EGifCloseFile(gif, nullptr); }
  };

  static int take(GifFileType* gif, const GifByteType* data, int size) noexcept {
    Encoder& encoder = *static_cast<Encoder*>(gif->UserData);
    const auto* first = reinterpret_cast<const std::byte*>(data);
    try {
      encoder.pending_.insert(encoder.pending_.end(), first, first + size);
    } catch (const std::bad_alloc&) {
      encoder.complete_ = false;
    }
    return size;
  }

  void begin(const Canvas& canvas) {
    constexpr std::string_view looping = "NETSCAPE2.0";
    constexpr std::array<GifByteType, 3> for_ever{1, 0, 0};
    check(EGifPutScreenDesc(gif_.get(), canvas.width(), canvas.height(), palette_bits, 0, nullptr));
    check(EGifPutExtensionLeader(gif_.get(), APPLICATION_EXT_FUNC_CODE));
    check(EGifPutExtensionBlock(gif_.get(), looping.size(), looping.data()));
    check(EGifPutExtensionBlock(gif_.get(), for_ever.size(), for_ever.data()));
    check(EGifPutExtensionTrailer(gif_.get()));
  }

  void check(int status) const {
    if (status == GIF_OK) return;
    const char* reason = GifErrorString(gif_->Error);
    throw RunError(std::string("cannot write the animation: ") + (reason != nullptr ? reason : "GIFLIB failed"));
  }

  void flush() {
    if (!complete_) throw std::bad_alloc();
    file_.write_at(written_, pending_.data(), std::ssize(pending_));
    written_ += std::ssize(pending_);
    pending_.clear();
  }

  OpenFile file_;
  int hundredths_;
  Index written_ = 0;
  std::vector<std::byte> pending_;
  bool complete_ = true;
  std::unique_ptr<GifFileType, Close> gif_;  ///< Last, since closing it writes to `pending_`.
};

GifWriter::GifWriter(const OpenFile& file, int frames_per_second)
    : encoder_(std::make_unique<Encoder>(file, frames_per_second)) {}

GifWriter::~GifWriter() = default;

void GifWriter::add(Canvas& canvas) { encoder_->add(canvas); }

void GifWriter::finish() { encoder_->finish(); }

}  // namespace framepipe::plot
