// The titles of the releases whose findings had no key. Rewording a rule changes nothing here.
#include "import/text/lines.h"
#include "report/summary.h"

namespace hotstep {
namespace {

// A title that starts with `lead` and then holds `tail` has this cause, with the text between the two in place of {}.
struct OldTitle {
  std::string_view lead;
  std::string_view tail;
  std::string_view cause;
};

constexpr std::string_view kEnd = "\n";  // Stands in for " in PLACE", which a title may lack.
constexpr std::array<OldTitle, 19> kOldTitles{{
    {"Sync by ", kEnd, "{}"},
    {"The same upload in every step, by ", kEnd, "{}"},
    {"Host work by ", kEnd, "{}"},
    {"Host work between ", "", "between-launches"},
    {"The data loader's workers", "", "workers"},
    {"Data is loaded", "", "main-process"},
    {"Compilation goes on", "", "later-steps"},
    {"Compilation or autotuning", "", "first-steps"},
    {"Copies from pageable", "", "to-device"},
    {"Copies to pageable", "", "to-host"},
    {"Every step copies the same amount to the ", kEnd, "to-{}"},
    {"Offloading copies for ", " to the device", "to-device offloading {}"},
    {"Offloading copies for ", " to the host", "to-host offloading {}"},
    {"Memory on ", " grows", "{}"},
    {"aten::", " on ", "aten::{}"},
    {"The host waits for the device inside ", kEnd, "{}"},
    {"The host may be waiting for the device inside ", kEnd, "{}"},
    {"CUDA graphs were skipped: ", " (", "{}"},
    {"CUDA graphs were skipped: ", kEnd, "{}"},
}};

}  // namespace

std::string cause_in_old_title(const std::string& title, const std::string& place) {
  const std::string ended =
      title.substr(0, place.empty() ? kNotFound : title.rfind(" in " + place)) + std::string(kEnd);
  for (const auto& [lead, tail, cause] : kOldTitles) {
    if (!title.starts_with(lead) || !contains(ended.substr(lead.size()), tail)) continue;
    const std::string_view between = text::before(std::string_view(ended).substr(lead.size()), tail);
    return steady_cause(fmt::format(fmt::runtime(cause), between));
  }
  return "";
}

}  // namespace hotstep
