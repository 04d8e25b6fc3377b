// The writer of Zarr stores, in version 2, which the most readers know. They hold what the plain layout does.
#include <fmt/core.h>

#include <filesystem>
#include <mutex>
#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "base/parallel.hpp"
#include "base/text.hpp"
#include "io/drivers/zarr/metadata.hpp"
#include "io/json_attributes.hpp"
#include "io/plain_attributes.hpp"
#include "io/write/array_sink.hpp"
#include "io/write/chunked_writer.hpp"
#include "io/write/format_limits.hpp"
#include "io/write/pending_folder.hpp"

namespace framepipe {
namespace {

using nlohmann::json;

/// Each is a file, so they are larger than HDF5's.
constexpr Index chunk_bytes = Index{2} << 20;

class ChunkFiles final : public ChunkedWriter {
 public:
  ChunkFiles(const PendingFolder& folder, zarr::Array array, Compression compression)
      : ChunkedWriter(dense_slab(nullptr, array.stored.type.bytes(), array.shape), array.chunk, 0),
        folder_(folder),
        array_(std::move(array)),
        compression_(compression) {}

 private:
  void store(const Slab& chunk) const override {
    const std::string name = array_.chunk_path(chunk.corner());
    if (compression_ == Compression::none) return folder_.add_file(name, chunk.data, chunk.bytes());
    const Buffer encoded = encode_chunk(compression_, chunk.data, chunk.bytes(), chunk.item_bytes);
    folder_.add_file(name, encoded.data(), encoded.size());
  }

  const PendingFolder& folder_;
  zarr::Array array_;
  Compression compression_;
};

/// Such a name becomes that of a folder.
void check_table_name(const std::string& name, const OutputOptions& options, const Signal& signal) {
  const bool is_word =
      !name.empty() && name[0] != '.' && name.find_first_of(std::string("/\\\0", 3)) == std::string::npos;
  if (is_word && name.size() < 256 && name != "zarr.json") return;
  FormatLimits("Zarr", options, signal)
      .refuse(fmt::format("a table named '{}'", printable(name)), "Give it a plain word as its `name`");
}

/// Only a store that holds nothing else is ours to replace.
void check_folder(const std::string& path) {
  const auto refuse = [&](const std::string& problem) {
    throw RunError(fmt::format("{}: this folder {}, so it is not replaced. Remove it yourself, or choose another name.",
                               path, problem));
  };
  std::error_code error;
  for (std::filesystem::recursive_directory_iterator entry(path, error), end; entry != end; entry.increment(error)) {
    std::error_code unknown;
    const bool is_own =
        zarr::is_store_file(entry->path().filename()) || (entry->is_directory(unknown) && zarr::is_node(entry->path()));
    if (!is_own) refuse("holds " + printable(entry->path().string()) + ", which is no part of a Zarr store");
  }
  if (error) refuse("cannot be listed (" + error.message() + ")");
  if (!zarr::is_node(path) && !std::filesystem::is_empty(path, error)) refuse("is no Zarr store");
}

class ZarrSink final : public ArraySink {
 public:
  ZarrSink(const OutputOptions& output, const Signal& result, unsigned rights)
      : ArraySink(output, result),
        layout_(result.dimensions),
        pending_(output.path, output.inputs, rights, output.sync) {}

  void begin(const Shape& block, Index /*cache_bytes*/) override {
    const std::lock_guard lock(beginning_);
    if (samples_) return;
    std::vector<std::string> names(layout_.axes.size());
    for (const Role role : all_roles) {
      const std::vector<std::size_t> dimensions = layout_.dimensions_of(stored_role(role));
      for (std::size_t i = 0; i < dimensions.size(); ++i) {
        names[dimensions[i]] = dimensions.size() == 1 ? name_of(role) : fmt::format("{}_{}", name_of(role), i);
      }
      const Axis& axis = signal().axes[role];
      if ((dimensions.size() == 1 && has_coordinates(axis)) || !axis.coordinates.empty()) add_coordinates(role, axis);
    }
    samples_ = add_array("data", stored_type(), layout_.dims(), block_dims(layout_, block), names,
                         attributes_as_json(signal(), options().encoding));
  }

 private:
  void store(const View& from) override {
    begin(from.shape(), 0);
    for (const Slab& slab : layout_.slabs(from)) samples_->write(slab);
  }

  void store_tables(const std::vector<SideArray>& columns) override {
    for (const SideArray& column : columns) {
      for (const std::string& name : {column.group, column.name}) check_table_name(name, options(), signal());
      if (!metadata_.contains(column.group + "/.zgroup")) {
        add_folder(column.group);
        add_metadata(column.group + "/.zgroup", {{"zarr_format", 2}});
      }
      std::vector<std::string> names;
      for (const Index size : column.shape) names.push_back(fmt::format("dim_{}_of_{}", names.size(), size));
      const auto writer =
          add_array(column.group + "/" + column.name, column.type, column.shape, column.shape, names, {});
      // Writing only reads them.
      auto* values = const_cast<std::byte*>(column.bytes.data());
      if (writer) writer->write(dense_slab(values, column.type.bytes(), column.shape.empty() ? Dims{1} : column.shape));
    }
  }

  void publish() override {
    add_metadata(".zgroup", {{"zarr_format", 2}});
    add_metadata(".zattrs", {{"framepipe_format", 1},
                             {"framepipe_history", signal().history},
                             {"framepipe_fingerprint", options().fingerprint}});
    add_metadata(".zmetadata", {{"zarr_consolidated_format", 1}, {"metadata", metadata_}});
    std::error_code absent;
    if (std::filesystem::is_directory(options().path, absent)) check_folder(options().path);
    pending_.publish(options().overwrite);
  }

  void add_folder(const std::string& name) {
    if (pending_.add_folder(name)) return;
    throw UsageError(fmt::format("{}: cannot store {}, as that name is taken. Give the stage another `name`.",
                                 options().path, printable(name)));
  }

  void add_metadata(const std::string& name, const json& content) {
    const std::string text = format_json(content);
    pending_.add_file(name, text.data(), std::ssize(text));
    metadata_[name] = content;
  }

  /// Null for an array without values.
  std::unique_ptr<ArrayWriter> add_array(const std::string& name, Type type, const Dims& dims, const Dims& block,
                                         const std::vector<std::string>& dimensions, json attributes) {
    const bool empty = product(dims) == 0;
    const Dims chunk = empty ? Dims(dims.size(), 1) : choose_chunk(dims, block, chunk_bytes / type.bytes());
    json array{{"zarr_format", 2}, {"shape", dims},         {"chunks", chunk},    {"dtype", numpy_code(type)},
               {"order", "C"},     {"fill_value", nullptr}, {"filters", nullptr}, {"compressor", nullptr}};
    if (options().compression != Compression::none) {
      array["filters"].push_back({{"id", "shuffle"}, {"elementsize", type.bytes()}});
      array["compressor"] = {{"id", options().compression == Compression::gzip ? "zlib" : "zstd"},
                             {"level", compression_level}};
    }
    attributes["_ARRAY_DIMENSIONS"] = dimensions;
    add_folder(name);
    add_metadata(name + "/.zarray", array);
    add_metadata(name + "/.zattrs", attributes);
    if (empty) return nullptr;
    const zarr::Array stored{name, dims.empty() ? Dims{1} : dims, dims.empty() ? Dims{1} : chunk, {type}};
    return std::make_unique<ChunkFiles>(pending_, stored, options().compression);
  }

  void add_coordinates(Role role, const Axis& axis) {
    json attributes;
    if (!axis.unit.empty()) attributes["units"] = axis.unit;
    if (!axis.coordinates.empty()) attributes["uneven"] = 1;
    if (!axis.breaks.empty()) attributes["breaks"] = axis.breaks.size();
    constexpr Index grain = chunk_bytes / 8;
    const auto writer = add_array(name_of(role), {Scalar::f64}, {axis.size}, {grain}, {name_of(role)}, attributes);
    parallel_ranges(axis.size, grain, [&](Range points) {
      const Buffer buffer(8 * points.size());
      auto* coordinates = reinterpret_cast<double*>(buffer.data());
      for (Index i = points.begin; i < points.end; ++i) *coordinates++ = axis.coordinate(i);
      writer->write(dense_slab(buffer.data(), 8, {points.size()}, {points.begin}));
    });
  }

  ArrayLayout layout_;
  PendingFolder pending_;
  json metadata_;  ///< By the name of its file.
  std::mutex beginning_;
  std::unique_ptr<ArrayWriter> samples_;
};

PlannedOutput plan(const OutputOptions& options, const Signal& signal, const InputSource* input) {
  const FormatLimits limits("Zarr", options, signal);
  limits.require_plain_layout();
  limits.require_numpy_type();
  for (const std::string& name : options.tables) check_table_name(name, options, signal);
  return {starter<ZarrSink>(options, signal, input), coordinate_bytes(signal)};
}

std::optional<std::string> fingerprint_of(const std::string& path) {
  if (!zarr::is_node(path)) return std::nullopt;
  WatchedFiles unwatched;
  const zarr::Attributes attributes = zarr::read_node(path, unwatched).attributes;
  return attributes->contains("framepipe_fingerprint") ? std::optional(text_in(*attributes, "framepipe_fingerprint"))
                                                       : std::nullopt;
}

}  // namespace

const Writer& zarr_writer() {
  static const Writer writer{.plan = plan,
                             .read_fingerprint = fingerprint_of,
                             .format = "zarr",
                             .suffixes = {".zarr"},
                             .check_folder = check_folder,
                             .holds_tables = true};
  return writer;
}

}  // namespace framepipe
