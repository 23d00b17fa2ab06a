// A trace in other tools' formats. Only what the model holds is written, so no top-level metadata can leak.
#pragma once

#include "analysis/host/nesting.h"
#include "report/trace_report.h"

namespace hotstep {

enum class Weight : std::uint8_t { kHost, kDevice, kIdle };

struct ExportOptions {
  Interval window{-kForever, kForever};  // Spans are cut to it.
  views::Frames frames = views::Frames::kAll;
  Weight weight = Weight::kHost;
};

[[nodiscard]] std::string export_perfetto(const TraceReport& report, const ExportOptions& options);
[[nodiscard]] std::string export_speedscope(const Analysis& analysis, std::string_view title,
                                            const ExportOptions& options);
[[nodiscard]] std::string export_folded(const Analysis& analysis, const ExportOptions& options);

// Whether a span that was cut to the window has anything left.
[[nodiscard]] inline bool is_within(Interval span, Interval window) {
  return window.holds(span.start) || (span.start < window.start && span.end > window.start);
}

// Work belongs to the window in which it was launched, though it may run later.
[[nodiscard]] inline bool is_within(const Trace& trace, const DeviceOp& op, Interval window) {
  return is_within(op.interval(), window) || (known(op.launch) && window.holds(trace.calls[op.launch].start));
}

}  // namespace hotstep
