#pragma once

// A StateDict as named arrays. A mark beside an array tells what kind of entry it was, and a Tensor
// has none. The marks' names and values are part of the stored formats.

#include <hearth/core/state_dict.hpp>

#include "files/load.hpp"

namespace hearth::detail {

/// 1 on a Scalar.
inline constexpr const char* scalar_mark = "hearth_scalar";
/// A DNDarray's split axis, or `not_split`.
inline constexpr const char* split_mark = "hearth_split";
inline constexpr int not_split = -1;
/// 1 on Replicas, whose axis 0 counts the ranks that saved them.
inline constexpr const char* replicas_mark = "hearth_replicas";

struct NamedArray {
  std::string name;
  DNDarray array;
  const char* mark = nullptr;
  int mark_value = 0;
};

/// Collective.
std::vector<NamedArray> arrays_of(const FileTask& task, const StateDict& state);

/// A file of named arrays that this rank has opened.
class Container {
 public:
  Container() = default;
  Container(const Container&) = delete;
  Container& operator=(const Container&) = delete;
  virtual ~Container() = default;

  virtual std::vector<std::string> names() const = 0;
  virtual std::unique_ptr<StoredArray> open(const std::string& name) const = 0;
  virtual std::optional<int> mark(const std::string& name, const char* mark) const = 0;
};

/// Opens the file on every rank, and reads all its arrays. Collective.
StateDict load_entries(const FileTask& task,
                       const std::function<std::unique_ptr<Container>()>& open,
                       std::optional<Device> device);

}  // namespace hearth::detail
