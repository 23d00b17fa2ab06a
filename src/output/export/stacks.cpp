// speedscope's evented profiles, and folded stacks.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "analysis/host/call_tree.h"
#include "base/text.h"
#include "output/export/export.h"
#include "output/json/writer.h"

namespace hotstep {

std::string export_speedscope(const Analysis& analysis, std::string_view title, const ExportOptions& options) {
  const Trace& trace = analysis.trace;
  JsonWriter json(JsonWriter::Form::kCompact);
  StringPool frames;
  Interval extent;
  const auto mark = [&](std::string_view type, StringId name, Nanos time) {
    extent = {std::min(extent.start, time), std::max(extent.end, time)};
    json.object({}, [&] {
      json.field("type", type);
      json.field("frame", row(frames.intern(trace.text(trace.group(name)))));
      json.field("at", Micros{time});
    });
  };
  const auto profile = [&](const std::string& name, const std::function<void()>& write_events) {
    json.object({}, [&] {
      extent = clip({0, trace.wall}, options.window);
      json.field("type", std::string_view("evented"));
      json.field("name", name);
      json.field("unit", std::string_view("microseconds"));
      json.array("events", write_events);
      json.field("startValue", Micros{extent.start});
      json.field("endValue", Micros{extent.end});
    });
  };
  const auto host_events = [&](ThreadId thread) {
    std::vector<bool> shown;
    views::visit_nested(
        trace, thread, options.frames,
        [&](const views::Nested& span) {
          shown.push_back(is_within(span, options.window));
          if (shown.back()) mark("O", span.name, clip(span, options.window).start);
        },
        [&](const views::Nested& span) {
          if (shown.back()) mark("C", span.name, clip(span, options.window).end);
          shown.pop_back();
        });
  };
  const auto device_events = [&](const Stream& stream) {
    Nanos free_from = -kForever;
    for (const DeviceOpId id : stream.ops) {
      const DeviceOp& op = trace.device_ops[id];
      if (!is_within(trace, op, options.window)) continue;
      const Interval time = clip(op.interval(), {free_from, kForever});
      mark("O", op.name, time.start);
      mark("C", op.name, free_from = time.end);
    }
  };
  json.object({}, [&] {
    json.field("$schema", std::string_view("https://www.speedscope.app/file-format-schema.json"));
    json.field("name", title);
    json.field("exporter", std::string_view("hotstep"));
    json.array("profiles", [&] {
      for (const ThreadId thread : views::host_threads(trace))
        profile("thread " + trace.threads[thread].id, [&] { host_events(thread); });
      for (const Stream& stream : trace.streams)
        profile(fmt::format("device {}, stream {}", trace.devices[stream.device].id, stream.id),
                [&] { device_events(stream); });
    });
    json.object("shared",
                [&] { json.objects("frames", frames.ids(), [&](StringId id) { json.field("name", frames[id]); }); });
  });
  return json.finish();
}

std::string export_folded(const Analysis& analysis, const ExportOptions& options) {
  const std::vector<views::CallNode> nodes = views::build_call_tree(analysis, options.frames);
  const auto weight = std::array{&views::CallNode::host, &views::CallNode::device, &views::CallNode::idle}.at(
      static_cast<std::size_t>(options.weight));
  std::vector<Nanos> own;
  std::vector<std::string> names;
  for (const views::CallNode& node : nodes) {
    own.push_back(node.*weight);
    if (own.size() > 1) own[node.parent] -= node.*weight;
    std::ranges::replace(names.emplace_back(printable(views::display_name(analysis.trace, node))), ';', ',');
  }
  std::string out;
  for (std::size_t at = 1; at < nodes.size(); ++at) {
    if (own[at] <= 0) continue;
    std::vector<std::string_view> stack;
    for (std::size_t node = at; node != 0; node = nodes[node].parent) stack.emplace_back(names[node]);
    out += fmt::format("{} {}\n", fmt::join(stack.rbegin(), stack.rend(), ";"), own[at]);
  }
  return out;
}

}  // namespace hotstep
