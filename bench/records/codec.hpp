#pragma once

#include <algorithm>
#include <boost/pfr.hpp>
#include <cmath>
#include <map>

#include "bench/base/json_text.hpp"
#include "bench/records/fields.hpp"
#include "layers/json_field.hpp"

// Writes, reads and describes any record, going by its members. Slow to compile: include it in few files.
namespace trainsoak::codec {

template <class Type, template <class...> class Template>
inline constexpr bool kIs = false;
template <template <class...> class Template, class... Arguments>
inline constexpr bool kIs<Template<Arguments...>, Template> = true;

template <class Type>
inline constexpr bool kMayBeEmpty = kIs<Type, std::optional> || kIs<Type, Omitted>;
template <class Type>
inline constexpr bool kIsRequired =
    !kMayBeEmpty<Type> && !kIs<Type, std::vector> && !kIs<Type, Table> && !kIs<Type, std::map>;

// These are left out when empty, as an Omitted is. A Gauge can point only to plain optionals.
constexpr std::array<std::string_view, 2> kOmittedColumns{"tensors_low", "tensors_high"};

// Calls visit(name, member) for each member, where member(record) gives it.
template <class Record, class Visit>
void for_each_member(Visit visit) {
  boost::mp11::mp_for_each<boost::mp11::mp_iota_c<boost::pfr::tuple_size_v<Record>>>([&]<class Index>(Index) {
    visit(std::string(boost::pfr::get_name<Index::value, Record>()),
          [](auto& record) -> auto& { return boost::pfr::get<Index::value>(record); });
  });
}

template <class Record, class Member>
using TypeOf = std::remove_reference_t<std::invoke_result_t<Member, Record&>>;

template <class Record>
std::vector<std::string> member_names() {
  constexpr auto kNames = boost::pfr::names_as_array<Record>();
  return {kNames.begin(), kNames.end()};
}

template <class Value>
JsonTree tree_of(const Value& value) {
  JsonTree tree = kIs<Value, std::vector> ? JsonTree::array() : JsonTree::object();
  if constexpr (kMayBeEmpty<Value>) {
    tree = value ? tree_of(*value) : JsonTree();
  } else if constexpr (std::is_enum_v<Value>) {
    tree = name_of(value);
  } else if constexpr (std::is_arithmetic_v<Value> || std::is_same_v<Value, std::string>) {
    tree = value;
  } else if constexpr (kIs<Value, std::vector>) {
    for (const auto& item : value) tree.push_back(tree_of(item));
  } else if constexpr (kIs<Value, std::map>) {
    for (const auto& [key, item] : value) tree[key] = tree_of(item);
  } else if constexpr (kIs<Value, Table>) {
    for_each_member<typename Value::value_type>([&](const std::string& name, auto member) {
      JsonTree column;
      for (const auto& row : value) column.push_back(tree_of(member(row)));
      const bool is_empty = std::ranges::all_of(column, &JsonTree::is_null);
      if (value.empty() || (is_empty && std::ranges::contains(kOmittedColumns, name))) return;
      tree[name] = is_empty ? JsonTree() : std::move(column);
    });
  } else {
    for_each_member<Value>([&]<class Member>(const std::string& name, Member member) {
      JsonTree part = tree_of(member(value));
      if (!kIs<TypeOf<Value, Member>, Omitted> || !part.is_null()) tree[name] = std::move(part);
    });
  }
  return tree;
}

template <class Value>
void read(const JsonField& field, Value& value);

template <class Row>
void read_columns(const JsonField& field, Table<Row>& rows) {
  if (field.keys().empty()) return;
  field.allow_only(member_names<Row>());
  for_each_member<Row>([&]<class Member>(const std::string& name, Member member) {
    const std::optional<JsonField> column = kIsRequired<TypeOf<Row, Member>> ? field.at(name) : field.find(name);
    if (!column) return;
    const std::vector<JsonField> cells = column->items();
    if (rows.empty()) rows.resize(cells.size());
    if (cells.size() != rows.size()) column->fail("must be as long as the lists beside it");
    for (size_t i = 0; i < cells.size(); ++i) read(cells[i], member(rows[i]));
  });
}

template <class Value>
void read_object(const JsonField& field, Value& value) {
  if constexpr (kIs<Value, Table>) {
    read_columns(field, value);
  } else if constexpr (kIs<Value, std::map>) {
    for (const std::string& key : field.keys()) read(field.at(key), value[key]);
  } else {
    field.allow_only(member_names<Value>());
    for_each_member<Value>([&]<class Member>(const std::string& name, Member member) {
      const std::optional<JsonField> part = kIsRequired<TypeOf<Value, Member>> ? field.at(name) : field.find(name);
      if (part) read(*part, member(value));
    });
  }
}

template <class Value>
void read(const JsonField& field, Value& value) {
  if constexpr (kMayBeEmpty<Value>) {
    if (!field.is_null()) read(field, value.emplace());
  } else if constexpr (std::is_same_v<Value, std::string>) {
    value = field.text();
  } else if constexpr (std::is_same_v<Value, bool>) {
    value = field.flag();
  } else if constexpr (std::is_enum_v<Value>) {
    value = field.enumerator<Value>();
  } else if constexpr (std::is_integral_v<Value>) {
    value = static_cast<Value>(field.integer(std::numeric_limits<Value>::min(), std::numeric_limits<Value>::max()));
  } else if constexpr (std::is_floating_point_v<Value>) {
    value = field.is_null() ? NAN : field.number();
  } else if constexpr (kIs<Value, std::vector>) {
    for (const JsonField& item : field.items()) read(item, value.emplace_back());
  } else {
    read_object(field, value);
  }
}

}  // namespace trainsoak::codec
