// The --json form of each result. docs/json.md lists the keys, which are a promise to users.
#pragma once

#include <string>

#include "output/json_writer.h"
#include "rules/report.h"
#include "rules/whatif.h"

namespace hotstep {

[[nodiscard]] std::string whatif_json(const WhatIf& whatif);
[[nodiscard]] std::string rules_json(std::span<const Rule* const> rules);

// The parts that several results share.
void write_preamble(JsonWriter& json, const std::vector<Warning>& warnings);
void write_place(JsonWriter& json, const Trace& trace, const Place& place);
void write_site(JsonWriter& json, const std::optional<SourceLine>& site);
void write_findings(JsonWriter& json, const Findings& findings);
void write_finding(JsonWriter& json, const Finding& finding);
void write_audit(JsonWriter& json, const AuditSummary& summary);
void write_trace_section(JsonWriter& json, const Report& report);
void write_trace(JsonWriter& json, const Report& report);
void write_fidelity(JsonWriter& json, const Trace& trace, const replay::Fidelity& fidelity);
void write_saving(JsonWriter& json, Nanos wall, const std::optional<replay::Prediction>& prediction,
                  const std::optional<Projection>& projection);
void write_profiler_cost(JsonWriter& json, const Baseline& baseline);
void write_projection(JsonWriter& json, const std::optional<Projection>& projection);
void write_critical_path(JsonWriter& json, const Trace& trace, const replay::CriticalPath& path);

}  // namespace hotstep
