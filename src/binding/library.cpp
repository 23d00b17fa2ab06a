#include <hotstep/hotstep.h>

#include "driver/inputs.h"
#include "output/html/page.h"
#include "output/json/json.h"
#include "output/text/text.h"

namespace hotstep {
namespace {

template <class Render>
std::string rendered(const std::vector<std::string>& paths, const Render& render) {
  Report report;
  Inputs({paths}).fill(report);
  return render(report);
}

}  // namespace

std::string report_text(const std::vector<std::string>& paths) {
  return rendered(paths, [](const Report& report) { return to_text(report, {}); });
}

std::string report_json(const std::vector<std::string>& paths) { return rendered(paths, to_json); }

std::string report_html(const std::vector<std::string>& paths) { return rendered(paths, to_html); }

}  // namespace hotstep
