#include "bench/records/codec.hpp"
#include "bench/records/result.hpp"

namespace trainsoak {
namespace {

using codec::kIs;
using codec::kIsRequired;
using codec::kMayBeEmpty;

template <class Value>
void describe(JsonWriter& out, bool nullable = false);

void write_type(JsonWriter& out, const std::string& type, bool nullable) {
  out.key("type");
  nullable ? codec::write(out, std::vector<std::string>{type, "null"}) : out.text(type);
}

// As a table, each member is a list of what it would otherwise be.
template <class Record, bool AsTable>
void describe_members(JsonWriter& out) {
  std::vector<std::string> required;
  out.key("properties");
  out.open('{');
  codec::for_each_member<Record>([&]<class Member>(const std::string& name, Member) {
    using Type = codec::TypeOf<Record, Member>;
    out.key(name);
    out.open('{');
    describe<std::conditional_t<AsTable, std::vector<Type>, Type>>(out, AsTable && kMayBeEmpty<Type>);
    out.close('}');
    if (!AsTable && kIsRequired<Type>) required.push_back(name);
  });
  out.close('}');
  out.key("required");
  codec::write(out, required);
  out.key("additionalProperties");
  out.literal("false");
}

template <class Value>
void describe_part(JsonWriter& out, const char* key) {
  out.key(key);
  out.open('{');
  describe<Value>(out);
  out.close('}');
}

template <class Value>
void describe(JsonWriter& out, bool nullable) {
  if constexpr (kMayBeEmpty<Value>) {
    describe<typename Value::value_type>(out, kIs<Value, std::optional>);
  } else if constexpr (std::is_same_v<Value, std::string>) {
    write_type(out, "string", nullable);
  } else if constexpr (std::is_same_v<Value, bool>) {
    write_type(out, "boolean", nullable);
  } else if constexpr (std::is_enum_v<Value>) {
    out.key("enum");
    codec::write(out, names_of<Value>());
  } else if constexpr (std::is_arithmetic_v<Value>) {
    write_type(out, std::is_integral_v<Value> ? "integer" : "number", nullable);
  } else if constexpr (kIs<Value, std::vector>) {
    write_type(out, "array", nullable);
    describe_part<typename Value::value_type>(out, "items");
  } else {
    write_type(out, "object", nullable);
    if constexpr (kIs<Value, std::map>) {
      describe_part<typename Value::mapped_type>(out, "additionalProperties");
    } else if constexpr (kIs<Value, Table>) {
      describe_members<typename Value::value_type, true>(out);
    } else {
      describe_members<Value, false>(out);
    }
  }
}

}  // namespace

std::string result_schema() {
  JsonWriter out(true);
  out.open('{');
  out.key("$schema");
  out.text("https://json-schema.org/draft/2020-12/schema");
  out.key("title");
  out.text("trainsoak-result, version " + std::to_string(kResultVersion));
  describe<Result>(out);
  out.close('}');
  return out.finish();
}

}  // namespace trainsoak
