#include "output/export/linked_tables.h"

#include <fmt/format.h>

#include "base/error.h"

namespace hotstep::views {
namespace {

using Id = std::optional<std::int64_t>;

// Fills a row column by column. A first row is always made, so that an empty table has its columns too.
class Tabulator {
 public:
  explicit Tabulator(const Analysis& analysis) : analysis_(analysis), trace_(analysis.trace) {}

  DataTable build(std::string_view name) {
    if (name == "spans") {
      spans();
    } else if (name == "device_ops") {
      each(trace_.device_ops, [&](const DeviceOp& op) { device_op(op); });
    } else if (name == "syncs") {
      each(analysis_.syncs.list, [&](const Sync& one) { sync(one); }, Sync{kNone<CallId>, kNone<CallId>});
    } else if (name == "gaps") {
      const IntervalSet idle =
          analysis_.has_device() ? analysis_.device.busy.holes_in({0, trace_.wall}) : IntervalSet{};
      each(std::vector(idle.parts().begin(), idle.parts().end()), [&](Interval time) { gap(time); });
    } else if (name == "memory") {
      each(trace_.memory, [&](const MemoryEvent& change) { memory(change); });
    } else if (name == "steps") {
      each(analysis_.loop.steps, [&](const Iteration& step) { timed(step, step.start); });
    } else {
      throw Error(
          fmt::format("there is no table '{}'; there are spans, device_ops, syncs, gaps, memory and steps", name));
    }
    return std::move(table_);
  }

 private:
  template <class Rows, class Fill>
  void each(const Rows& rows, const Fill& fill, const typename Rows::value_type& blank = {}) {
    for (const auto& one : rows) {
      begin_row();
      fill(one);
    }
    if (!rows.empty()) return;
    begin_row();
    fill(blank);
    for (DataColumn& column : table_) column.size = 0;
  }

  void begin_row() {
    next_column_ = 0;
    column("id").add_integer(rows_++);
  }

  DataColumn& column(std::string_view name) {
    if (next_column_ == table_.size()) table_.emplace_back(name);
    return table_[next_column_++];
  }

  // Spans are numbered through labels, frames, operators and calls.
  [[nodiscard]] Id id_of(const SpanTable* table, std::size_t at) const {
    if (!known(id_at<SpanId>(at))) return std::nullopt;
    for (const SpanTable* earlier : trace_.span_tables()) {
      if (earlier == table) break;
      at += earlier->size();
    }
    return at;
  }

  [[nodiscard]] Id operator_at(ThreadId thread, Nanos time) const {
    return known(thread) ? id_of(&trace_.operators, row(trace_.operators.innermost_at(thread, time))) : std::nullopt;
  }

  // `asked` is when the host asked for it.
  void timed(Interval time, Nanos asked) {
    column("start_us").add_micros(time.start);
    column("duration_us").add_micros(time.length());
    step_and_phase(asked);
  }

  void step_and_phase(Nanos time) {
    column("step").add_integer(analysis_.loop.step_at(time));
    column("phase").add_text(time >= 0 && time < trace_.wall
                                 ? std::string_view(analysis_.phases.list[analysis_.phases.index_at(time)].name)
                                 : "");
  }

  void site(const Place& place) {
    const NameInfo name = known(place.frame) ? trace_.names[place.frame] : NameInfo{};
    column("file").add_text(name.file);
    column("line").add_integer(known(place.frame) ? Id(place.exact_line != 0 ? place.exact_line : name.line)
                                                  : std::nullopt);
    column("function").add_text(name.function);
  }

  void span(std::string_view kind, StringId name, ThreadId thread, Interval time, Id parent,
            StringId dims = kNone<StringId>) {
    begin_row();
    column("kind").add_text(kind);
    column("name").add_text(trace_.text(name));
    column("thread").add_text(known(thread) ? std::string_view(trace_.threads[thread].id) : "");
    timed(time, time.start);
    column("parent_id").add_integer(parent);
    column("input_dims").add_text(trace_.text(dims));
  }

  void spans() {
    std::size_t at = 0;
    for (const SpanTable* table : trace_.span_tables()) {
      const char* const kind = std::array{"label", "frame", "operator"}.at(at++);
      for (const ThreadId thread : trace_.threads.ids()) {
        for (const SpanId id : table->of_thread[thread]) {
          span(kind, table->name[id], thread, table->interval(id), id_of(table, row(table->parent[id])),
               table == &trace_.operators ? trace_.inputs[trace_.inputs_of(id)].dims : kNone<StringId>);
        }
      }
    }
    for (const Call& call : trace_.calls)
      span("call", call.name, call.thread, call.interval(), operator_at(call.thread, call.start));
    if (rows_ > 0) return;
    span("", kNone<StringId>, kNone<ThreadId>, {}, std::nullopt);
    for (DataColumn& one : table_) one.size = 0;
  }

  void device_op(const DeviceOp& op) {
    const Stream* const stream = known(op.stream) ? &trace_.streams[op.stream] : nullptr;
    const Call launch = known(op.launch) ? trace_.calls[op.launch] : Call{.start = -1};
    column("kind").add_text(
        std::array{"compute", "communication", "copy", "memset"}.at(static_cast<std::size_t>(op.kind)));
    column("name").add_text(trace_.text(op.name));
    column("device").add_text(stream != nullptr ? std::string_view(trace_.devices[stream->device].id) : "");
    column("stream").add_text(stream != nullptr ? std::string_view(stream->id) : "");
    timed(op.interval(), launch.start);
    column("bytes").add_integer(op.bytes >= 0 ? Id(op.bytes) : std::nullopt);
    column("launch_id").add_integer(id_of(nullptr, row(op.launch)));
    column("operator_id").add_integer(operator_at(launch.thread, launch.start));
    site(analysis_.locator.place_at(launch.thread, launch.start));
  }

  void sync(const Sync& one) {
    const SyncGroup group = known(one.last_call) ? analysis_.syncs.groups[one.group] : SyncGroup{};
    column("op").add_text(trace_.text(group.op));
    timed(one.time, one.time.start);
    column("call_id").add_integer(id_of(nullptr, row(one.last_call)));
    site(group.place);
  }

  void gap(Interval time) {
    const auto next = std::ranges::lower_bound(trace_.device_ops, time.end, {}, &DeviceOp::start);
    timed(time, time.start);
    column("host_us").add_micros(analysis_.gaps.host_idle.overlap(time));
    column("next_op_id")
        .add_integer(next != trace_.device_ops.end() ? Id(next - trace_.device_ops.begin()) : std::nullopt);
    site(analysis_.locator.place_at(analysis_.locator.main_thread(), time.start + time.length() / 2));
  }

  void memory(const MemoryEvent& change) {
    column("device").add_text(known(change.pool) ? std::string_view(trace_.pools[change.pool].name) : "");
    column("time_us").add_micros(change.time);
    step_and_phase(change.time);
    column("bytes").add_integer(change.bytes);
    column("allocated_bytes").add_integer(change.allocated >= 0 ? Id(change.allocated) : std::nullopt);
    column("reserved_bytes").add_integer(change.reserved >= 0 ? Id(change.reserved) : std::nullopt);
    column("operator_id").add_integer(operator_at(change.thread, change.time));
    site(analysis_.locator.place_at(change.thread, change.time));
  }

  const Analysis& analysis_;
  const Trace& trace_;
  DataTable table_;
  std::size_t next_column_ = 0;
  std::int64_t rows_ = 0;
};

}  // namespace

void DataColumn::note(bool is_valid) {
  if (size % 8 == 0) validity.push_back(0);
  validity.back() |= static_cast<std::uint8_t>(is_valid ? 1U << size % 8 : 0U);
  ++size;
}

void DataColumn::add_integer(std::optional<std::int64_t> value) {
  integers.push_back(value.value_or(0));
  note(value.has_value());
}

void DataColumn::add_micros(Nanos time) {
  type = Type::kReal;
  reals.push_back(static_cast<double>(time) / 1000);
  note(true);
}

void DataColumn::add_text(std::string_view text) {
  type = Type::kText;
  indices.push_back(text.empty() ? 0 : static_cast<std::int32_t>(distinct_.intern(text)));
  if (distinct_.size() == offsets.size()) offsets.push_back(std::ssize(characters += printable(text)));
  note(!text.empty());
}

DataTable build_table(const Analysis& analysis, std::string_view name) { return Tabulator(analysis).build(name); }

}  // namespace hotstep::views
