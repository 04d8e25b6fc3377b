// Writes new values the way an existing file stores the old ones, since its readers expect that.
#pragma once

#include <string>
#include <vector>

#include "io/hdf5/node.hpp"

namespace framepipe::hdf5 {

/// Gives `copy` an attribute shaped like that of `model`. Text stays text; a type that cannot hold the number becomes
/// float64.
void set_number_like(const Node& model, const Node& copy, const std::string& name, double number);
void set_text_like(const Node& model, const Node& copy, const std::string& name, const std::string& text);

/// Sets an attribute of one element. Does nothing, and returns false, if `type` cannot hold `number`.
bool set_number_if_exact(const Node& node, const std::string& name, const Handle& type, const Dims& dims,
                         double number);

void create_text_like(const Node& model, const Node& parent, const std::string& name, const std::string& text);

/// A dataset whose row i is row `source_row(i)` of `model`.
void create_from_rows(const Node& model, const Node& parent, const std::string& name, Index rows,
                      FunctionRef<Index(Index)> source_row);

/// Sets one field of a table. There is one number for all rows, or one for each.
void set_column(const Node& table, const std::string& field, const std::vector<double>& numbers);

/// Text that does not fit a field of fixed length leaves it empty.
void set_text_column(const Node& table, const std::string& field, const std::string& text);

}  // namespace framepipe::hdf5
