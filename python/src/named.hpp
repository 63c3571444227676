#pragma once

// Functions whose errors name the argument that has the wrong type.

#include <tuple>

#include "options.hpp"

namespace hearth::python {

template <class Result, class... Parameters>
void define_named(nb::module_& m, const char* name, Result (*function)(Parameters...),
                  std::vector<std::string> labels) {
  for (std::string& label : labels) label.insert(0, ": ").insert(0, name);
  m.def(name, [function, labels = std::move(labels)](const nb::args& given) {
    if (given.size() != sizeof...(Parameters)) throw TypeError("wrong number of arguments");
    std::tuple<std::decay_t<Parameters>...> values;
    [&]<std::size_t... I>(std::index_sequence<I...>) {
      (read_option(labels.at(I).c_str(), given[I], std::get<I>(values)), ...);
    }(std::index_sequence_for<Parameters...>());
    const Unlocked scope;
    return std::apply(function, values);
  });
}

}  // namespace hearth::python
