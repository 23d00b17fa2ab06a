#include "import/compile/records.h"

#include <fmt/format.h>

#include "base/text.h"
#include "import/compile/log_line.h"

namespace hotstep::compile {
namespace {

std::optional<LogLine> read_record_line(std::string_view text) {
  if (text.starts_with('\t') || !contains(text.substr(0, 640), "] {\"")) return std::nullopt;
  const LogLine line = read_log_line(text);
  return line.time && trim(line.text).starts_with("{\"") ? std::optional(line) : std::nullopt;
}

// The first key is the kind.
bool is_needed(std::string_view object) {
  const std::string_view kind = text::before(object.substr(2), "\"");
  return is_any(kind, {"str", "dynamo_start", "describe_tensor", "describe_source", "chromium_event", "artifact"}) ||
         contains(kind, "compilation_metrics");
}

void read_ids(const json::Value& object, Record& record) {
  record.rank = text::count_in(object["rank"].raw);
  for (const auto& [key, value, items] : object.items) {
    if (value == "null" || !is_any(key, {"compiled_autograd_id", "frame_id", "frame_compile_id"})) continue;
    record.id += fmt::format("{}{}{}", record.id.empty() ? "" : "/", key.starts_with("compiled") ? "!" : "", value);
  }
}

}  // namespace

text::Lines Record::payload_lines() const {
  text::Lines lines;
  for (const std::string_view line : payload) {
    const std::size_t lead = line.find_first_not_of(' ');
    lines.push_back(line.substr(lead != kNotFound && line[lead] == '\t' ? lead + 1 : 0));
  }
  return lines;
}

std::string Record::payload_text() const {
  std::string text;
  for (const std::string_view line : payload) text.append(line).push_back('\n');
  return std::string(trim(text));
}

std::uint64_t for_each_record(text::Lines& lines, const std::function<void(Record&)>& visit) {
  std::uint64_t damaged = 0;
  for (std::size_t at = 0; at < lines.size(); ++at) {
    const std::optional<LogLine> line = read_record_line(lines[at]);
    if (!line) continue;
    const std::string_view object = trim(line->text);
    const std::size_t first = at;
    const auto is_payload = [](std::string_view next) {
      return next.empty() || (is_space(next.front()) && !read_record_line(next));
    };
    if (contains(object.substr(object.size() - std::min<std::size_t>(object.size(), 80)), "\"has_payload\"")) {
      while (at + 1 < lines.size() && is_payload(lines[at + 1])) ++at;
    }
    const bool lacks_payload = at == first && object.starts_with("{\"chromium_event\"");
    const json::Document fields(is_needed(object) ? object : R"({"":0})");
    if (!object.ends_with('}') || lacks_payload || fields.items.empty()) {
      ++damaged;
    } else {
      Record record{fields.items.front().key,
                    fields.items.front(),
                    {},
                    std::span(lines).subspan(first + 1, at - first),
                    *line->time,
                    line->pid};
      read_ids(fields, record);
      visit(record);
    }
    std::ranges::fill(std::span(lines).subspan(first, at + 1 - first), std::string_view{});
  }
  return damaged;
}

}  // namespace hotstep::compile
