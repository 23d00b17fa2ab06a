// A run as a graph of what had to wait for what. It holds durations and edges, but no start times.
#pragma once

#include <span>

#include "replay/latencies.h"

namespace hotstep::replay {

enum class NodeId : std::uint32_t {};

enum class EdgeKind : std::uint8_t {
  kLaunch,     // From a point on the host to the operation that it submits.
  kStream,     // From the operation ahead on the stream.
  kOverlap,    // The same, but this one starts `delay` before that one ends.
  kEvent,      // From an operation on another stream.
  kWait,       // From an operation to the host call that waits for it.
  kFullQueue,  // From an operation to the launch that needs its place in the queue.
  kOrder,      // Between threads, and to a milestone.
  kLoading,    // To a request for data, from the work that had ended by then. Few scenarios follow it.
};

struct Edge {
  NodeId from;
  EdgeKind kind;
  Nanos delay;
};

// A point on a host thread, a device operation, or a milestone (the end of a step, or of the run).
struct Node {
  Interval work;          // The host work since `previous`, on the recorded clock.
  Nanos unexplained = 0;  // A delay that no edge accounts for.
  NodeId previous = kNone<NodeId>;
  ThreadId thread = kNone<ThreadId>;
  CallId call = kNone<CallId>;  // The call that waits here.
  DeviceOpId op = kNone<DeviceOpId>;
  std::uint32_t first_edge = 0;
  std::uint32_t edge_count = 0;
};

// Every edge leads to a later node, so one pass in order replays the run. The last node is its end.
struct Graph {
  Column<NodeId, Node> nodes;
  std::vector<Edge> edges;
  std::vector<NodeId> step_ends;               // When each step's host work and device work are both done.
  Column<ThreadId, std::uint8_t> serves_main;  // The main thread waits for it, so its work is inside that one's spans.
  Latencies latencies;

  [[nodiscard]] std::span<const Edge> edges_to(const Node& node) const {
    return std::span(edges).subspan(node.first_edge, node.edge_count);
  }

  NodeId add(Node node, std::span<const Edge> incoming) {
    node.first_edge = static_cast<std::uint32_t>(edges.size());
    node.edge_count = static_cast<std::uint32_t>(incoming.size());
    edges.insert(edges.end(), incoming.begin(), incoming.end());
    return nodes.add(node);
  }
};

[[nodiscard]] Graph build_graph(const Analysis& analysis);

}  // namespace hotstep::replay
