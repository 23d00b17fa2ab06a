#include <hotstep/hotstep.h>

#include "driver/inputs.h"
#include "output/dossier.h"
#include "output/html.h"

namespace hotstep {
namespace {

template <class Render>
std::string report(const std::vector<std::string>& paths, const Render& render) {
  Dossier dossier;
  Inputs({paths}).fill(dossier);
  return render(dossier);
}

}  // namespace

std::string report_text(const std::vector<std::string>& paths) {
  return report(paths, [](const Dossier& dossier) { return dossier_text(dossier, {}); });
}

std::string report_json(const std::vector<std::string>& paths) { return report(paths, dossier_json); }

std::string report_html(const std::vector<std::string>& paths) { return report(paths, dossier_html); }

}  // namespace hotstep
