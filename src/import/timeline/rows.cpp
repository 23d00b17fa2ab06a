#include "import/timeline/rows.h"

#include "base/text.h"
#include "import/json/scalars.h"

namespace hotstep::kineto {
namespace {

std::string without_layout(std::string_view json) {
  std::string compact;
  bool in_string = false;
  for (const char c : json) {
    if (c == '"' && !compact.ends_with('\\')) in_string = !in_string;
    if (in_string || !is_space(c)) compact += c;
  }
  return compact;
}

// Maps a batch's ids to the whole file's.
class Renumbering {
 public:
  template <class Intern>
  Renumbering(const StringPool& local, const Intern& intern) {
    ids_.reserve(local.size());
    for (const StringId id : local.ids()) ids_.push_back(intern(local[id]));
  }

  template <class Id>
  void operator()(Id& id) const {
    if (known(id)) id = static_cast<Id>(ids_[row(id)]);
  }

 private:
  std::vector<StringId> ids_;
};

}  // namespace

void Batch::clear() {
  for (StringPool* pool : {&strings, &lanes, &lists}) pool->clear();
  for_each_span_list([](auto& list) { list.clear(); });
  overlays.clear();
  has_call_lines = false;
  syncs.clear();
  memory.clear();
  windows.clear();
  queue_full.clear();
  events = out_of_memory_events = 0;
  faults = {};
}

void Rows::append(const Batch& batch) {
  const auto decoded_into = [](StringPool& pool) {
    return [&pool](std::string_view raw) {
      return contains(raw, "\\") ? pool.intern(json::unescape(raw)) : pool.intern(raw);
    };
  };
  const Renumbering string(batch.strings, decoded_into(strings));
  const Renumbering lane(batch.lanes, decoded_into(lanes));
  const Renumbering list(batch.lists, [&](std::string_view raw) { return strings.intern(without_layout(raw)); });
  const auto add_span = [&](auto& to, const auto& span) -> auto& {
    auto& added = to.emplace_back(span);
    string(added.name);
    lane(added.lane);
    return added;
  };

  for (const SpanRow& span : batch.frames) add_span(frames, span);
  for (const SpanRow& span : batch.annotations) add_span(annotations, span);
  for (const SpanRow& span : batch.other_spans) add_span(other_spans, span);
  for (const OverlayRow& span : batch.overlays) add_span(overlays, span);
  for (const CallRow& span : batch.calls) add_span(calls, span);
  for (const DeviceRow& span : batch.device_ops) string(add_span(device_ops, span).group);
  for (const OperatorRow& span : batch.operators) {
    OperatorDetail& inputs = add_span(operators, span).inputs;
    list(inputs.dims);
    list(inputs.types);
    list(inputs.values);
    string(inputs.site);
  }
  for (const SyncRow& sync : batch.syncs) lane(syncs.emplace_back(sync).lane);
  for (const MemoryRow& change : batch.memory) lane(memory.emplace_back(change).event.thread);
  windows.insert(windows.end(), batch.windows.begin(), batch.windows.end());
  queue_full.insert(queue_full.end(), batch.queue_full.begin(), batch.queue_full.end());
  has_call_lines |= batch.has_call_lines;
  events += batch.events;
  out_of_memory_events += batch.out_of_memory_events;
  faults.append(batch.faults);
}

std::uint64_t Rows::estimated_bytes() const {
  const auto bytes = [](const auto&... lists) { return ((lists.size() * sizeof(lists.front())) + ...); };
  constexpr std::size_t kBytesPerLane = 256;
  return 2 * bytes(frames, annotations, operators, calls, device_ops, other_spans, overlays, syncs, memory, windows,
                   queue_full) +
         strings.bytes() + strings.size() * sizeof(NameInfo) + lanes.bytes() + lanes.size() * kBytesPerLane;
}

std::string_view Rows::process_of(LaneId lane) const {
  const std::string_view text = lanes[static_cast<StringId>(lane)];
  return text.substr(0, text.find(kLaneSeparator));
}

std::string_view Rows::thread_of(LaneId lane) const {
  const std::string_view text = lanes[static_cast<StringId>(lane)];
  return text.substr(text.find(kLaneSeparator) + 1);
}

}  // namespace hotstep::kineto
