#include <hearth/core/state_dict.hpp>

#include "base/check.hpp"

namespace hearth {
namespace {

template <class T>
const T& value_as(const StateDict::Value& value, const std::string& name, const char* kind) {
  const T* held = std::get_if<T>(&value);
  if (held == nullptr) detail::fail<TypeError>("the state's entry \"{}\" is not a {}", name, kind);
  return *held;
}

}  // namespace

void StateDict::set(const std::string& name, Value value) {
  const auto [place, added] = positions_.try_emplace(name, entries_.size());
  if (added) entries_.push_back({name, {}});
  entries_[place->second].value = std::move(value);
}

bool StateDict::contains(const std::string& name) const { return positions_.contains(name); }

const StateDict::Value& StateDict::at(const std::string& name) const {
  const auto place = positions_.find(name);
  if (place == positions_.end()) detail::fail<ValueError>("the state has no entry \"{}\"", name);
  return entries_[place->second].value;
}

const Tensor& StateDict::tensor(const std::string& name) const {
  return value_as<Tensor>(at(name), name, "tensor");
}

const Scalar& StateDict::scalar(const std::string& name) const {
  return value_as<Scalar>(at(name), name, "number");
}

const Replicas& StateDict::replicas(const std::string& name) const {
  return value_as<Replicas>(at(name), name, "value for each rank");
}

void StateDict::merge(const std::string& prefix, const StateDict& other) {
  // A copy, since `other` may be this one.
  for (const auto& [name, value] : std::vector(other.entries_)) set(prefix + name, value);
}

StateDict StateDict::section(const std::string& prefix) const {
  StateDict part;
  for (const auto& [name, value] : entries_) {
    if (name.starts_with(prefix)) part.set(name.substr(prefix.size()), value);
  }
  return part;
}

}  // namespace hearth
