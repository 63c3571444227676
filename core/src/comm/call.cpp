#include "comm/call.hpp"

#include <array>

#include "base/check.hpp"
#include "comm/bytes.hpp"

namespace hearth::detail {

const char* name_of(Reduce op) {
  constexpr std::array names = {"sum", "prod", "min", "max", "and", "or"};
  return names.at(static_cast<std::size_t>(op));
}

std::uint64_t Call::digest() const {
  std::uint64_t digest = digest_of(name);
  if (dtype) digest = mix(digest, static_cast<std::uint64_t>(*dtype));
  if (elements) digest = mix(digest, *elements);
  for (const auto* extents : {&shape, &row_shape}) {
    if (!*extents) continue;
    for (const Index extent : **extents) digest = mix(digest, extent);
  }
  for (const Index count : counts) digest = mix(digest, count);
  if (op) digest = mix(digest, static_cast<std::uint64_t>(*op));
  if (wire) digest = mix(digest, static_cast<std::uint64_t>(*wire));
  if (!subject.empty()) digest = mix(digest, digest_of(subject));
  return root ? mix(digest, *root) : digest;
}

std::string Call::describe() const {
  std::string details;
  const auto add = [&](const std::string& detail) {
    details += (details.empty() ? "" : ", ") + detail;
  };
  if (!subject.empty()) add(subject);
  if (dtype) add(to_string(*dtype));
  if (elements) add(fmt::format("{} element{}", *elements, *elements == 1 ? "" : "s"));
  if (shape) add("shape " + to_string(*shape));
  if (row_shape) add("rows of shape " + to_string(*row_shape));
  if (!counts.empty()) add("counts " + to_string(Shape(counts.begin(), counts.end())));
  if (op) add(name_of(*op));
  if (root) add(fmt::format("root {}", *root));
  if (wire) add("sent as " + to_string(*wire));
  return details.empty() ? name : fmt::format("{}({})", name, details);
}

}  // namespace hearth::detail
