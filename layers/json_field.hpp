#pragma once

#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <vector>

#include "kernels/enum_names.hpp"

namespace trainsoak {

constexpr int kDeepestJson = 64;

// A value in a user's JSON file. Whatever is not as asked throws an InputError that says where it is.
class JsonField {
 public:
  enum class Repeats : uint8_t { refused, allowed };  // of a key in one object

  // `source` names the file in messages. Comments are allowed.
  static JsonField parse(const std::string& text, std::string source, Repeats repeats = Repeats::refused);

  [[noreturn]] void fail(const std::string& problem) const;

  [[nodiscard]] JsonField at(const std::string& key) const;
  // Empty for null, too.
  [[nodiscard]] std::optional<JsonField> find(const std::string& key) const;
  void allow_only(const std::vector<std::string>& keys) const;
  [[nodiscard]] std::vector<std::string> keys() const;
  [[nodiscard]] std::vector<JsonField> items() const;

  [[nodiscard]] bool is_list() const;
  [[nodiscard]] bool is_text() const;
  [[nodiscard]] bool is_null() const;
  [[nodiscard]] std::string text() const;
  [[nodiscard]] bool flag() const;
  [[nodiscard]] double number() const;
  [[nodiscard]] double number(double least, double most) const;
  [[nodiscard]] int64_t integer(int64_t least = INT64_MIN, int64_t most = INT64_MAX) const;
  // The position of this text among `names`.
  [[nodiscard]] size_t one_of(const std::vector<std::string>& names) const;

  template <class Enum>
  [[nodiscard]] Enum enumerator() const {
    return static_cast<Enum>(one_of(names_of<Enum>()));
  }

 private:
  struct Document;
  JsonField(std::shared_ptr<const Document> document, const nlohmann::json* value)
      : document_(std::move(document)), value_(value) {}
  void expect(bool holds, const std::string& wanted) const;

  std::shared_ptr<const Document> document_;
  const nlohmann::json* value_;
};

}  // namespace trainsoak
