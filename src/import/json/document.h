// Reads JSON that a program wrote whole: manifests, saved reports, metadata. Events take the fast reader.
#pragma once

#include <vector>

#include "import/json/scalars.h"

namespace hotstep::json {

// What is absent, or of another type than the one asked for, reads as empty or unknown.
class Value {
 public:
  [[nodiscard]] const Value& operator[](std::string_view name) const;
  [[nodiscard]] bool is_object() const { return raw.starts_with('{'); }
  [[nodiscard]] bool is_array() const { return raw.starts_with('['); }
  [[nodiscard]] bool is_true() const { return raw == "true"; }
  [[nodiscard]] std::string text() const { return raw.starts_with('"') ? unescape(unquote(raw)) : ""; }
  [[nodiscard]] std::vector<std::string> texts() const;
  [[nodiscard]] std::optional<double> number() const { return to_number(raw); }
  [[nodiscard]] std::optional<std::int64_t> integer() const { return to_integer(raw); }

  std::string_view key;      // Inside an object.
  std::string_view raw;      // As written. Empty for a value that is absent.
  std::vector<Value> items;  // Of an array or an object.
};

// An object or an array. It is absent if the text is not sound JSON, in which Python's NaN and Infinity may stand.
class Document : public Value {
 public:
  explicit Document(std::string_view json);
  Document(const Document&) = delete;
  Document& operator=(const Document&) = delete;

 private:
  std::string padded_;
};

}  // namespace hotstep::json
