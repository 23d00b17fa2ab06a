// The `runs` and `comparisons` sections of a report.

#include "output/json/json.h"

namespace hotstep {
namespace {

void write_calls(JsonWriter& json, std::string_view key, const std::vector<Nanos>& calls) {
  if (calls.empty()) return json.field(key, std::nullopt);
  const Timing timing = summarise(calls);
  json.object(key, [&] {
    json.values("each_us", calls, [&](Nanos time) { json.field({}, Micros{time}); });
    json.field("mean_us", Micros{timing.mean});
    json.field("median_us", Micros{timing.median});
    json.time("deviation_us", timing.deviation);
  });
}

void write_change(JsonWriter& json, const std::optional<Change>& change) {
  if (!change) return json.field("change", std::nullopt);
  const auto interval = change->interval_pct.value_or(std::pair(0.0, 0.0));
  json.object("change", [&] {
    json.field("change_pct", change->pct);
    json.field_if(change->interval_pct.has_value(), "low_pct", interval.first);
    json.field_if(change->interval_pct.has_value(), "high_pct", interval.second);
    json.field("beyond_noise", change->is_clear());
    json.field("pays_after_calls", change->pays_after);
  });
}

void write_set_up(JsonWriter& json, const PipelineRun& run) {
  json.field("name", run.name);
  json.field("mode", run.mode);
  json.field("class", run.pipeline_class);
  json.field_if(!run.model.empty(), "model", run.model);
  json.field("dtype", run.dtype);
  json.field("device", run.device);
  json.time("first_call_us", run.first_call);
  write_calls(json, "calls", run.calls);
  json.field("peak_memory_bytes", run.peak_bytes);
  json.field("peak_memory_of", run.peak_is_of_process ? "process" : "device");
  json.objects("components", run.components, [&](const Component& component) {
    json.field("name", component.name);
    json.field("asked", component.asked);
    json.field("compiled", component.compiled);
    json.field("graph", component.graph);
    json.field_if(!component.note.empty(), "note", component.note);
  });
}

void write_benchmark(JsonWriter& json, const PipelineRun& first, const Benchmark& benchmark) {
  json.optional_object("against", benchmark.against, [&](const PipelineRun& other) { write_set_up(json, other); });
  json.field("flags", benchmark.flags);
  json.field("interleaved", benchmark.interleaved);
  write_calls(json, "eager_calls", first.eager_calls);
  write_change(json, benchmark.against ? compare_set_ups(first, *benchmark.against, benchmark.interleaved)
                                       : compare_with_eager(first));
  json.field("largest_output_difference", Precise{benchmark.output.largest});
  json.field("largest_output_value", Precise{benchmark.output.largest_value});
}

void write_run(JsonWriter& json, const RunResult& run) {
  const Recording& recording = run.recording;
  json.field("name", recording.name);
  json.optional_object("pipeline", recording.pipeline,
                       [&](const PipelineRun& pipeline) { write_set_up(json, pipeline); });
  json.optional_object("benchmark", recording.benchmark,
                       [&](const Benchmark& benchmark) { write_benchmark(json, *recording.pipeline, benchmark); });
  write_findings(json, run.findings());
  if (run.audit) write_audit(json, *run.audit);
  if (!run.on_trace) return;
  const Trace& trace = *run.trace;
  json.field("overhead_pct", run.overhead_pct(trace.wall));
  json.field("stacks_overhead_pct", trace.joined ? run.overhead_pct(trace.joined->naming_wall) : std::nullopt);
  json.object("trace", [&] { write_trace_fields(json, *run.on_trace); });
}

}  // namespace

void write_pipeline_runs(JsonWriter& json, const Report& report) {
  if (std::ranges::none_of(report.runs, [](const RunResult& run) { return run.recording.pipeline.has_value(); }))
    return;
  json.objects("runs", report.runs, [&](const RunResult& run) { write_run(json, run); });
  json.objects("comparisons", report.mode_pairs(), [&](const ModePair& pair) {
    json.field("eager", pair.eager->recording.name);
    json.field("compiled", pair.compiled->recording.name);
    write_change(json, pair.change);
  });
}

}  // namespace hotstep
