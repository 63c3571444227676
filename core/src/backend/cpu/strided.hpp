#pragma once

// Moves a run of elements, counted in row order, between a strided array and a packed buffer.

#include "backend/program.hpp"

namespace hearth::detail::host {

/// The distance, in elements, from an array's first element to number `position`.
Index offset_of(const Shape& shape, const Shape& strides, Index position);

void gather(const Shape& shape, const MapOperand& array, int itemsize, Index begin, Index count,
            void* packed);
void scatter(const Shape& shape, const MapOperand& array, int itemsize, Index begin, Index count,
             const void* packed);

/// Writes the values of an `Op::position` operand.
void positions(const Shape& shape, const MapOperand& array, Index begin, Index count, Index* out);

void repeat(const void* element, int itemsize, Index count, void* packed);

}  // namespace hearth::detail::host
