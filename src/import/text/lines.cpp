#include "import/text/lines.h"

#include <array>
#include <charconv>
#include <cmath>

#include "base/text.h"
#include "import/json/document.h"
#include "import/json/scan.h"

namespace hotstep::text {
namespace {

void append_texts(const json::Value& value, std::string& out) {
  out += value.text();
  for (const json::Value& part : value.items) out += part.text();
}

std::string from_notebook(std::string_view notebook) {
  std::string out;
  const json::Document document(notebook);
  for (const json::Value& cell : document["cells"].items) {
    append_texts(cell["source"], out);
    out += '\n';
    for (const json::Value& output : cell["outputs"].items) {
      append_texts(output["text"], out);
      append_texts(output["data"]["text/plain"], out);
    }
    out += '\n';
  }
  return out;
}

bool is_page(std::string_view text) {
  const std::string head = lowercase(trim(text.substr(0, 4096)));
  return head.starts_with('<') &&
         contains_any(head, {"<html", "<!doctype", "<pre", "<div", "<table", "<body", "<code"});
}

// Returns the length of the entity at the front, or 0.
std::size_t append_entity(std::string_view text, std::string& out) {
  const std::size_t end = text.substr(0, 10).find(';');
  if (end == kNotFound || end < 2) return 0;
  const std::string_view name = text.substr(1, end - 1);
  constexpr std::array<std::pair<std::string_view, char>, 6> kNamed{
      {{"lt", '<'}, {"gt", '>'}, {"amp", '&'}, {"quot", '"'}, {"apos", '\''}, {"nbsp", ' '}}};
  std::uint32_t value = 0;
  for (const auto& [word, character] : kNamed) value = word == name ? static_cast<std::uint32_t>(character) : value;
  if (name.starts_with('#')) {
    const bool is_hex = name.starts_with("#x");
    std::from_chars(name.data() + (is_hex ? 2 : 1), name.data() + name.size(), value, is_hex ? 16 : 10);
  }
  if (value == 0 || value >= 0xD800) return 0;
  append_utf8(out, value);
  return end + 1;
}

std::string from_page(std::string_view page) {
  std::string out;
  int open_rows = 0;  // Inside a table's row, the page's own line breaks are only layout.
  while (!page.empty()) {
    std::size_t used = page.front() == '&' ? append_entity(page, out) : 0;
    if (page.front() == '<') {
      used = std::min(page.find('>'), page.size() - 1) + 1;
      const std::string tag = lowercase(page.substr(1, std::min(used, page.substr(0, used).find_first_of(" >\n")) - 1));
      if (is_any(tag, {"script", "style"})) used = std::max(used, std::min(page.size(), page.find("</" + tag)));
      if (is_any(tag, {"br", "br/", "/tr", "/div", "/p", "/pre", "/li"})) out += '\n';
      if (is_any(tag, {"/td", "/th"})) out += "  ";
      if (is_any(tag, {"tr", "/tr", "pre"})) open_rows = static_cast<int>(tag == "tr");
    }
    if (used == 0) out += open_rows > 0 && page.front() == '\n' ? ' ' : page.front();
    page.remove_prefix(std::max<std::size_t>(used, 1));
  }
  return out;
}

// A notebook or a prompt shows an unprinted table as one quoted line.
void unfold_quoted_tables(std::string& text) {
  for (std::size_t at = text.find("'-----"); at != kNotFound; at = text.find("'-----", at + 1)) {
    if (at > 0 && !is_space(text[at - 1])) continue;
    text[at] = ' ';
    for (; at + 1 < text.size() && text[at] != '\n'; ++at) {
      if (text[at] != '\\' || text[at + 1] != 'n') continue;
      text[at] = ' ';
      text[++at] = '\n';
    }
  }
}

// A colour code or a cursor movement, also where its escape byte was spelled out or lost in a paste.
std::size_t control_length(std::string_view text) {
  for (const std::string_view escape : {"\x1b[", "\xe2\x90\x9b[", "\xef\xbf\xbd[", "^[["}) {
    if (!text.starts_with(escape)) continue;
    const std::size_t end = text.substr(0, 32).find_first_not_of("0123456789;?", escape.size());
    return end == kNotFound ? escape.size() : end + 1;
  }
  return 0;
}

}  // namespace

bool is_notebook(std::string_view head) {
  return trim(head).starts_with('{') && contains_any(head, {"\"cells\"", "\"nbformat\""}) &&
         !contains(head, "\"traceEvents\"");
}

std::string plain_text(std::string text) {
  if (is_notebook(std::string_view(text).substr(0, 16 << 10))) {
    text = from_notebook(text);
  } else if (is_page(text)) {
    text = from_page(text);
  }
  unfold_quoted_tables(text);
  std::size_t kept = 0;
  for (std::size_t at = 0; at < text.size();) {
    const char c = text[at];
    const std::string_view rest = std::string_view(text).substr(at);
    if (c >= ' ' && c <= '~' && c != '^') {
      text[kept++] = text[at++];
    } else if (const std::size_t control = control_length(rest); control > 0) {
      at += control;
    } else if (rest.starts_with("\r\n") || rest.starts_with("\r\r\n")) {
      ++at;
    } else if (rest.starts_with("\xc2\xa0")) {
      text[kept++] = ' ';
      at += 2;
    } else {
      text[kept++] = c == '\r' ? '\n' : c;
      ++at;
    }
  }
  text.resize(kept);
  return text;
}

Lines split(std::string_view text, std::string_view separator) {
  Lines parts;
  while (!text.empty()) {
    parts.push_back(before(text, separator));
    text.remove_prefix(std::min(text.size(), parts.back().size() + separator.size()));
  }
  return parts;
}

Lines words_of(std::string_view line) {
  Lines words;
  for (line = trim(line); !line.empty(); line = trim(line.substr(words.back().size())))
    words.push_back(line.substr(0, line.find_first_of(" \t")));
  return words;
}

std::optional<std::string_view> after(std::string_view text, std::string_view marker) {
  const std::size_t at = text.find(marker);
  return at == kNotFound ? std::nullopt : std::optional(text.substr(at + marker.size()));
}

std::optional<double> take_number(std::string_view& text) {
  std::size_t end = text.starts_with('-') ? 1 : 0;
  const auto digits = [&] {
    const std::size_t from = end;
    while (end < text.size() && is_digit(text[end])) ++end;
    return end > from;
  };
  const auto goes_on_with = [&](Words starts) {
    for (const std::string_view start : starts) {
      if (!text.substr(end).starts_with(start) || !is_digit(json::char_at(text, end + start.size()))) continue;
      end += start.size();
      digits();
      return;
    }
  };
  if (!digits()) return std::nullopt;
  goes_on_with({"."});
  goes_on_with({"e-", "e+"});
  const std::optional<double> number = json::to_number(text.substr(0, end));
  if (!number || std::abs(*number) >= 1e15) return std::nullopt;
  text.remove_prefix(end);
  return number;
}

std::optional<double> number_in(std::string_view word) {
  const std::optional<double> number = take_number(word);
  return word.empty() ? number : std::nullopt;
}

std::optional<std::uint64_t> count_in(std::string_view word) {
  if (word.empty() || word.size() > 12 || !std::ranges::all_of(word, is_digit)) return std::nullopt;
  std::uint64_t count = 0;
  std::from_chars(word.data(), word.data() + word.size(), count);
  return count;
}

bool fits(std::string_view text, std::string_view pattern) {
  return text.size() >= pattern.size() &&
         std::ranges::equal(text.substr(0, pattern.size()), pattern,
                            [](char c, char wanted) { return wanted == '0' ? is_digit(c) : c == wanted; });
}

}  // namespace hotstep::text
