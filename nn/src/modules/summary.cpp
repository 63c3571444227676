#include <cxxabi.h>

#include <cstdlib>
#include <hearth/nn/module.hpp>
#include <ostream>

#include "base/check.hpp"

namespace hearth::nn {
namespace {

/// Without namespaces and template arguments.
std::string class_name(const Module& module) {
  const char* mangled = typeid(module).name();
  const std::unique_ptr<char, decltype(&std::free)> readable(
      abi::__cxa_demangle(mangled, nullptr, nullptr, nullptr), &std::free);
  std::string name;
  int depth = 0;
  for (const char c : std::string_view(readable ? readable.get() : mangled)) {
    if (c == '<') ++depth;
    if (depth == 0) name += c;
    if (depth == 0 && c == ':') name.clear();
    if (c == '>') --depth;
  }
  return name;
}

}  // namespace

void Module::describe(std::string& text, const std::string& indent) const {
  text += class_name(*this);
  const char* separator = ": ";
  for (const auto& [name, x] : parameters_) {
    if (!x.defined()) continue;
    text += fmt::format("{}{} {}", std::exchange(separator, ", "), name, x.shape());
  }
  text += '\n';
  for (const auto& [name, child] : children_) {
    text += fmt::format("{}({}) ", indent, name);
    child->describe(text, indent + "  ");
  }
}

std::string Module::summary() const {
  std::string text;
  describe(text, "  ");
  Index total = 0;
  Index trainable = 0;
  for (const Tensor& x : parameters()) {
    total += x.size();
    if (x.requires_grad()) trainable += x.size();
  }
  return text + fmt::format("{} parameters, {} trainable", total, trainable);
}

std::ostream& operator<<(std::ostream& out, const Module& module) {
  return out << module.summary();
}

}  // namespace hearth::nn
