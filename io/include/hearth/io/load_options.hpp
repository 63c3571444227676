#pragma once

#include <hearth/core/dndarray.hpp>
#include <optional>
#include <vector>

namespace hearth::io {

struct LoadOptions {
  std::optional<int> split = std::nullopt;      ///< Without one, every rank reads the whole.
  std::optional<DType> dtype = std::nullopt;    ///< By default the stored one.
  std::optional<Device> device = std::nullopt;  ///< By default `get_device()`.
  Communicator comm = {};
  /// Reads only `x[slices...]`, with one slice for each leading axis. `split` cuts that part.
  std::vector<Slice> slices = {};
};

struct LoadStateOptions {
  std::optional<Device> device = std::nullopt;  ///< By default `get_device()`.
  Communicator comm = {};
};

}  // namespace hearth::io
