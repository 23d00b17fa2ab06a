#include "analysis/join/clock_map.h"

#include <cmath>

#include "analysis/join/align.h"
#include "analysis/place.h"
#include "base/stats.h"

namespace hotstep::join {
namespace {

// The start or the end of something that both recordings should have.
struct Mark {
  Nanos time;
  std::uint64_t key;
  SpanId operator_started = kNone<SpanId>;
  bool is_label = false;
};

std::vector<Mark> marks_of(const Trace& trace, ThreadId thread) {
  const auto key_of = [&](StringId name, bool is_end) {
    return std::hash<std::string_view>{}(trace.text(trace.group(name))) + static_cast<std::uint64_t>(is_end);
  };
  std::vector<Mark> marks;
  for (const SpanTable* table : {&trace.annotations, &trace.operators}) {
    const bool of_operators = table == &trace.operators;
    const auto add = [&](SpanId id, bool is_end) {
      marks.push_back({is_end ? table->end[id] : table->start[id], key_of(table->name[id], is_end),
                       of_operators && !is_end ? id : kNone<SpanId>,
                       !of_operators && !trace.is(table->name[id], Tag::kMachinery)});
    };
    SpanId open = kNone<SpanId>;
    for (const SpanId id : table->of_thread[thread]) {
      for (; known(open) && open != table->parent[id]; open = table->parent[open]) add(open, true);
      add(open = id, false);
    }
    for (; known(open); open = table->parent[open]) add(open, true);
  }
  for (const Call& call : trace.calls) {
    if (call.thread != thread || call.role == CallRole::kOther) continue;
    marks.insert(marks.end(), {{call.start, key_of(call.name, false)}, {call.end, key_of(call.name, true)}});
  }
  std::ranges::stable_sort(marks, {}, &Mark::time);
  return marks;
}

struct Sequence {
  explicit Sequence(const std::vector<Mark>& marks) {
    for (const Mark& mark : marks) {
      if (mark.is_label) {
        labels.push_back(keys.size());
        label_keys.push_back(mark.key);
      }
      keys.push_back(mark.key);
    }
  }

  std::vector<std::uint64_t> keys;
  std::vector<std::uint64_t> label_keys;
  std::vector<std::size_t> labels;
};

// Labels go first, so that a difference in one step cannot shift the next.
std::vector<Match> match_marks(const Sequence& light, const Sequence& naming) {
  std::vector<Match> matches;
  Match from{0, 0};
  const auto match_until = [&](Match until) {
    for (const Match match : align(std::span(light.keys).subspan(from.first, until.first - from.first),
                                   std::span(naming.keys).subspan(from.second, until.second - from.second))) {
      matches.push_back({from.first + match.first, from.second + match.second});
    }
    from = {until.first + 1, until.second + 1};
  };
  for (const Match label : align(light.label_keys, naming.label_keys)) {
    const Match at{light.labels[label.first], naming.labels[label.second]};
    match_until(at);
    matches.push_back(at);
  }
  match_until({light.keys.size(), naming.keys.size()});
  return matches;
}

}  // namespace

ClockMap::ClockMap(const Trace& light, ThreadId light_thread, const Trace& naming, ThreadId naming_thread) {
  const std::vector<Mark> ours = marks_of(light, light_thread);
  const std::vector<Mark> theirs = marks_of(naming, naming_thread);
  const std::vector<Match> matches = match_marks(Sequence(ours), Sequence(theirs));
  matched_pct_ = percent(matches.size(), ours.size());

  anchors_.push_back({0, 0, false});
  std::size_t next = 0;
  for (const auto [in_light, in_naming] : matches) {
    anchors_.push_back({theirs[in_naming].time, ours[in_light].time, in_light > next});
    next = in_light + 1;
    if (known(ours[in_light].operator_started) && known(theirs[in_naming].operator_started))
      operators_.emplace_back(ours[in_light].operator_started, theirs[in_naming].operator_started);
  }
  anchors_.push_back({std::max(naming.wall, anchors_.back().naming) + 1, light.wall, next < ours.size()});
}

Nanos ClockMap::scale(const Anchor* next, Nanos time) const {
  if (next == anchors_.data()) return 0;
  if (next == anchors_.data() + anchors_.size()) return anchors_.back().light;
  const Anchor& last = next[-1];
  const double share = static_cast<double>(time - last.naming) / static_cast<double>(next->naming - last.naming);
  return std::min<Nanos>(next->light, last.light + std::llround(share * static_cast<double>(next->light - last.light)));
}

Nanos ClockMap::to_light(Nanos time) const {
  return scale(std::to_address(std::ranges::upper_bound(anchors_, time, {}, &Anchor::naming)), time);
}

std::optional<Interval> ClockMap::to_light(Interval span) const {
  const auto stretch_of = [&](Nanos time) {
    return std::clamp(std::ranges::upper_bound(anchors_, time, {}, &Anchor::naming), anchors_.begin() + 1,
                      anchors_.end() - 1);
  };
  const auto first = stretch_of(span.start);
  const auto last = stretch_of(span.end);
  if (first == last && first->differs_before) return std::nullopt;
  const Nanos start = first->differs_before ? first->light : to_light(span.start);
  return Interval{start, std::max(start, last->differs_before ? last[-1].light : to_light(span.end))};
}

}  // namespace hotstep::join
