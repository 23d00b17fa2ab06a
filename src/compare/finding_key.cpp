#include "compare/finding_key.h"

#include "base/text.h"
#include "import/text/lines.h"

namespace hotstep {

std::string steady_name(std::string_view name) {
  for (const std::string_view lead :
       {"Torch-Compiled Region", "## Call CompiledFxGraph", "enumerate(DataLoader)", "ProfilerStep"}) {
    if (name.starts_with(lead)) return std::string(lead);
  }
  if (name.starts_with("triton_")) return "generated kernels";
  std::string text(text::before(name, " at 0x"));
  return text.starts_with("hip") ? text.replace(0, 3, "cuda") : text;
}

std::string key_of(const Finding& finding, bool with_place) {
  std::string key(finding.rule);
  for (const std::string_view word : text::words_of(text::before(text::before(finding.title, " in "), " of "))) {
    // A count makes its noun singular or plural.
    if (std::ranges::none_of(word, is_digit))
      key += " " + steady_name(word.substr(0, word.size() - (word.ends_with('s') ? 1 : 0)));
  }
  if (with_place && finding.site) key += std::string(file_name(finding.site->file)) + finding.site->function;
  return with_place ? key + steady_name(finding.label) : key;
}

}  // namespace hotstep
