#include "comm/errors.hpp"

#include <cxxabi.h>

#include <array>
#include <cstdlib>
#include <memory>
#include <typeinfo>

#include "base/check.hpp"

namespace hearth::detail {
namespace {

struct ErrorClass {
  bool (*matches)(const std::exception& error);
  std::exception_ptr (*make)(const std::string& message);
};

template <class E>
constexpr ErrorClass error_class = {
    [](const std::exception& error) { return dynamic_cast<const E*>(&error) != nullptr; },
    [](const std::string& message) { return std::make_exception_ptr(E(message)); }};

/// Subclasses come before their bases.
constexpr std::array classes = {error_class<ValueError>,
                                error_class<TypeError>,
                                error_class<IndexError>,
                                error_class<IOError>,
                                error_class<DeviceError>,
                                error_class<CommError>,
                                error_class<Error>,
                                error_class<std::runtime_error>,
                                error_class<std::out_of_range>,
                                error_class<std::invalid_argument>,
                                error_class<std::logic_error>};

std::string class_name(const std::type_info& type) {
  const std::unique_ptr<char, void (*)(void*)> readable(
      abi::__cxa_demangle(type.name(), nullptr, nullptr, nullptr), std::free);
  const std::string name = readable ? readable.get() : type.name();
  constexpr std::string_view own = "hearth::";
  return name.starts_with(own) ? name.substr(own.size()) : name;
}

}  // namespace

std::string describe_error(const std::exception_ptr& error) {
  try {
    std::rethrow_exception(error);
  } catch (const std::exception& known) {
    return class_name(typeid(known)) + ": " + known.what();
  } catch (...) {
    return "an exception of type " + class_name(*abi::__cxa_current_exception_type());
  }
}

std::string encode_error(const std::exception_ptr& error) {
  try {
    std::rethrow_exception(error);
  } catch (const std::exception& known) {
    for (std::size_t i = 0; i < classes.size(); ++i) {
      if (classes[i].matches(known)) return static_cast<char>(i) + std::string(known.what());
    }
  } catch (...) {  // NOLINT(bugprone-empty-catch): it is described below.
  }
  return encode_error(std::make_exception_ptr(Error(describe_error(error))));
}

std::exception_ptr decode_error(const std::string& encoded) {
  return classes.at(static_cast<unsigned char>(encoded.at(0))).make(encoded.substr(1));
}

std::string naming_rank(std::string text, int rank) {
  constexpr std::string_view opening = " (on rank ";
  const std::size_t start = text.rfind(opening);
  const bool is_named = start != std::string::npos && text.find(')', start) + 1 == text.size();
  if (!is_named) text += fmt::format("{}{})", opening, rank);
  return text;
}

}  // namespace hearth::detail
