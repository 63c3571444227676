#pragma once

#include <hearth/core/dndarray.hpp>
#include <map>
#include <string>
#include <variant>
#include <vector>

namespace hearth {

struct NamedTensor {
  std::string name;
  Tensor tensor;
};

/// A value that differs by rank. Entry r of axis 0 is that of rank r among the ranks that saved it.
struct Replicas {
  DNDarray stacked;
};

/// Named values in order of insertion: the state of a module, optimizer or schedule. A Tensor or
/// Scalar is the same on every rank. Entries alias the live state, as in PyTorch.
class StateDict {
 public:
  using Value = std::variant<Scalar, Tensor, DNDarray, Replicas>;
  struct Entry {
    std::string name;
    Value value;
  };

  /// Adds an entry, or replaces the one of that name.
  void set(const std::string& name, Value value);
  bool contains(const std::string& name) const;

  // A missing name is a ValueError, and a value of another kind a TypeError.
  const Value& at(const std::string& name) const;
  const Tensor& tensor(const std::string& name) const;
  const Scalar& scalar(const std::string& name) const;
  const Replicas& replicas(const std::string& name) const;

  /// Sets all entries of `other`, with `prefix` before their names.
  void merge(const std::string& prefix, const StateDict& other);
  /// The entries whose names start with `prefix`, without it.
  StateDict section(const std::string& prefix) const;

  std::size_t size() const { return entries_.size(); }
  bool empty() const { return entries_.empty(); }
  auto begin() const { return entries_.begin(); }
  auto end() const { return entries_.end(); }

 private:
  std::vector<Entry> entries_;
  std::map<std::string, std::size_t> positions_;
};

}  // namespace hearth
