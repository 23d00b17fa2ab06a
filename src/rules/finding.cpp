#include "import/names/names.h"
#include "import/text/lines.h"
#include "rules/rule.h"

namespace hotstep {

std::string steady_cause(std::string_view cause) {
  std::string steady;
  for (std::string_view word : text::words_of(cause)) {
    const std::size_t digit = word.find_first_of("0123456789");
    const bool is_class_or_operator = (word.front() >= 'A' && word.front() <= 'Z') || contains(word, "::");
    if (digit != kNotFound && !is_class_or_operator) word = word.substr(0, word.find_last_of("_:#.,/(-", digit) + 1);
    word = word.substr(0, word.find_last_not_of("_:#.,/()-") + 1);
    if (!word.empty() && word != "and") steady += (steady.empty() ? "" : "+") + steady_name(word);
  }
  std::ranges::replace_if(steady, [](char c) { return c == '@' || c == ' '; }, '+');
  return steady;
}

std::string Finding::key(KeyDetail detail) const {
  std::string fault = fmt::format("{}{}{}", rule->id, cause.empty() ? "" : "/", cause);
  if (detail == KeyDetail::kWithoutPlace || (!site && label.empty())) return fault;
  if (!site) return fault + "@" + steady_name(label);
  return fmt::format("{}@{}:{}", fault, detail == KeyDetail::kWhole ? file_name(site->file) : "", site->function);
}

std::optional<Nanos> Finding::worth() const {
  if (!prediction) return std::nullopt;
  return (projection ? projection->saving_of(*prediction) : std::nullopt).value_or(prediction->saving);
}

double Finding::worth_pct() const {
  if (prediction) return percent(*worth(), projection && prediction->split ? projection->wall : wall);
  return percent(observed, projection && once_a_call ? projection->wall : wall);
}

void sort_findings(Findings& findings) {
  constexpr double kNextToNothingPct = 0.1;
  const auto tier = [](const Finding& finding) {
    if (finding.severity <= Severity::kMedium) return 0;
    if (finding.prediction && finding.worth_pct() < kNextToNothingPct) return 3;
    return finding.severity == Severity::kLow ? 1 : 2;
  };
  std::ranges::stable_sort(findings, {}, [&](const Finding& finding) {
    return std::tuple(tier(finding), !finding.prediction, -finding.worth().value_or(0), finding.severity,
                      -finding.observed);
  });
}

std::string_view name_of(Severity severity) { return name_among(severity, {"high", "medium", "low", "info"}); }

}  // namespace hotstep
