// The text form of each result.
#pragma once

#include <string>

#include "output/page.h"
#include "rules/report.h"
#include "rules/whatif.h"

namespace hotstep {

[[nodiscard]] std::string whatif_text(const WhatIf& whatif, const TextOptions& options);
[[nodiscard]] std::string rules_text(std::span<const Rule* const> rules, const TextOptions& options);
[[nodiscard]] std::string warnings_text(const std::vector<Warning>& warnings, const TextOptions& options);

// The parts of a result.
void write_report(Page& page, const Report& report, std::string_view input);
void write_findings(Page& page, const Report& report);
// `report` is the one that priced them, if any did.
void write_finding_list(Page& page, const Findings& findings, const Report* report, std::size_t most_in_full = 3);
void write_audit(Page& page, const AuditSummary& summary, bool with_findings, bool is_alone);
void write_measurements(Page& page, const Analysis& analysis);
void write_critical_path(Page& page, const char* title, const Trace& trace, const replay::CriticalPath& path,
                         std::size_t rows);
void write_profiler_cost(Page& page, const Baseline& baseline);
[[nodiscard]] std::string findings_heading(const Findings& findings);
// Of the projected call, where there is one.
[[nodiscard]] std::string saving_text(Nanos wall, const replay::Prediction& prediction,
                                      const std::optional<Projection>& projection = {});
// Empty without a projection.
[[nodiscard]] std::string projection_text(const replay::Prediction& prediction,
                                          const std::optional<Projection>& projection);
[[nodiscard]] std::string fidelity_text(const replay::Fidelity& fidelity);

}  // namespace hotstep
