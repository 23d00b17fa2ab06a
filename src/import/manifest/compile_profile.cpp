#include "import/manifest/compile_profile.h"

#include "base/error.h"
#include "import/json/walk.h"
#include "import/text/lines.h"

namespace hotstep {
namespace {

using json::member;
using json::text_of;

Seconds seconds_of(std::string_view token) {
  const Seconds time = json::to_number(token);
  return time >= 0 && time < 3e7 ? time : std::nullopt;
}

std::vector<TimedCode> read_timed(std::string_view list) {
  std::vector<TimedCode> rows;
  for (const std::string_view item : json::items(list)) {
    TimedCode& row = rows.emplace_back(TimedCode{text_of(member(item, "name")),
                                                 {},
                                                 text::count_in(member(item, "calls")),
                                                 seconds_of(member(item, "total_s")),
                                                 seconds_of(member(item, "self_s"))});
    if (!row.name.empty()) continue;
    row.site = {text_of(member(item, "file")),
                static_cast<std::uint32_t>(text::count_in(member(item, "line")).value_or(0)),
                text_of(member(item, "function")), false};
    row.name = describe(*row.site);
  }
  return rows;
}

}  // namespace

std::optional<CompileProfile> read_compile_profile(std::string_view object, const std::string& folder) {
  if (!object.starts_with('{')) return std::nullopt;
  CompileProfile profile{text_of(member(object, "variant")), text_of(member(object, "cache")),
                         member(object, "complete") != "false"};
  for (const std::string_view item : json::items(member(object, "files"))) {
    if (contains(text_of(item), "/")) throw Error("its manifest names a file outside the folder");
    profile.files.push_back(folder + text_of(item));
  }
  for (const std::string_view item : json::items(member(object, "sizes")))
    profile.sizes.push_back({text_of(member(item, "size")), seconds_of(member(item, "first_call_s")),
                             text::count_in(member(item, "compiles")).value_or(0)});
  profile.log.bytecodes = read_timed(member(object, "handlers"));
  profile.log.user_functions = read_timed(member(object, "user_functions"));
  for (const std::string_view item : json::items(member(object, "unavailable")))
    profile.log.unavailable.push_back(text_of(item));
  return profile;
}

}  // namespace hotstep
