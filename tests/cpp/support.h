// Small traces, written as text so that tests can damage them.
#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <gmock/gmock.h>

#include <string>
#include <vector>

#include "base/error.h"
#include "import/formats.h"

namespace hotstep::test {

using Events = std::vector<std::string>;
inline constexpr Nanos kUs = kMicrosecond;

// Times are microseconds after an origin as large as real ones.
inline std::string span(std::string_view category, std::string_view name, int start, int duration,
                        std::string_view args = "", int pid = 9, int tid = 9) {
  return fmt::format(
      R"({{"ph": "X", "cat": "{}", "name": "{}", "pid": {}, "tid": {}, "ts": {}.000, "dur": {}.000, "args": {{{}}}}})",
      category, name, pid, tid, 3'000'000'000'000 + start, duration, args);
}
inline std::string id(int correlation) { return fmt::format(R"("correlation": {})", correlation); }
inline std::string frame(std::string_view name, int start, int duration, std::string_view args = "") {
  return span("python_function", name, start, duration, args);
}
inline std::string op(std::string_view name, int start, int duration) { return span("cpu_op", name, start, duration); }
inline std::string call(std::string_view name, int start, int duration, int correlation) {
  return span("cuda_runtime", name, start, duration, id(correlation));
}
inline std::string launch(int start, int correlation) { return call("cudaLaunchKernel", start, 5, correlation); }
inline std::string kernel(std::string_view name, int start, int duration, int correlation, int stream = 7) {
  return span("kernel", name, start, duration, id(correlation), 0, stream);
}

inline std::string document(const Events& events) {
  return fmt::format("{{\"schemaVersion\": 1, \"traceEvents\": [\n{}\n], \"traceName\": \"t\"}}",
                     fmt::join(events, ",\n"));
}

// 1000 us of wall time, in which three kernels take 350 us.
inline Events three_kernels() {
  return {frame("app/net.py(7): forward", 0, 1000),
          op("aten::mm", 100, 40),
          launch(110, 1),
          kernel("first", 120, 200, 1),
          op("aten::add", 400, 40),
          launch(410, 2),
          kernel("second", 420, 100, 2),
          op("aten::mul", 700, 40),
          launch(710, 3),
          kernel("third", 720, 50, 3)};
}

inline std::string replaced(std::string text, std::string_view from, std::string_view to) {
  const std::size_t at = text.find(from);
  EXPECT_NE(at, std::string::npos) << from;
  return text.replace(at, from.size(), to);
}

inline Trace read(std::string_view bytes, const ReadOptions& options = {}) {
  return read_trace(std::make_unique<MemorySource>(bytes), options);
}
inline Trace read(const Events& events) { return read(document(events)); }

inline std::string refusal(std::string_view bytes, const ReadOptions& options = {}) {
  try {
    read(bytes, options);
  } catch (const Error& error) {
    return error.what();
  }
  return "accepted";
}

inline std::vector<std::string> codes(const Trace& trace) {
  std::vector<std::string> found;
  found.reserve(trace.warnings.size());
  for (const Warning& warning : trace.warnings) found.push_back(warning.code);
  return found;
}

inline Nanos device_time(const Trace& trace) {
  Nanos total = 0;
  for (const DeviceOp& one : trace.device_ops) total += one.duration();
  return total;
}

}  // namespace hotstep::test
