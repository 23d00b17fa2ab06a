#include "analysis/search.h"

#include <fmt/format.h>

#include <functional>
#include <numeric>
#include <set>

#include "base/error.h"

namespace hotstep {
namespace {

// The fewest edits that turn `text` into some part of `name`.
std::size_t distance_to_part(std::string_view text, std::string_view name) {
  std::vector<std::size_t> costs(text.size() + 1);
  std::iota(costs.begin(), costs.end(), 0);
  std::size_t best = text.size();
  for (const char c : name) {
    std::size_t diagonal = 0;
    for (std::size_t at = 1; at <= text.size(); ++at) {
      const std::size_t swapped = diagonal + static_cast<std::size_t>(text[at - 1] != c);
      diagonal = costs[at];
      costs[at] = std::min({swapped, costs[at] + 1, costs[at - 1] + 1});
    }
    best = std::min(best, costs.back());
  }
  return best;
}

// Times that were re-saved through doubles can make neighbours overlap by this much.
constexpr Nanos kRounding = 2;

class Cursor {
 public:
  Cursor(const SpanTable& table, ThreadId thread, Interval window)
      : table_(&table),
        left_(table.starting_in(thread, {window.start - kRounding, window.end})),
        limit_(window.end + kRounding) {}

  // The next span that starts at or after `time` and ends inside the window.
  SpanId from(Nanos time) {
    time -= kRounding;
    if (!left_.empty() && table_->start[*left_.begin()] < time) {
      const Nanos* const starts = table_->start.data();
      left_.first =
          static_cast<std::size_t>(std::lower_bound(starts + left_.first, starts + left_.last, time) - starts);
    }
    const Interval ends{time + 2 * kRounding + 1, limit_ + 1};
    while (!left_.empty() && !ends.holds(table_->end[*left_.begin()])) ++left_.first;
    return left_.empty() ? kNone<SpanId> : *left_.begin();
  }
  void pass(Nanos end) {
    ++left_.first;
    from(end);
  }
  [[nodiscard]] const SpanTable& table() const { return *table_; }

 private:
  const SpanTable* table_;
  IdRange<SpanId> left_;
  Nanos limit_;
};

}  // namespace

NameSet NameSet::containing(const Trace& trace, std::string_view text) {
  return {trace, [&](std::string_view name, const NameInfo& info) {
            return contains(name, text) || (name.starts_with('<') && contains(trace.text(info.group), text));
          }};
}

HostSpans find_spans(const SpanTable& table, const NameSet& names) {
  HostSpans found;
  if (names.empty()) return found;
  for (const ThreadId thread : table.of_thread.ids()) {
    const StringId* const first = table.name.data();
    const StringId* const last = first + table.of_thread[thread].last;
    for (const StringId* at = first + table.of_thread[thread].first;
         (at = std::find_if(at, last, std::cref(names))) != last; ++at) {
      const auto id = id_at<SpanId>(static_cast<std::size_t>(at - first));
      if (!found.empty() && found.back().thread == thread && table.end[id] <= found.back().end) continue;
      found.push_back({table.interval(id), thread, table.name[id]});
    }
  }
  return outermost(std::move(found));
}

HostSpans find_spans(const Trace& trace, const NameSet& names) {
  HostSpans found;
  for (const SpanTable* table : trace.span_tables()) {
    const HostSpans some = find_spans(*table, names);
    found.insert(found.end(), some.begin(), some.end());
  }
  return outermost(std::move(found));
}

HostSpans outermost(HostSpans spans) {
  const auto order = [](const HostSpan& span) { return std::pair(span.start, -span.end); };
  if (!std::ranges::is_sorted(spans, {}, order)) std::ranges::stable_sort(spans, {}, order);
  HostSpans kept;
  std::map<ThreadId, std::size_t> last;
  for (const HostSpan& span : spans) {
    const auto [entry, is_first] = last.try_emplace(span.thread, kept.size());
    // Neighbours can overlap by a rounding error without being one.
    const Nanos overlap = is_first ? 0 : kept[entry->second].end - span.start;
    if (overlap > std::min(kMicrosecond, span.length() / 2)) {
      kept[entry->second].end = std::max(kept[entry->second].end, span.end);
    } else {
      if (overlap > 0) kept[entry->second].end = span.start;
      entry->second = kept.size();
      kept.push_back(span);
    }
  }
  return kept;
}

IntervalSet time_of(const HostSpans& spans) { return IntervalSet({spans.begin(), spans.end()}); }

std::size_t work_in(const Trace& trace, ThreadId thread, Interval window) {
  return trace.operators.starting_in(thread, window).size() + trace.calls_starting_in(window).size();
}

HostSpans sequence_in(const Trace& trace, ThreadId thread, Interval window) {
  std::vector<Cursor> cursors;
  for (const SpanTable* table : trace.span_tables()) cursors.emplace_back(*table, thread, window);
  HostSpans sequence;
  const auto add_bare_calls = [&](Interval gap) {
    for (const CallId id : trace.calls_starting_in(gap)) {
      const Call& call = trace.calls[id];
      const bool is_nested = !sequence.empty() && call.start < sequence.back().end;
      if (call.thread != thread || call.role == CallRole::kOther || call.end > gap.end || is_nested) continue;
      sequence.push_back({call.interval(), thread, call.name});
    }
  };
  for (Nanos now = window.start;;) {
    Cursor* earliest = nullptr;
    HostSpan next;
    for (Cursor& cursor : cursors) {
      const SpanId id = cursor.from(now);
      if (!known(id)) continue;
      const Interval span = cursor.table().interval(id);
      if (earliest == nullptr || std::pair(span.start, -span.end) < std::pair(next.start, -next.end)) {
        earliest = &cursor;
        next = {span, thread, cursor.table().name[id]};
      }
    }
    if (earliest == nullptr) {
      add_bare_calls({now, window.end});
      return sequence;
    }
    earliest->pass(next.end);
    const NameInfo& name = trace.names[next.name];
    // The frames that open a label hold its start, and would hide it.
    if (name.tags.has(Tag::kLabelPlumbing) || (name.kind == FrameKind::kBuiltin && work_in(trace, thread, next) == 0))
      continue;
    add_bare_calls({now, next.start});
    sequence.push_back(next);
    now = next.end;
  }
}

void refuse_unmatched(const Trace& trace, std::string_view flag, std::string_view text) {
  constexpr std::size_t kLongest = 100;
  constexpr std::size_t kSuggestions = 3;
  NameSet used(trace);
  for (const SpanTable* table : trace.span_tables()) {
    for (const StringId name : table->name) used.add(trace.group(name));
  }
  for (const DeviceOp& op : trace.device_ops) used.add(op.name);

  const std::string wanted = lowercase(text.substr(0, kLongest));
  std::set<std::tuple<std::size_t, std::size_t, std::string_view>> close;
  for (const StringId id : trace.names.ids()) {
    if (!used(id) || contains(trace.text(id), text)) continue;
    const std::string_view name = trace.text(id).substr(0, 2 * kLongest);
    const std::size_t distance = distance_to_part(wanted, lowercase(name));
    if (distance <= wanted.size() / 3) close.emplace(distance, name.size(), name.substr(0, kLongest));
    if (close.size() > kSuggestions) close.erase(std::prev(close.end()));
  }
  std::string message = fmt::format("{} '{}' matches no span", flag, text);
  for (const auto& entry : close) {
    message += fmt::format("{}'{}'", entry == *close.begin() ? "; close names: " : ", ", std::get<2>(entry));
  }
  if (close.empty()) message += "; it must be a case-sensitive part of a label, function or operator name";
  if (close.empty() && trace.frames.empty()) message += " (this trace has no Python frames)";
  throw Error(message);
}

}  // namespace hotstep
