#include "import/timeline/failed_tracing.h"

#include <fmt/format.h>

namespace hotstep::timeline {
namespace {

std::string quotation_of(std::string_view lines) {
  constexpr std::size_t kLongestQuote = 600;
  std::string line(trim(lines));
  std::ranges::replace_if(line, is_space, ' ');
  return line.empty() ? "" : fmt::format(" The profiler said: \"{}\".", shorten(printable(line), kLongestQuote));
}

}  // namespace

void note_failed_tracing(Trace& trace, std::string_view device, std::string_view profiler_said) {
  // A file that is cut short may have lost its device work since, and has a warning of its own.
  if (!is_any(device, {"cuda", "rocm", "xpu", "hpu", "mtia"}) || !trace.device_ops.empty() || trace.cut_short ||
      trace.device_tracing_failed)
    return;
  trace.device_tracing_failed = true;
  trace.warnings.push_back(
      {"device-tracing-failed",
       fmt::format(
           "device tracing failed: it was on for {}, but the trace holds no device work.{} Usually {} is missing "
           "or in use by another profiler, there is no permission to read the device's counters, or the script "
           "ran nothing on the device.",
           device, quotation_of(profiler_said), device == "cuda" ? "CUPTI" : "the device's tracing library")});
}

}  // namespace hotstep::timeline
