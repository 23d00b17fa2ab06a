#include <fmt/format.h>
#include <toml++/toml.h>

#include "base/error.h"
#include "compare/check/limits.h"

namespace hotstep {
namespace {

std::string text_of(const toml::node& value) {
  if (const std::optional<double> number = value.is_number() ? value.value<double>() : std::nullopt)
    return fmt::format("{}", *number);
  return value.value_or(std::string("(no number)"));
}

}  // namespace

void Limits::read_toml(std::string_view text) {
  toml::table file;
  try {
    file = toml::parse(text);
  } catch (const toml::parse_error& error) {
    throw Error(fmt::format("it is not TOML (line {}): {}", error.source().begin.line, error.description()));
  }
  for (const auto& [key, value] : file) {
    if (const toml::table* const section = value.as_table();
        section != nullptr && is_any(key.str(), {"max", "limits"})) {
      for (const auto& [name, limit] : *section) set(name.str(), text_of(limit));
    } else if (key.str() == "tolerance") {
      set_tolerance(text_of(value));
    } else {
      set(key.str(), text_of(value));
    }
  }
}

}  // namespace hotstep
