// Cuts a TORCH_TRACE log into its records.
#pragma once

#include <functional>
#include <span>

#include "import/json/document.h"
#include "import/text/lines.h"

namespace hotstep::compile {

struct Record {
  std::string_view kind;
  const json::Value& body;  // The kind's value.
  std::string id;
  std::span<const std::string_view> payload;
  double time = 0;
  std::optional<std::uint64_t> pid;
  std::optional<std::uint64_t> rank;

  [[nodiscard]] text::Lines payload_lines() const;
  [[nodiscard]] std::string payload_text() const;
};

// Blanks the lines that it has read. A record of a kind that is not needed has only its time and pid. Returns the
// number of damaged records.
std::uint64_t for_each_record(text::Lines& lines, const std::function<void(Record&)>& visit);

}  // namespace hotstep::compile
