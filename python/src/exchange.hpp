#pragma once

#include "casters.hpp"

namespace hearth::python {

/// The buffer protocol, for the class that holds a HeldArray.
extern const PyType_Slot buffer_slots[];

}  // namespace hearth::python
