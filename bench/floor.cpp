// The parse-only pass that `make bench` compares a report with: one thread takes each event's name, times and ids out
// of the JSON, keeps them, and stops.
#include <fmt/format.h>
#include <simdjson.h>

#include <deque>

#include "base/string_pool.h"
#include "import/json/scalars.h"
#include "import/kineto/boundaries.h"
#include "import/kineto/chunks.h"
#include "io/file.h"
#include "io/unwrap.h"

namespace hotstep {
namespace {

struct Extracted {
  Nanos start = 0;
  Nanos duration = 0;
  std::int64_t id = 0;
  StringId name{};
};

Extracted extract(simdjson::ondemand::object event, StringPool& names) {
  Extracted found;
  for (simdjson::ondemand::field field : event) {
    const simdjson::ondemand::raw_json_string key = field.key();
    const auto token = [&] {
      const std::string_view raw = field.value().raw_json_token();
      return raw.substr(0, raw.find_last_not_of(" \r\n") + 1);
    };
    if (key == "ts") found.start = json::to_nanos(token()).value_or(0);
    if (key == "dur") found.duration = json::to_nanos(token()).value_or(0);
    if (key == "name") found.name = names.intern(token());
    if (key != "args") continue;
    for (simdjson::ondemand::field argument : field.value().get_object()) {
      if (argument.key() != "correlation" && argument.key() != "External id") continue;
      if (argument.value().get(found.id) != simdjson::SUCCESS) found.id = 0;
    }
  }
  return found;
}

std::size_t count_events(const std::string& path) {
  constexpr std::size_t kRunBytes = std::size_t{1} << 20;
  const std::unique_ptr<Source> source = unwrap(open_file(path));
  std::string head(kRunBytes, '\0');
  head.resize(source->read(head));
  const std::size_t first = kineto::find_event_list(head).value().first;
  kineto::ChunkCutter cutter(*source, head.substr(first), first, kRunBytes);

  simdjson::ondemand::parser parser;
  StringPool names;
  std::deque<Extracted> events;
  for (kineto::Chunk chunk; cutter.next(chunk) && chunk.ends_with_comma;) {
    chunk.buffer.front() = '[';
    chunk.buffer[chunk.size] = ']';
    simdjson::ondemand::document document = parser.iterate(chunk.buffer.data(), chunk.size + 1, chunk.buffer.size());
    for (simdjson::ondemand::object event : document) events.push_back(extract(event, names));
  }
  return events.size();
}

}  // namespace
}  // namespace hotstep

int main(int argc, char** argv) {
  try {
    if (argc != 2) throw std::invalid_argument("usage: floor TRACE");
    fmt::print("{} events\n", hotstep::count_events(argv[1]));
    return 0;
  } catch (const std::exception& error) {
    fmt::print(stderr, "floor: {}\n", error.what());
    return 2;
  }
}
