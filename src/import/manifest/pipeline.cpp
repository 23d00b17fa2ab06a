#include "import/manifest/pipeline.h"

#include "base/error.h"
#include "import/json/walk.h"

namespace hotstep {
namespace {

using json::member;
using json::text_of;

std::optional<Nanos> duration_of(std::string_view token) {
  const std::optional<double> seconds = json::to_number(token);
  return seconds && *seconds > 0 ? from_seconds(*seconds) : std::nullopt;
}

std::vector<Nanos> durations_of(std::string_view list) {
  std::vector<Nanos> times;
  json::for_each_item(list, [&](std::string_view, std::string_view item) {
    const std::optional<Nanos> time = duration_of(item);
    if (!time) throw Error("its manifest is damaged: a call's time is not a positive number of seconds");
    times.push_back(*time);
  });
  return times;
}

Component read_component(std::string_view object) {
  const std::string_view graph = member(object, "graph");
  return {text_of(member(object, "name")), member(object, "asked") == "true", member(object, "compiled") == "true",
          is_any(graph, {"true", "false"}) ? std::optional(graph == "true") : std::nullopt,
          text_of(member(object, "note"))};
}

}  // namespace

std::optional<PipelineRun> read_pipeline_run(std::string_view object) {
  if (!object.starts_with('{')) return std::nullopt;
  const std::string_view set_up = member(object, "set_up");
  const std::string_view device = member(object, "device");
  const std::string_view memory = member(object, "peak_memory");
  PipelineRun run{
      .name = text_of(member(object, "name")),
      .mode = text_of(member(object, "mode")),
      .pipeline_class = text_of(member(object, "class")),
      .model = text_of(member(object, "model")),
      .dtype = text_of(member(set_up, "dtype")),
      .device = text_of(member(device, "type")),
      .first_call = duration_of(member(object, "first_call_s")),
      .calls = durations_of(member(object, "calls_s")),
      .eager_calls = durations_of(member(object, "eager_calls_s")),
      .peak_bytes = json::to_integer(member(memory, "bytes")),
      .peak_is_of_process = text_of(member(memory, "of")) == "process",
  };
  constexpr std::int64_t kMostSteps = 10'000;
  const std::optional<std::int64_t> usual = json::to_integer(member(object, "usual_steps"));
  if (usual > json::to_integer(member(set_up, "num_steps")) && usual <= kMostSteps) run.usual_steps = *usual;
  run.workload = run.name + run.model + run.dtype;
  for (const std::string_view part : {member(object, "call"), member(set_up, "layers"), device}) run.workload += part;
  json::for_each_item(member(object, "components"),
                      [&](std::string_view, std::string_view item) { run.components.push_back(read_component(item)); });
  return run;
}

std::optional<Benchmark> read_benchmark(std::string_view object) {
  if (!object.starts_with('{')) return std::nullopt;
  const std::string_view flags = member(object, "flags");
  const std::string_view output = member(member(object, "against"), "output");
  return Benchmark{read_pipeline_run(member(object, "against")),
                   flags.starts_with('"') ? std::optional(text_of(flags)) : std::nullopt,
                   member(object, "interleaved") == "true",
                   {json::to_number(member(output, "largest_difference")),
                    json::to_number(member(output, "largest_value")), text_of(member(output, "unknown_because"))}};
}

}  // namespace hotstep
