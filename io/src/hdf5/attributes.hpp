#pragma once

#include <hearth/io/hdf5.hpp>

#include "hdf5/library.hpp"

namespace hearth::detail::hdf5 {

bool has_attribute(hid_t object, const char* name);

/// On the host, in the stored dtype and shape. Nothing if it is absent or holds something else.
std::optional<Tensor> read_numbers(hid_t object, const char* name);
/// Empty if it is absent or holds something else than one text.
std::string read_text(hid_t object, const char* name);
/// All that are numbers or text.
io::Attributes read_attributes(hid_t object);

/// Replaces those of the same names.
void write_attributes(hid_t object, const io::Attributes& attributes);
/// A bound on what they take in a file.
Index attribute_bytes(const io::Attributes& attributes);

}  // namespace hearth::detail::hdf5
