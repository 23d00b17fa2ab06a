#include "import/kineto/batch.h"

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

void Batch::append_to(Rows& rows) const {
  const auto decoded_into = [](StringPool& pool) {
    return [&pool](std::string_view raw) {
      return contains(raw, "\\") ? pool.intern(json::unescape(raw)) : pool.intern(raw);
    };
  };
  const Renumbering string(strings, decoded_into(rows.strings));
  const Renumbering lane(lanes, decoded_into(rows.lanes));
  const Renumbering list(lists, [&](std::string_view raw) { return rows.strings.intern(without_layout(raw)); });
  const auto add_span = [&](auto& to, const auto& span) -> auto& {
    auto& added = to.emplace_back(span);
    string(added.name);
    lane(added.lane);
    return added;
  };

  for (const SpanRow& span : frames) add_span(rows.frames, span);
  for (const SpanRow& span : annotations) add_span(rows.annotations, span);
  for (const SpanRow& span : other_spans) add_span(rows.other_spans, span);
  for (const OverlayRow& span : overlays) add_span(rows.overlays, span);
  for (const CallRow& span : calls) add_span(rows.calls, span);
  for (const DeviceRow& span : device_ops) string(add_span(rows.device_ops, span).group);
  for (const OperatorRow& span : operators) {
    OperatorRow& added = add_span(rows.operators, span);
    for (StringId* id : {&added.inputs.dims, &added.inputs.types, &added.inputs.values}) list(*id);
    string(added.stack);
  }
  for (const SyncRow& sync : syncs) lane(rows.syncs.emplace_back(sync).lane);
  for (const MemoryRow& change : memory) lane(rows.memory.emplace_back(change).event.thread);
  rows.windows.insert(rows.windows.end(), windows.begin(), windows.end());
  rows.queue_full.insert(rows.queue_full.end(), queue_full.begin(), queue_full.end());
  rows.has_call_lines |= has_call_lines;
  rows.events += events;
  rows.out_of_memory_events += out_of_memory_events;
  rows.faults.append(faults);
}

}  // namespace hotstep::kineto
