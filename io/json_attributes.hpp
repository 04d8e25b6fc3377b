// The plain layout's attributes as a JSON object, for Zarr and for the file beside an .npy or a .bin.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

#include "io/claims/description.hpp"

namespace framepipe {

/// Also takes Python's bare NaN and Infinity, as texts. Throws RunError, which names `path`, for all but an object.
nlohmann::json parse_json_object(std::string_view text, const std::string& path);

/// Indented ASCII, with a final newline.
std::string format_json(const nlohmann::json& value);

/// A member of an object; null if there is none, or `object` is something else.
const nlohmann::json& member(const nlohmann::json& object, const std::string& key);

/// Empty if it is no text.
std::string text_in(const nlohmann::json& object, const std::string& key);

/// A number, or those of a list. "NaN" and "Infinity" count as numbers. Empty for anything else.
std::vector<double> numbers_of(const nlohmann::json& value);
std::optional<double> number_in(const nlohmann::json& object, const std::string& key);

/// The texts of a list, with an empty one for each other item.
std::vector<std::string> texts_of(const nlohmann::json& list);

nlohmann::json attributes_as_json(const Signal& signal, const Encoding& encoding);

/// What the attributes say of an axis. Lists of coordinates and breaks lie elsewhere.
Axis axis_in(const nlohmann::json& attributes, Role role, Index size);

/// Claims all that they say but for the axes and the scale. `origin` comes before each key in a claim's origin.
void describe_by_attributes(const nlohmann::json& attributes, const std::string& origin, claims::Description& found);

}  // namespace framepipe
