#include "options.hpp"

#include "base/check.hpp"

namespace hearth::python {
namespace {

std::string listed(std::span<const char* const> names) {
  std::string text;
  for (const char* name : names) text.append(text.empty() ? "" : ", ").append(name);
  return text;
}

}  // namespace

void refuse_type(const char* option, const char* expected, nb::handle given) {
  const std::string_view wanted = expected;
  if (wanted == "int" && nb::isinstance<nb::int_>(given)) {
    detail::fail<ValueError>("{} is {}, which is out of range", option, nb::repr(given).c_str());
  }
  const HeldArray* array = held_array(given);
  if (wanted == "Tensor" && array != nullptr && !array->is_tensor()) {
    detail::fail<TypeError>(
        "{} cannot be a DNDarray; use its larray, which is this rank's part. To train, give a "
        "model in nn.DataParallel and its loss the larrays",
        option);
  }
  // nanobind marks what it would fill in later with these.
  const bool is_plain = wanted.find_first_of("%@") == std::string_view::npos;
  detail::fail<TypeError>("{} cannot be a {}{}{}", option, nb::inst_name(given).c_str(),
                          is_plain ? "; expected " : "", is_plain ? wanted : "");
}

int choice_among(const char* option, std::span<const char* const> names, nb::handle given) {
  std::string text;
  if (!nb::try_cast(given, text)) refuse_type(option, "str", given);
  const auto found = std::find(names.begin(), names.end(), text);
  if (found == names.end()) {
    detail::fail<ValueError>(R"({} is "{}"; choose from {})", option, text, listed(names));
  }
  return static_cast<int>(found - names.begin());
}

void refuse_unknown(const nb::dict& given, std::span<const char* const> known) {
  for (const auto [key, value] : given) {
    const std::string name = nb::str(key).c_str();
    if (std::find(known.begin(), known.end(), name) == known.end()) {
      detail::fail<TypeError>("there is no option {}; there are {}", name, listed(known));
    }
  }
}

}  // namespace hearth::python
