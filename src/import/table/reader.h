// Reads the tables that key_averages().table() prints, out of any text.
#pragma once

#include "import/text/writers.h"
#include "model/operator_table.h"
#include "model/warning.h"

namespace hotstep::table {

[[nodiscard]] std::vector<OperatorTable> read_tables(const text::Writer& writer, std::vector<Warning>& warnings);

}  // namespace hotstep::table
