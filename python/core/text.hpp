// Text and paths cross the border as bytes, so that a name that is not UTF-8 survives.
#pragma once

#include <nanobind/nanobind.h>

#include <string>

namespace framepipe::python {

namespace nb = nanobind;

/// Of a `str`, as `os.fsencode` gives it.
inline std::string bytes_of(nb::handle text) {
  const auto bytes = nb::steal<nb::bytes>(PyUnicode_AsEncodedString(text.ptr(), "utf-8", "surrogateescape"));
  if (!bytes.is_valid()) throw nb::python_error();
  return {bytes.c_str(), bytes.size()};
}

inline nb::str str_of(const std::string& bytes) {
  PyObject* text = PyUnicode_DecodeUTF8(bytes.data(), std::ssize(bytes), "surrogateescape");
  if (text == nullptr) throw nb::python_error();
  return nb::steal<nb::str>(text);
}

}  // namespace framepipe::python
