// The compile part of a report.
#pragma once

#include "compare/dossier.h"
#include "output/json_writer.h"
#include "output/page.h"

namespace hotstep {

void write_compile(JsonWriter& json, const CompileReport& report);
void write_compile(Page& page, const CompileReport& report);

// The runs of --compile-profile, side by side.
void write_compile_profiles(JsonWriter& json, const Dossier& dossier);
void write_compile_profiles(Page& page, const Dossier& dossier);

}  // namespace hotstep
