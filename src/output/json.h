// The --json form of each result. docs/json.md lists the keys, which are a promise to users.
#pragma once

#include <string>

#include "output/json_writer.h"
#include "rules/report.h"

namespace hotstep {

[[nodiscard]] std::string report_json(const Report& report);

// The parts that several results share.
void write_preamble(JsonWriter& json, const std::vector<Warning>& warnings);
void write_place(JsonWriter& json, const Trace& trace, const Place& place);
void write_trace(JsonWriter& json, const Report& report);

}  // namespace hotstep
