#include "compare/wall_parts.h"

#include <fmt/format.h>

#include "analysis/views/nesting.h"
#include "base/text.h"
#include "compare/finding_key.h"

namespace hotstep {
namespace {

enum class Level : std::uint8_t { kRoot, kPhase, kDevice, kClass, kDeviceOperator, kHost, kLabel, kCode };

// Both runs go into one tree, by names that do not depend on the run.
struct Node {
  Level level = Level::kRoot;
  std::string name;
  std::size_t parent = 0;
  std::array<Nanos, 2> time{};
  std::map<std::string, std::size_t, std::less<>> children;

  [[nodiscard]] Nanos change() const { return time[1] - time[0]; }
};

class Tree {
 public:
  Tree(const Analysis& before, const Analysis& after)
      : nodes_(1), has_device_(before.has_device() || after.has_device()) {
    const auto has_phases = [](const Analysis& one) {
      return std::ranges::any_of(one.phases.list,
                                 [](const Phase& phase) { return !is_any(phase.name, {kOtherPhase, kProfilerPhase}); });
    };
    by_phase_ = has_phases(before) && has_phases(after);
    frames_ =
        before.trace.frames.empty() || after.trace.frames.empty() ? views::Frames::kNone : views::Frames::kEditable;
    common_steps_ = std::min(before.loop.steps.size(), after.loop.steps.size());
    for (const std::size_t side : {0U, 1U}) {
      add_device_time(side == 0 ? before : after, side);
      add_host_time(side == 0 ? before : after, side);
    }
    for (std::size_t at = nodes_.size() - 1; at > 0; --at) {
      for (const std::size_t side : {0U, 1U}) nodes_[nodes_[at].parent].time.at(side) += nodes_[at].time.at(side);
    }
  }

  std::vector<Part> parts() {
    Nanos churn = 0;
    for (const Node& node : nodes_)
      churn += node.level == Level::kClass || node.level == Level::kHost ? std::abs(node.change()) : 0;
    least_ = std::max({churn / 25, nodes_[0].time[0] / 1000, Nanos{1}});
    const std::array<Nanos, 2> rest = split(0);
    if (rest != std::array<Nanos, 2>{})
      parts_.push_back({parts_.empty() ? "the whole run" : "everything else", rest[0], rest[1]});
    return std::move(parts_);
  }

 private:
  std::size_t child(std::size_t parent, Level level, std::string_view name) {
    if (const auto found = nodes_[parent].children.find(name); found != nodes_[parent].children.end())
      return found->second;
    nodes_[parent].children.emplace(name, nodes_.size());
    nodes_.push_back({level, std::string(name), parent});
    return nodes_.size() - 1;
  }

  // The node of the phase at `time`. Absent in a step that the other run lacks, whose time it then takes.
  std::optional<std::size_t> phase_at(const Analysis& run, Nanos time, std::size_t side, Nanos amount) {
    if (common_steps_ > 0 && run.loop.step_at(time) >= common_steps_) {
      nodes_[child(0, Level::kCode, kExtraSteps)].time.at(side) += amount;
      return std::nullopt;
    }
    return child(0, Level::kPhase,
                 by_phase_ ? std::string_view(run.phases.list[run.phases.index_at(time)].name) : kOtherPhase);
  }

  void add_device_time(const Analysis& run, std::size_t side) {
    const Trace& trace = run.trace;
    Nanos counted_until = 0;
    for (const DeviceOpId id : trace.device_ops.ids()) {
      const DeviceOp& op = trace.device_ops[id];
      const Nanos amount = clip(op.interval(), {counted_until, trace.wall}).length();
      counted_until = std::max(counted_until, op.end);
      const Call* const launch = known(op.launch) ? &trace.calls[op.launch] : nullptr;
      const std::optional<std::size_t> phase =
          amount > 0 ? phase_at(run, std::clamp<Nanos>(launch != nullptr ? launch->start : op.start, 0, trace.wall - 1),
                                side, amount)
                     : std::nullopt;
      if (!phase) continue;
      std::size_t node =
          child(child(*phase, Level::kDevice, "device"), Level::kClass, name_of(run.efficiency.class_of[id]));
      if (const SpanId span =
              launch != nullptr ? run.locator.called_operator_at(launch->thread, launch->start) : kNone<SpanId>;
          known(span))
        node = child(node, Level::kDeviceOperator, steady_name(trace.text(trace.operators.name[span])));
      nodes_[node].time.at(side) += amount;
    }
  }

  struct Link {
    Level level;
    std::string name;  // Empty for a span that tells nothing.
    bool ends_chain = false;
  };

  static Link link_for(const Trace& trace, const views::Nested& span) {
    const NameInfo& name = trace.names[span.name];
    const std::string_view text = trace.text(span.name);
    if (span.kind == views::SpanKind::kLabel) return {Level::kLabel, is_machinery_label(text) ? "" : steady_name(text)};
    if (name.kind == FrameKind::kModule) return {Level::kCode, std::string(name.function)};
    if (span.kind != views::SpanKind::kFrame) return {Level::kCode, steady_name(text), text.starts_with("aten::")};
    return {Level::kCode, name.function.starts_with('<') && name.function != "<module>"
                              ? ""
                              : fmt::format("{} ({})", name.function, file_name(name.file))};
  }

  void add_host_time(const Analysis& run, std::size_t side) {
    std::vector<const Link*> stack;
    std::unordered_map<StringId, Link> links;
    Nanos now = 0;
    const auto add_piece = [&](Interval piece) {
      const Nanos amount = piece.length() - run.device.busy.overlap(piece);
      const std::optional<std::size_t> phase = amount > 0 ? phase_at(run, piece.start, side, amount) : std::nullopt;
      if (!phase) return;
      std::size_t node = child(*phase, Level::kHost, "host");
      for (const Link* link : stack) {
        if (!link->name.empty()) node = child(node, link->level, link->name);
        if (link->ends_chain) break;
      }
      nodes_[node].time.at(side) += amount;
    };
    const auto advance = [&](Nanos until) {
      run.phases.split({now, std::max(now, until)}, [&](std::size_t, Interval piece) { add_piece(piece); });
      now = std::max(now, until);
    };
    const auto open = [&](const views::Nested& span) {
      advance(span.start);
      if (!links.contains(span.name)) links.emplace(span.name, link_for(run.trace, span));
      stack.push_back(&links.at(span.name));
    };
    const auto close = [&](const views::Nested& span) {
      advance(span.end);
      stack.pop_back();
    };
    if (known(run.locator.main_thread()))
      views::visit_nested(run.trace, run.locator.main_thread(), frames_, open, close);
    advance(run.trace.wall);
  }

  [[nodiscard]] bool tells_more(const Node& node, const Node& part) const {
    if (part.level == Level::kPhase || part.level == Level::kDevice || part.level == Level::kHost) return true;
    if (std::abs(part.change()) < least_) return false;
    // Another compiler or vendor does the same work under another operator's name.
    if (part.level == Level::kDeviceOperator && (part.time[0] == 0 || part.time[1] == 0) && node.time[0] > 0 &&
        node.time[1] > 0)
      return false;
    if (part.level == Level::kClass || node.level == Level::kRoot) return true;
    const bool is_new_or_gone = part.time[0] == 0 || part.time[1] == 0;
    return 100 * static_cast<double>(std::abs(part.change())) >=
           (is_new_or_gone ? 50 : 70) * static_cast<double>(std::abs(node.change()));
  }

  [[nodiscard]] std::string title_of(std::size_t at, bool is_rest) const {
    const Node& node = nodes_[at];
    std::string title = node.name;
    if (node.level == Level::kDevice) title = "device work";
    if (node.level == Level::kClass) title += " kernels";
    if (node.level == Level::kDeviceOperator)
      title = fmt::format("{} kernels of {}", nodes_[node.parent].name, node.name);
    if (node.level == Level::kHost) title = has_device_ ? "waiting for the host" : "host work";
    if (has_device_ && node.level > Level::kHost && node.parent != 0) title = "waiting for " + title;
    bool has_label = node.level == Level::kLabel;
    for (at = node.parent; at != 0; at = nodes_[at].parent) {
      if (nodes_[at].level == Level::kLabel && !std::exchange(has_label, true)) title += " in " + nodes_[at].name;
      if (nodes_[at].level == Level::kPhase && nodes_[at].name != kOtherPhase)
        title += fmt::format(" [{}]", nodes_[at].name);
    }
    return is_rest
               ? "other " + (title.starts_with("waiting") || node.level <= Level::kHost ? title : "time in " + title)
               : title;
  }

  // Makes parts of a node, and returns what is too small for one.
  std::array<Nanos, 2> split(std::size_t at) {
    const Node& node = nodes_[at];
    const std::size_t had = parts_.size();
    std::array<Nanos, 2> rest = node.time;
    for (const auto& [name, index] : node.children) {
      if (!tells_more(node, nodes_[index])) continue;
      const std::array<Nanos, 2> left = split(index);
      for (const std::size_t side : {0U, 1U}) rest.at(side) -= nodes_[index].time.at(side) - left.at(side);
    }
    if (node.level <= Level::kPhase || std::abs(rest[1] - rest[0]) < least_) return rest;
    parts_.push_back({title_of(at, parts_.size() > had), rest[0], rest[1]});
    return {};
  }

  std::vector<Node> nodes_;
  std::vector<Part> parts_;
  bool has_device_;
  bool by_phase_ = false;
  views::Frames frames_ = views::Frames::kNone;
  std::size_t common_steps_ = 0;
  Nanos least_ = 0;  // The smallest change that is a part of its own.
};

}  // namespace

std::vector<Part> wall_parts(const Analysis& before, const Analysis& after) { return Tree(before, after).parts(); }

}  // namespace hotstep
