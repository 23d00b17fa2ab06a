// Writes indented JSON that is always valid UTF-8 and safe to show on a terminal.
#pragma once

#include <concepts>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/time.h"

namespace hotstep {

struct Micros {
  Nanos time;
};

// A number that may be very small, where three decimals would show 0.
struct Precise {
  std::optional<double> number;
};

class JsonWriter {
 public:
  // kForPage is compact too, cuts long lists and texts, and is safe inside a script element.
  // kSummary is the same, with shorter lists.
  enum class Form : std::uint8_t { kIndented, kCompact, kForPage, kSummary };

  explicit JsonWriter(Form form = Form::kIndented) : form_(form) {}

  // Each takes a key inside an object, and an empty key inside an array or at the top.
  template <class Body>
  void object(std::string_view key, const Body& body) {
    open(key, '{');
    body();
    close('}');
  }

  template <class Body>
  void array(std::string_view key, const Body& body) {
    open(key, '[');
    body();
    close(']');
  }

  template <class T, class WriteFields>
  void optional_object(std::string_view key, const std::optional<T>& value, const WriteFields& write_fields) {
    value ? object(key, [&] { write_fields(*value); }) : field(key, std::nullopt);
  }

  template <class Items, class WriteItem>
  void values(std::string_view key, const Items& items, const WriteItem& write_item) {
    array(key, [&] {
      for (const auto& item : items) write_item(item);
    });
  }

  template <class Items, class WriteFields>
  void objects(std::string_view key, const Items& items, const WriteFields& write_fields) {
    std::size_t left = most_items(key);
    values(key, items, [&](const auto& item) {
      if (left == 0) return;
      --left;
      object({}, [&] { write_fields(item); });
    });
  }

  void strings(std::string_view key, const std::vector<std::string>& texts) {
    values(key, texts, [&](std::string_view text) { field({}, text); });
  }

  void field(std::string_view key, std::nullopt_t /*unknown*/) { raw(key, "null"); }
  void field(std::string_view key, std::string_view text);
  void field(std::string_view key, double number);
  void field(std::string_view key, Precise value);
  void field(std::string_view key, Micros time);  // Exact to the nanosecond.

  void time(std::string_view key, std::optional<Nanos> value) {
    value ? field(key, Micros{*value}) : field(key, std::nullopt);
  }

  template <std::integral T>
  void field(std::string_view key, T number) {
    if constexpr (std::same_as<T, bool>) {
      raw(key, number ? "true" : "false");
    } else {
      raw(key, std::to_string(number));
    }
  }

  template <class T>
  void field(std::string_view key, const std::optional<T>& value) {
    value ? field(key, *value) : field(key, std::nullopt);
  }

  template <class T>
  void field_if(bool is_known, std::string_view key, const T& value) {
    is_known ? field(key, value) : field(key, std::nullopt);
  }

  // `token` must be sound JSON.
  void raw(std::string_view key, std::string_view token);

  [[nodiscard]] std::string finish() { return std::move(out_) + '\n'; }

 private:
  [[nodiscard]] std::size_t most_items(std::string_view key) const;
  void open(std::string_view key, char bracket);
  void close(char bracket);

  Form form_;
  std::string out_;
  std::size_t depth_ = 0;
  bool first_ = true;
};

}  // namespace hotstep
