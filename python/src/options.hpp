#pragma once

// Option structs as dicts, and enums as strings, with errors that name the option.
//
//     HEARTH_ENUM(fft::Norm, "backward", "ortho", "forward")
//     HEARTH_OPTIONS(fft::Options, n, axis, norm)
//
// Both stand outside any namespace, and only once for a type. Such a type can be a function's
// argument or result, or a field of an option struct, but not an entry of a container.

#include <algorithm>
#include <array>

#include "casters.hpp"

namespace hearth::python {

template <class Enum>
struct EnumNames;
template <class Options>
struct OptionFields;

template <class T>
concept NamedEnum = requires { EnumNames<T>::list; };
template <class T>
concept OptionStruct = requires { OptionFields<T>::declared; };

[[noreturn]] void refuse_type(const char* option, const char* expected, nb::handle given);
/// The position of a string among `names`.
int choice_among(const char* option, std::span<const char* const> names, nb::handle given);
void refuse_unknown(const nb::dict& given, std::span<const char* const> known);

template <class T>
void read_option(const char* name, nb::handle given, std::optional<T>& field);

template <class T>
void read_option(const char* name, nb::handle given, T& field) {
  if constexpr (NamedEnum<T>) {
    field = static_cast<T>(choice_among(name, EnumNames<T>::list, given));
  } else if constexpr (OptionStruct<T>) {
    if (!nb::isinstance<nb::dict>(given)) refuse_type(name, "dict", given);
    const auto entries = nb::borrow<nb::dict>(given);
    std::vector<const char*> known;
    OptionFields<T>::visit(field, [&](const char* key, auto& member) {
      known.push_back(key);
      if (entries.contains(key)) read_option(key, entries[key], member);
    });
    refuse_unknown(entries, known);
  } else if (!nb::try_cast(given, field)) {
    refuse_type(name, nb::detail::make_caster<T>::Name.text, given);
  }
}

template <class T>
void read_option(const char* name, nb::handle given, std::optional<T>& field) {
  if (given.is_none()) return field.reset();
  T value{};
  read_option(name, given, value);
  field = std::move(value);
}

template <class T>
nb::object option_value(const std::optional<T>& field);

template <class T>
nb::object option_value(const T& field) {
  if constexpr (NamedEnum<T>) {
    return nb::str(EnumNames<T>::list[static_cast<int>(field)]);
  } else if constexpr (OptionStruct<T>) {
    nb::dict entries;
    OptionFields<T>::visit(
        field, [&](const char* key, const auto& member) { entries[key] = option_value(member); });
    return entries;
  } else {
    return nb::cast(field);
  }
}

template <class T>
nb::object option_value(const std::optional<T>& field) {
  return field ? option_value(*field) : nb::none();
}

}  // namespace hearth::python

namespace nanobind::detail {

template <class T>
struct option_caster {
  NB_TYPE_CASTER(T, const_name<std::is_enum_v<T>>("str", "dict"))
  // It throws, since a plain refusal could not say which option is wrong.
  bool from_python(handle source, std::uint32_t /*flags*/, cleanup_list* /*list*/) {
    value = {};
    hearth::python::read_option("the option", source, value);
    return true;
  }
  static handle from_cpp(const T& value, rv_policy /*policy*/, cleanup_list* /*list*/) {
    return hearth::python::option_value(value).release();
  }
};

}  // namespace nanobind::detail

/// The names are in the order of the enumerators.
#define HEARTH_ENUM(Type, ...)                     \
  template <>                                      \
  struct hearth::python::EnumNames<hearth::Type> { \
    static constexpr std::array list{__VA_ARGS__}; \
  };                                               \
  template <>                                      \
  struct nanobind::detail::type_caster<hearth::Type> : option_caster<hearth::Type> {};

#define HEARTH_PARENTHESES ()
#define HEARTH_RESCAN(...) HEARTH_RESCAN_3(HEARTH_RESCAN_3(HEARTH_RESCAN_3(__VA_ARGS__)))
#define HEARTH_RESCAN_3(...) HEARTH_RESCAN_1(HEARTH_RESCAN_1(HEARTH_RESCAN_1(__VA_ARGS__)))
#define HEARTH_RESCAN_1(...) HEARTH_SAME(HEARTH_SAME(HEARTH_SAME(__VA_ARGS__)))
#define HEARTH_SAME(...) __VA_ARGS__
#define HEARTH_VISIT_FIELDS(field, ...) \
  visitor(#field, options.field);       \
  __VA_OPT__(HEARTH_VISIT_MORE HEARTH_PARENTHESES(__VA_ARGS__))
#define HEARTH_VISIT_MORE() HEARTH_VISIT_FIELDS

/// Fields that the dict leaves out keep their defaults.
#define HEARTH_OPTIONS(Type, ...)                           \
  template <>                                               \
  struct hearth::python::OptionFields<hearth::Type> {       \
    static constexpr bool declared = true;                  \
    static void visit(auto& options, const auto& visitor) { \
      HEARTH_RESCAN(HEARTH_VISIT_FIELDS(__VA_ARGS__))       \
    }                                                       \
  };                                                        \
  template <>                                               \
  struct nanobind::detail::type_caster<hearth::Type> : option_caster<hearth::Type> {};
