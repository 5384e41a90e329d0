#pragma once

#include <boost/describe/enum.hpp>
#include <boost/describe/enum_from_string.hpp>
#include <boost/describe/enum_to_string.hpp>
#include <optional>
#include <string>
#include <vector>

namespace trainsoak {

// These serve enums made by BOOST_DEFINE_ENUM_CLASS, whose enumerators are spelled as users see them.
template <class Enum>
std::string name_of(Enum value) {
  return boost::describe::enum_to_string(value, "?");
}

template <class Enum>
std::optional<Enum> enum_named(const std::string& name) {
  Enum value{};
  return boost::describe::enum_from_string(name.c_str(), value) ? std::optional(value) : std::nullopt;
}

template <class Enum>
std::vector<std::string> names_of() {
  std::vector<std::string> names;
  boost::mp11::mp_for_each<boost::describe::describe_enumerators<Enum>>(
      [&](auto enumerator) { names.emplace_back(enumerator.name); });
  return names;
}

}  // namespace trainsoak
