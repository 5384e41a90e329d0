#pragma once

#include <optional>
#include <vector>

// Records are plain structs, and their members' names are their JSON keys. An empty std::optional is written as null:
// it was not measured.
namespace trainsoak {

// Left out of the JSON when empty: it does not apply.
template <class Value>
struct Omitted : std::optional<Value> {
  using std::optional<Value>::optional;
  // NOLINTNEXTLINE(google-explicit-constructor): the two differ only in how they are written
  Omitted(std::optional<Value> value) : std::optional<Value>(std::move(value)) {}
};

template <class Value>
bool operator==(const Omitted<Value>& a, const Omitted<Value>& b) {
  return static_cast<const std::optional<Value>&>(a) == static_cast<const std::optional<Value>&>(b);
}

template <class Value>
bool operator!=(const Omitted<Value>& a, const Omitted<Value>& b) {
  return !(a == b);
}

// Written as one list for each member of a row, which is several times smaller than a list of objects.
template <class Row>
struct Table : std::vector<Row> {
  using std::vector<Row>::vector;
};

}  // namespace trainsoak
