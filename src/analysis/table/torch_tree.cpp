#include "analysis/table/torch_tree.h"

#include <numeric>
#include <unordered_map>

#include "import/names/names.h"

namespace hotstep::table {
namespace {

using enum LoggedKind;
constexpr std::uint32_t kNoNode = std::numeric_limits<std::uint32_t>::max();

struct Node {
  Measured measured;
  Nanos end = 0;
  ThreadId thread = kNone<ThreadId>;
  std::uint32_t parent = kNoNode;
  std::uint32_t children = 0;
  double kernels = 0;
  bool merged = false;

  [[nodiscard]] LoggedKind kind() const { return measured.event != nullptr ? measured.event->kind : kOperator; }
  [[nodiscard]] bool nests() const { return kind() < kWork && !measured.is_async; }
};

class Builder {
 public:
  Builder(const Trace& trace, TorchVersion version, StringPool& names)
      : trace_(trace), log_(*trace.log), version_(version), names_(names) {}

  void build(const VisitMeasured& visit) {
    select();
    count_memory();
    sort();
    attach_device_work();
    nest();
    merge_twins();
    measure();
    for (const std::uint32_t at : order_) {
      const Node& node = nodes_[at];
      if (!node.merged && (node.kind() != kFrame || version_ < TorchVersion{2, 14})) visit(node.measured);
    }
  }

 private:
  [[nodiscard]] double micros(Nanos time) const { return static_cast<double>(time - log_.profiler_start) / 1000; }
  [[nodiscard]] double duration(const Node& node) const { return micros(node.end) - micros(node.measured.time); }

  // Absent for a name that torch leaves out.
  StringId name_for(std::string_view raw) {
    if (is_any(raw, {"profiler::_record_function_enter", "profiler::_record_function_enter_new",
                     "profiler::_record_function_exit", "aten::is_leaf", "aten::output_nr", "aten::_version"})) {
      return kNone<StringId>;
    }
    return names_.intern(raw.starts_with("ProfilerStep#") ? "ProfilerStep*" : demangled(raw));
  }

  void select() {
    Column<StringId, std::optional<StringId>> names(trace_.strings.size());
    nodes_.reserve(log_.events.size() + trace_.memory.size());
    for (const LoggedEvent& event : log_.events) {
      if (event.kind == kFrame && version_ < TorchVersion{2, 12}) continue;
      std::optional<StringId>& name = names[event.name];
      if (!name) name = name_for(trace_.text(event.name));
      if (!known(*name)) continue;
      // The export loses the flag. These end on another thread.
      const bool is_async = event.kind == kAnnotation && starts_with_any(trace_.text(event.name), {"gloo:", "nccl:"});
      nodes_.push_back(
          {{.event = &event, .time = event.start, .name = *name, .is_async = is_async}, event.end, event.thread});
    }
  }

  // Up to 2.10, torch took the bounds through a double of microseconds since 1970.
  [[nodiscard]] Nanos memory_bound(Nanos time) const {
    if (version_ >= TorchVersion{2, 11}) return time;
    const auto [micro, nano] = std::div(trace_.epoch + time, Nanos{1000});
    return static_cast<Nanos>((static_cast<double>(micro) + static_cast<double>(nano) / 1000) * 1000) - trace_.epoch;
  }

  void count_memory() {
    const std::vector<MemoryEvent>& changes = trace_.memory;
    if (changes.empty()) return;
    std::vector<std::array<std::int64_t, 2>> sums(1);
    std::vector<Nanos> times;
    for (const MemoryEvent& change : changes) {
      const MemoryPool& pool = trace_.pools[change.pool];
      const bool counts = pool.on_host || !starts_with_any(pool.name, {"mps", "hpu", "mtia"});
      sums.push_back(sums.back());
      sums.back().at(pool.on_host ? 0 : 1) += counts ? change.bytes : 0;
      times.push_back(change.time);
    }
    const auto between = [&](std::size_t first, std::size_t last) {
      return std::array{sums[last][0] - sums[first][0], sums[last][1] - sums[first][1]};
    };
    std::vector<int> claims(changes.size() + 1);
    for (Node& node : nodes_) {
      if (node.kind() >= kOutOfMemory) continue;
      const auto first =
          static_cast<std::size_t>(std::ranges::lower_bound(times, memory_bound(node.measured.time)) - times.begin());
      const auto last =
          static_cast<std::size_t>(std::ranges::upper_bound(times, memory_bound(node.end)) - times.begin());
      node.measured.memory = between(first, last);
      ++claims[first];
      --claims[last];
    }
    std::partial_sum(claims.begin(), claims.end(), claims.begin());
    for (std::size_t at = 0; at < changes.size(); ++at) {
      if (claims[at] == 0)
        nodes_.push_back({{.time = times[at], .name = names_.intern("[memory]"), .memory = between(at, at + 1)},
                          times[at],
                          changes[at].thread});
    }
  }

  // The log holds each kind of event together, and mostly in order, so often there is only one run to merge.
  void sort() {
    order_.resize(nodes_.size());
    std::iota(order_.begin(), order_.end(), 0U);
    const auto key = [&](std::uint32_t at) { return std::pair(nodes_[at].measured.time, -nodes_[at].end); };
    const auto rest = std::ranges::is_sorted_until(order_, {}, key);
    if (!std::ranges::is_sorted(rest, order_.end(), {}, key)) std::ranges::stable_sort(rest, order_.end(), {}, key);
    std::ranges::inplace_merge(order_, rest, {}, key);
  }

  [[nodiscard]] static bool can_launch(const Node& node) {
    return node.measured.event != nullptr && node.nests() && (node.kind() == kOperator || node.kind() == kAnnotation);
  }

  // For each call and overhead event, the innermost operator or annotation that was open then.
  [[nodiscard]] std::vector<std::uint32_t> enclosing(ThreadId overhead_thread) const {
    std::vector<std::uint32_t> found(nodes_.size(), kNoNode);
    Column<ThreadId, std::vector<std::uint32_t>> open(trace_.threads.size());
    for (const std::uint32_t at : order_) {
      const Node& node = nodes_[at];
      if (!can_launch(node) && node.kind() != kCall && node.kind() != kOverhead) continue;
      std::vector<std::uint32_t>& stack = open[node.kind() == kOverhead ? overhead_thread : node.thread];
      while (!stack.empty() && nodes_[stack.back()].end <= node.measured.time) stack.pop_back();
      if (!stack.empty()) found[at] = stack.back();
      if (can_launch(node)) stack.push_back(at);
    }
    return found;
  }

  void attach_device_work() {
    if (nodes_.empty() || std::ranges::none_of(log_.events, [](const LoggedEvent& one) { return one.kind >= kCall; }))
      return;
    std::unordered_map<std::int64_t, std::uint32_t> by_id;
    std::unordered_map<std::int64_t, std::uint32_t> calls;
    ThreadId stopper = nodes_.front().thread;  // The thread that stopped the profiler makes the last call.
    for (const std::uint32_t at : order_) {
      const LoggedEvent* const event = nodes_[at].measured.event;
      if (can_launch(nodes_[at]) && event->external_id != 0) by_id.try_emplace(event->external_id, at);
      if (nodes_[at].kind() != kCall) continue;
      calls.try_emplace(event->correlation, at);
      stopper = event->thread;
    }
    const auto look_up = [](const auto& index, std::int64_t key) {
      const auto found = index.find(key);
      return key == 0 || found == index.end() ? kNoNode : found->second;
    };
    std::vector<std::uint32_t> owner = enclosing(stopper);
    for (std::uint32_t at = 0; at < nodes_.size(); ++at) {
      const LoggedEvent* const event = nodes_[at].measured.event;
      // Until 2024 the external id is only a copy of the correlation, and some writers give none.
      const bool names_owner = event != nullptr && event->external_id != 0 && event->external_id != event->correlation;
      if (nodes_[at].kind() == kCall && names_owner) owner[at] = look_up(by_id, event->external_id);
      if (nodes_[at].kind() != kWork) continue;
      const std::uint32_t call = look_up(calls, event->correlation);
      if (call != kNoNode) nodes_[at].measured.launch = nodes_[call].measured.event;
      std::uint32_t op = call == kNoNode ? kNoNode : owner[call];
      if (names_owner) op = look_up(by_id, event->external_id);
      if (op != kNoNode) nodes_[op].kernels += duration(nodes_[at]);
    }
    // torch looks up kernels by an event's own id, which a call with no operator, or an overhead event, can share.
    for (std::uint32_t at = 0; at < nodes_.size(); ++at) {
      Node& node = nodes_[at];
      if (node.kind() != kCall && node.kind() != kOverhead) continue;
      const bool is_linked = node.kind() == kCall && owner[at] != kNoNode;
      node.thread = is_linked ? nodes_[owner[at]].thread : stopper;
      std::uint32_t twin = version_ < TorchVersion{2, 14} && !is_linked ? owner[at] : kNoNode;
      if (node.kind() == kCall && !is_linked) twin = look_up(by_id, node.measured.event->correlation);
      if (twin != kNoNode) node.kernels = nodes_[twin].kernels;
    }
  }

  void nest() {
    Column<ThreadId, std::vector<std::uint32_t>> open(trace_.threads.size());
    for (const std::uint32_t at : order_) {
      Node& node = nodes_[at];
      if (!node.nests()) continue;
      std::vector<std::uint32_t>& stack = open[node.thread];
      while (!stack.empty() && (node.measured.time >= nodes_[stack.back()].end || node.end > nodes_[stack.back()].end))
        stack.pop_back();
      if (!stack.empty()) ++nodes_[node.parent = stack.back()].children;
      stack.push_back(at);
    }
  }

  // An only child with its parent's name gives the parent its children and kernels, in place of the parent's own.
  void merge_twins() {
    for (const std::uint32_t at : order_) {
      Node& node = nodes_[at];
      if (node.parent == kNoNode) continue;
      if (nodes_[node.parent].merged) node.parent = nodes_[node.parent].parent;
      Node& parent = nodes_[node.parent];
      if (parent.children != 1 || parent.measured.name != node.measured.name) continue;
      node.merged = true;
      parent.children = node.children;
      parent.kernels = node.kernels;
    }
  }

  // Children are added up from first to last, as in torch, and each is whole before its next sibling starts.
  void measure() {
    Column<ThreadId, std::vector<std::uint32_t>> open(trace_.threads.size());
    const auto close = [&](std::vector<std::uint32_t>& stack) {
      Node& node = nodes_[stack.back()];
      stack.pop_back();
      Measured& own = node.measured;  // Until now, its `self` figures held the sums of its children.
      own.device_total = node.kernels + own.self_device;
      own.self_device = own.device_total - own.self_device;
      own.self_cpu = own.cpu_total - own.self_cpu;
      own.self_memory = {own.memory[0] - own.self_memory[0], own.memory[1] - own.self_memory[1]};
      if (node.parent == kNoNode) return;
      Measured& parent = nodes_[node.parent].measured;
      parent.self_cpu += own.cpu_total;
      parent.self_device += own.device_total;
      parent.self_memory = {parent.self_memory[0] + own.memory[0], parent.self_memory[1] + own.memory[1]};
    };
    for (const std::uint32_t at : order_) {
      Node& node = nodes_[at];
      if (node.kind() >= kWork) node.measured.device_total = node.measured.self_device = duration(node);
      if (node.kind() < kWork) node.measured.cpu_total = duration(node);
      if (!node.nests() || node.merged) continue;
      std::vector<std::uint32_t>& stack = open[node.thread];
      while (!stack.empty() && stack.back() != node.parent) close(stack);
      stack.push_back(at);
    }
    for (std::vector<std::uint32_t>& stack : open) {
      while (!stack.empty()) close(stack);
    }
  }

  const Trace& trace_;
  const EventLog& log_;
  TorchVersion version_;
  StringPool& names_;
  std::vector<Node> nodes_;
  std::vector<std::uint32_t> order_;  // By start, longest first.
};

}  // namespace

void measure_as_torch(const Trace& trace, TorchVersion version, StringPool& names, const VisitMeasured& visit) {
  Builder(trace, version, names).build(visit);
}

}  // namespace hotstep::table
