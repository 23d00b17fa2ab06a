#include "import/manifest/sections.h"

#include "base/error.h"
#include "import/text/lines.h"

namespace hotstep {
namespace {

Seconds seconds_of(const json::Value& token) {
  const Seconds time = token.number();
  return time >= 0 && time < kLongestCompileSeconds ? time : std::nullopt;
}

std::vector<TimedCode> read_timed(const json::Value& list) {
  std::vector<TimedCode> rows;
  for (const json::Value& item : list.items) {
    TimedCode& row = rows.emplace_back(TimedCode{item["name"].text(),
                                                 {},
                                                 text::count_in(item["calls"].raw),
                                                 seconds_of(item["total_s"]),
                                                 seconds_of(item["self_s"])});
    if (!row.name.empty()) continue;
    row.site = {item["file"].text(), static_cast<std::uint32_t>(text::count_in(item["line"].raw).value_or(0)),
                item["function"].text(), false};
    row.name = describe(*row.site);
  }
  return rows;
}

}  // namespace

std::optional<CompileProfile> read_compile_profile(const json::Value& object, const std::string& folder) {
  if (!object.is_object()) return std::nullopt;
  CompileProfile profile{object["variant"].text(), object["cache"].text(), object["complete"].raw != "false"};
  for (const json::Value& item : object["files"].items) {
    if (contains(item.text(), "/")) throw Error("its manifest names a file outside the folder");
    profile.files.push_back(folder + item.text());
  }
  for (const json::Value& item : object["sizes"].items)
    profile.sizes.push_back(
        {item["size"].text(), seconds_of(item["first_call_s"]), text::count_in(item["compiles"].raw).value_or(0)});
  profile.log.bytecodes = read_timed(object["handlers"]);
  profile.log.user_functions = read_timed(object["user_functions"]);
  profile.log.unavailable = object["unavailable"].texts();
  return profile;
}

}  // namespace hotstep
