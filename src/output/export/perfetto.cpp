// The Trace Event format, as torch writes it, so that hotstep and other readers of torch's traces can read it too.
#include <fmt/format.h>

#include "base/text.h"
#include "output/export/export.h"
#include "output/json/writer.h"
#include "report/trace_report.h"

namespace hotstep {
namespace {

// Devices take the numbers from 0, as in torch's own traces.
constexpr std::size_t kHostProcess = 100'000;
constexpr std::size_t kOwnProcess = 100'001;
constexpr std::size_t kLanesOfAStream = 100;
constexpr Nanos kOrigin = kSecond;  // A time of 0 looks like a failed clock.

class PerfettoWriter {
 public:
  PerfettoWriter(const TraceReport& report, const ExportOptions& options)
      : report_(report), analysis_(report.analysis), trace_(analysis_.trace), options_(options) {}

  std::string write() {
    json_.object({}, [&] {
      json_.field("schemaVersion", 1);
      json_.objects("deviceProperties", trace_.devices.ids(), [&](DeviceId id) {
        json_.field("id", row(id));
        json_.field("name", trace_.devices[id].name);
      });
      json_.array("traceEvents", [&] {
        own_tracks();
        name("process_name", kHostProcess, 0, "host");
        for (const ThreadId thread : views::host_threads(trace_)) host_thread(thread);
        for (const StreamId id : trace_.streams.ids()) stream(id);
        memory();
      });
    });
    return json_.finish();
  }

 private:
  template <class WriteFields>
  void event(std::string_view phase, std::string_view category, std::string_view title, std::size_t pid,
             std::size_t tid, Nanos time, const WriteFields& write_fields) {
    json_.object({}, [&] {
      json_.field("ph", phase);
      if (!category.empty()) json_.field("cat", category);
      json_.field("name", title);
      json_.field("pid", pid);
      json_.field("tid", tid);
      json_.field("ts", Micros{time + kOrigin});
      write_fields();
    });
  }

  template <class WriteArguments>
  void slice(std::string_view category, std::string_view title, std::size_t pid, std::size_t tid, Interval time,
             const WriteArguments& write_arguments) {
    event("X", category, title, pid, tid, time.start, [&] {
      json_.field("dur", Micros{time.length()});
      json_.object("args", write_arguments);
    });
  }

  void name(std::string_view what, std::size_t pid, std::size_t tid, std::string_view text) {
    event("M", "", what, pid, tid, 0, [&] { json_.object("args", [&] { json_.field("name", text); }); });
  }

  void flow(std::string_view phase, DeviceOpId op, std::size_t pid, std::size_t tid, Nanos time) {
    event(phase, "ac2g", "ac2g", pid, tid, time, [&] {
      json_.field("id", row(op) + 1);
      if (phase == "f") json_.field("bp", std::string_view("e"));
    });
  }

  [[nodiscard]] std::size_t tid_of(ThreadId thread) const {
    return thread == analysis_.locator.main_thread() ? kHostProcess : kOwnProcess + 1 + row(thread);
  }

  void own_tracks() {
    name("process_name", kOwnProcess, 0, "hotstep");
    std::size_t track = 0;
    const auto mark = [&](std::string_view title, Interval time, const Finding* finding = nullptr) {
      if (!is_within(time, options_.window)) return;
      slice("hotstep", title, kOwnProcess, track, clip(time, options_.window), [&] {
        if (finding == nullptr) return;
        json_.field("evidence", finding->evidence);
        json_.field("fix", finding->fix);
        if (finding->prediction) json_.field("saving_us", Micros{finding->prediction->saving});
      });
    };
    name("thread_name", kOwnProcess, ++track, "steps");
    for (std::size_t at = 0; at < analysis_.loop.steps.size(); ++at)
      mark(fmt::format("step {}", at), analysis_.loop.steps[at]);
    if (const std::optional<replay::CriticalPath> path = report_.recorded_path()) {
      name("thread_name", kOwnProcess, ++track, "critical path");
      for (const replay::PathStretch& stretch : path->stretches) mark(name_of(stretch.kind), stretch);
    }
    std::size_t number = 0;
    for (const Finding& finding :
         std::span(report_.findings).first(std::min<std::size_t>(report_.findings.size(), 20))) {
      name("thread_name", kOwnProcess, ++track, fmt::format("finding {}: {}", ++number, finding.rule->id));
      mark(finding.title, example_of(*report_.baseline, finding), &finding);
    }
  }

  void host_thread(ThreadId thread) {
    const std::size_t tid = tid_of(thread);
    name("thread_name", kHostProcess, tid, "thread " + trace_.threads[thread].id);
    // A viewer needs a parent before a child that starts with it, and an end is known only once a span closes.
    std::vector<views::Nested> spans;
    std::vector<std::size_t> open;
    views::visit_nested(
        trace_, thread, options_.frames,
        [&](const views::Nested& span) {
          open.push_back(is_within(span, options_.window) ? spans.size() : kNotFound);
          if (open.back() != kNotFound) spans.push_back(span);
        },
        [&](const views::Nested& span) {
          if (open.back() != kNotFound) spans[open.back()] = span;
          open.pop_back();
        });
    for (const views::Nested& span : spans) {
      const char* const category = std::array{"user_annotation", "python_function", "cpu_op", "cuda_runtime"}.at(
          static_cast<std::size_t>(span.kind));
      slice(category, trace_.text(span.name), kHostProcess, tid, clip(span, options_.window),
            [&] { arguments_of(span); });
    }
  }

  void arguments_of(const views::Nested& span) {
    if (span.kind == views::SpanKind::kCall) json_.field("correlation", span.row + 1);
    if (span.kind != views::SpanKind::kOperator) return;
    const OperatorInputs& inputs = trace_.inputs[trace_.inputs_of(id_at<SpanId>(span.row))];
    for (const auto& [key, list] :
         {std::pair("Input Dims", inputs.dims), {"Input type", inputs.types}, {"Concrete Inputs", inputs.values}}) {
      if (known(list) && printable(trace_.text(list)) == trace_.text(list)) json_.raw(key, trace_.text(list));
    }
  }

  // A viewer drops slices that overlap on one track, so those go on a lane beside it.
  void stream(StreamId id) {
    const Stream& stream = trace_.streams[id];
    const std::size_t pid = row(stream.device);
    name("process_name", pid, 0,
         fmt::format("device {} {}", trace_.devices[stream.device].id, trace_.devices[stream.device].name));
    std::vector<Nanos> lane_ends;
    for (const DeviceOpId one : stream.ops) {
      const DeviceOp& op = trace_.device_ops[one];
      if (!is_within(trace_, op, options_.window)) continue;
      const auto lane = std::min<std::size_t>(
          kLanesOfAStream - 1,
          static_cast<std::size_t>(std::ranges::find_if(lane_ends, [&](Nanos end) { return end <= op.start; }) -
                                   lane_ends.begin()));
      const std::size_t tid = (row(id) + 1) * kLanesOfAStream + lane;
      if (lane == lane_ends.size())
        name("thread_name", pid, tid, fmt::format("stream {}{}", stream.id, lane > 0 ? " (overlapping)" : ""));
      lane_ends.resize(std::max(lane_ends.size(), lane + 1));
      lane_ends[lane] = op.end;
      const bool is_launched_here = known(op.launch) && options_.window.holds(trace_.calls[op.launch].start);
      slice(std::array{"kernel", "kernel", "gpu_memcpy", "gpu_memset"}.at(static_cast<std::size_t>(op.kind)),
            trace_.text(op.name), pid, tid, op.interval(), [&] {
              if (known(op.launch)) json_.field("correlation", row(op.launch) + 1);
              if (op.bytes >= 0) json_.field("bytes", op.bytes);
            });
      if (!is_launched_here) continue;
      flow("s", one, kHostProcess, tid_of(trace_.calls[op.launch].thread), trace_.calls[op.launch].start);
      flow("f", one, pid, tid, op.start);
    }
  }

  void memory() {
    for (const MemoryEvent& change : trace_.memory) {
      if (change.allocated < 0 || !options_.window.holds(change.time)) continue;
      event("C", "", "memory " + trace_.pools[change.pool].name, kOwnProcess, 0, change.time,
            [&] { json_.object("args", [&] { json_.field("bytes", change.allocated); }); });
    }
  }

  const TraceReport& report_;
  const Analysis& analysis_;
  const Trace& trace_;
  const ExportOptions& options_;
  JsonWriter json_{JsonWriter::Form::kCompact};
};

}  // namespace

std::string export_perfetto(const TraceReport& report, const ExportOptions& options) {
  return PerfettoWriter(report, options).write();
}

}  // namespace hotstep
