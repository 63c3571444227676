#include "comm/operation.hpp"

#include <array>

namespace hearth::detail {

void Operation::add_to_timeline() const {
  if (!timeline::is_on()) return;
  using timeline::Category;
  const std::string call = describe();
  const std::string name = call.substr(0, call.find('('));
  const std::array<timeline::Slice, 2> slices{
      {{name, Category::communication, started, timeline::now(), call},
       {"ranks arrive", Category::waiting, started, joined}}};
  timeline::add_to_track("communication", std::span(slices).first(joined != 0 ? 2 : 1));
}

}  // namespace hearth::detail
