// Sound traces of every generation and vendor.
#include "analysis/analysis.h"
#include "support.h"

namespace hotstep::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

Origin origin_of_first(const Trace& trace) {
  return Locator(trace).origin_of(trace.calls[trace.device_ops.front().launch]);
}

TEST(Formats, LinksAKernelToAllThatLaunchedIt) {
  const Trace trace = read({
      kernel("gemm", 60, 10, 5),
      launch(50, 5),
      span("cpu_op", "aten::addmm", 45, 20),
      span("cpu_op", "aten::linear", 40, 30, R"("Input Dims": [ [2, 3], [] ], "Input type": ["long int", ""])"),
      frame("app/net.py(7): forward", 20, 60),
      frame("torch/nn/functional.py(99): linear", 30, 45, R"("CallFrom": "app/net.py:11")"),
      frame("nn.Module: Net_0", 10, 80),
      span("user_annotation", "block", 25, 100),
  });
  const Origin origin = origin_of_first(trace);
  EXPECT_EQ(trace.text(origin.op), "aten::linear");
  EXPECT_EQ(trace.text(origin.label), "block");
  EXPECT_EQ(trace.text(origin.module), "nn.Module: Net_0");
  EXPECT_EQ(trace.text(trace.inputs[origin.inputs].dims), "[[2,3],[]]");
  EXPECT_EQ(trace.text(trace.inputs[origin.inputs].types), R"(["long int",""])");
  EXPECT_EQ(describe(trace, origin.place), "forward (net.py:11)");
  EXPECT_TRUE(site_of(trace, origin.place)->exact);
}

TEST(Formats, ReadsThe2021Spelling) {
  const Trace trace = read({
      R"J({"ph":"X","cat":"Operator","name":"ProfilerStep#2","pid":5,"tid":"5","ts":1623142623460000,"dur":90})J",
      R"J({"ph":"X","cat":"Operator","name":"aten::mm","pid":5,"tid":"5","ts":1623142623460010,"dur":20,
          "args":{"Call stack":"/env/site-packages/torch/nn/functional.py(9): linear;train.py(44): <module>"}})J",
      R"J({"ph":"X","cat":"Runtime","name":"cudaLaunchKernel","pid":5,"tid":"5","ts":1623142623460015,"dur":5,"args":{"correlation":3}})J",
      R"J({"ph":"X","cat":"Kernel","name":"k","pid":0,"tid":"stream 7","ts":1623142623460030,"dur":0,"args":{"correlation":3}})J",
  });
  EXPECT_THAT(codes(trace), IsEmpty());
  EXPECT_EQ(trace.annotations.size(), 1);
  EXPECT_EQ(trace.streams.front().id, "7");
  EXPECT_EQ(describe(trace, origin_of_first(trace).place), "<module> (train.py:44)");
}

TEST(Formats, ReadsABareArray) {
  const Trace trace =
      read(R"([{"name":"aten::mul","ph":"X","ts":0,"dur":54,"tid":1,"pid":"CPU functions","args":{}}])");
  EXPECT_EQ(trace.operators.size(), 1);
  EXPECT_EQ(trace.wall, 54 * kUs);
  EXPECT_THAT(codes(trace), IsEmpty());
}

TEST(Formats, LeavesOverlaysOutOfEveryTotal) {
  Events events = three_kernels();
  for (const char* overlay : {"Trace", "gpu_user_annotation", "cuda_sync", "overhead", "xpu_sync"}) {
    events.push_back(span(overlay, "overlay", -500, 5000, "", 0, 7));
  }
  events.push_back(span("cuda_profiler_range", "range", 0, 1000, "", 0, 7));
  const Trace trace = read(events);
  EXPECT_EQ(trace.wall, 1000 * kUs);
  EXPECT_EQ(device_time(trace), 350 * kUs);
  EXPECT_EQ(trace.events, 16);
}

TEST(Formats, TrustsTheCallForTheDirectionOfARocmCopy) {
  const Trace trace = read({op("aten::item", 0, 100),
                            span("cuda_runtime", "hipMemcpyWithStream", 10, 80, R"("correlation": 1, "kind": "2")"),
                            span("gpu_memcpy", "Memcpy DtoD (Device -> Device)", 70, 5, id(1), 2, 0)});
  const Analysis analysis(trace, {});
  EXPECT_EQ(trace.vendor, Vendor::kRocm);
  ASSERT_EQ(analysis.syncs.groups.size(), 1);
  EXPECT_EQ(analysis.syncs.groups.front().direction, CopyDirection::kToHost);
  EXPECT_EQ(analysis.syncs.groups.front().blocked, 80 * kUs);
}

TEST(Formats, ReadsXpu) {
  const Trace trace = read({op("aten::mm", 0, 20), span("xpu_runtime", "urEnqueueKernelLaunch", 5, 5, id(4)),
                            kernel("gemm", 15, 100, 4), span("xpu_runtime", "urQueueFinish", 30, 90, id(5))});
  EXPECT_EQ(trace.vendor, Vendor::kXpu);
  EXPECT_EQ(trace.text(origin_of_first(trace).op), "aten::mm");
  EXPECT_EQ(Analysis(trace, {}).syncs.list.size(), 1);
}

TEST(Formats, TellsGaudiCallsFromItsDeviceWork) {
  const Trace trace =
      read({op("aten::mm", 0, 20), span("hpu_op", "synLaunch", 5, 5),
            span("hpu_op", "DmaMemcpy", 20, 10, R"("recipeId": 1)", 0, 3), span("kernel", "gemm", 25, 40, "", 0, 4)});
  EXPECT_EQ(trace.vendor, Vendor::kGaudi);
  EXPECT_EQ(trace.calls.size(), 1);
  EXPECT_EQ(trace.device_ops.front().kind, WorkKind::kCopy);
  EXPECT_THAT(codes(trace), IsEmpty());
  const Analysis analysis(trace, {});
  EXPECT_EQ(analysis.device.total.busy, 45 * kUs);
  EXPECT_FALSE(analysis.has_launches());
}

TEST(Formats, LeavesMtiaWaitsOutOfBusyTime) {
  const Trace trace =
      read({span("mtia_runtime", "runFunction", 0, 5, id(1)), span("mtia_ccp_events", "pe_exe", 10, 30, id(1), 0, 1),
            span("mtia_ccp_events", "event_wait", 40, 500, "", 0, 1)});
  EXPECT_EQ(device_time(trace), 30 * kUs);
  EXPECT_TRUE(known(trace.device_ops.front().launch));
}

TEST(Formats, MovesACallOnAnUnknownThreadToItsOperator) {
  const Trace trace =
      read({span("cpu_op", "aten::mm", 0, 50, R"("External id": 77)"),
            span("cuda_runtime", "cudaLaunchKernel", 10, 5, R"("External id": 77, "correlation": 1)", 9, -5494),
            kernel("gemm", 20, 5, 1)});
  EXPECT_EQ(trace.text(origin_of_first(trace).op), "aten::mm");
}

TEST(Formats, LinksEveryNodeOfAGraph) {
  const Trace trace = read(
      {kernel("earlier", 0, 5, 1), call("cudaGraphLaunch", 0, 9, 8), kernel("a", 10, 5, 8), kernel("b", 15, 5, 8)});
  std::vector<bool> linked;
  for (const DeviceOp& one : trace.device_ops) linked.push_back(known(one.launch));
  EXPECT_THAT(linked, ElementsAre(false, true, true));
  EXPECT_TRUE(trace.device_ops.front().queued_before_window);
}

TEST(Formats, ReadsMemoryFromBothExporters) {
  const std::string args = R"("Bytes": 512, "Total Allocated": 2048, "Device Type": 1, "Device Id": 3)";
  const std::string as_span = span("cpu_instant_event", "[memory]", 5, 0, args);
  const Trace trace = read({op("aten::empty", 0, 10), as_span, replaced(as_span, "\"X\"", "\"i\"")});
  ASSERT_EQ(trace.memory.size(), 2);
  EXPECT_EQ(trace.memory.front().allocated, 2048);
  EXPECT_EQ(trace.pools.front().name, "cuda:3");
}

TEST(Formats, KnowsWhichFramesAPersonWouldEdit) {
  const auto editable = [](const std::string& file) {
    const Trace trace = read(Events{frame(file + "(1): f", 0, 1)});
    return trace.names[trace.frames.name.front()].editable;
  };
  for (const char* file : {"diffusers/models/unet.py", "main.py", "/home/a/torch/train.py", "torchvision/io.py",
                           "profile.py", "/env/lib/python3.11/site-packages/tqdm/std.py", "my (copy)/net.py"}) {
    EXPECT_TRUE(editable(file)) << file;
  }
  for (const char* file : {"torch/nn/modules/module.py", "contextlib.py", "<string>", "<frozen runpy>",
                           "triton/knobs.py", "/tmp/torchinductor_a/x.py", "/usr/lib/python3.11/threading.py",
                           "hotstep/capture.py", R"(torch\\cuda\\graphs.py)"}) {
    EXPECT_FALSE(editable(file)) << file;
  }
}

TEST(Formats, GroupsNamesWithoutAddresses) {
  const Trace trace = read({frame("<built-in method item of Tensor object at 0x7f01>", 0, 1),
                            frame("<built-in method item of Tensor object at 0x7f02>", 2, 1)});
  EXPECT_NE(trace.frames.name.front(), trace.frames.name.back());
  EXPECT_EQ(trace.group(trace.frames.name.front()), trace.group(trace.frames.name.back()));
}

}  // namespace
}  // namespace hotstep::test
