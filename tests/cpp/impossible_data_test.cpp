#include "report/trace_report.h"
#include "support.h"

namespace hotstep::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

Trace with(std::string_view from, std::string_view to) { return read(replaced(document(three_kernels()), from, to)); }

Trace with_more(const Events& more) {
  Events events = three_kernels();
  events.insert(events.end(), more.begin(), more.end());
  return read(events);
}

TEST(ImpossibleData, AStrayStartIsSetAside) {
  for (const char* start : {"0", "-5", "17", "9000000000000000"}) {
    const Trace trace = with("3000000000420.000", start);
    EXPECT_THAT(codes(trace), ElementsAre("stray-start")) << start;
    EXPECT_EQ(trace.wall, 1000 * kUs);
    EXPECT_EQ(device_time(trace), 250 * kUs);
    EXPECT_TRUE(trace.unobserved.holds(450 * kUs));
  }
  EXPECT_EQ(with("3000000000400.000", "0").operators.size(), 2);
}

TEST(ImpossibleData, TimesMayCountFromZero) {
  const Trace trace =
      read(R"([{"ph":"X","name":"a::b","ts":0,"dur":40000000}, {"ph":"X","name":"a::c","ts":30000000,"dur":5},
                               {"ph":"X","name":"a::c","ts":39000000,"dur":5}])");
  EXPECT_THAT(codes(trace), IsEmpty());
}

TEST(ImpossibleData, ANegativeDurationIsNotCounted) {
  const Trace trace = with(R"("dur": 100.000)", R"("dur": -100.000)");
  EXPECT_THAT(codes(trace), ElementsAre("negative-duration"));
  EXPECT_EQ(device_time(trace), 250 * kUs);
  EXPECT_EQ(with(R"("dur": 40.000)", R"("dur": -1)").operators.duration(SpanId{}), 0);
}

TEST(ImpossibleData, AnEndlessSpanDoesNotSetTheWall) {
  for (const char* duration : {"9223372036854775.807", "18446744073709551.615", "4294967295", "50000000", "1e30"}) {
    for (const char* victim : {"40.000", "5.000", "50.000"}) {
      const Trace trace = with(fmt::format("\"dur\": {}", victim), fmt::format("\"dur\": {}", duration));
      EXPECT_THAT(codes(trace), ElementsAre("endless-duration")) << duration << " " << victim;
      EXPECT_EQ(trace.wall, 1000 * kUs);
    }
  }
}

TEST(ImpossibleData, AHungKernelThatTheHostWaitsForIsReal) {
  const Trace trace = with_more(
      {launch(800, 4), kernel("hung", 810, 600'000'000, 4), call("cudaDeviceSynchronize", 900, 600'000'000, 5)});
  EXPECT_THAT(codes(trace), IsEmpty());
  EXPECT_GT(trace.wall, 600 * kSecond);
}

TEST(ImpossibleData, AKernelThatOverrunsLaterWorkIsSetAside) {
  for (const char* duration : {"500", "900000"}) {
    const Trace trace = with(R"("dur": 200.000)", fmt::format("\"dur\": {}", duration));
    EXPECT_THAT(codes(trace), ElementsAre("overrun"));
    EXPECT_EQ(trace.wall, 1000 * kUs);
    EXPECT_EQ(device_time(trace), 150 * kUs);
    EXPECT_EQ(Analysis(trace, {}).gaps.unknown, 310 * kUs);
  }
}

TEST(ImpossibleData, AKernelBeforeItsLaunchIsMovedAndLatencyWithheld) {
  for (const char* start : {"3000000000350", "3000000000150", "2999999990000"}) {
    const Trace trace = with("3000000000420", start);
    EXPECT_THAT(codes(trace), ElementsAre("kernel-before-launch")) << start;
    EXPECT_EQ(trace.device_ops[DeviceOpId{1}].interval(), (Interval{410 * kUs, 510 * kUs}));
    EXPECT_EQ(trace.wall, 1000 * kUs);
    EXPECT_FALSE(Analysis(trace, {}).launches.latency);
  }
}

TEST(ImpossibleData, SlightSkewIsNamedButNotRepaired) {
  const Trace trace = with("3000000000420", "3000000000405");
  ASSERT_THAT(codes(trace), ElementsAre("clock-skew"));
  EXPECT_FALSE(trace.warnings.front().repaired);
}

TEST(ImpossibleData, LostKernelsDoNotReadAsAnIdleDevice) {
  for (const char* name : {"cudaLaunchKernel", "hipGraphLaunch"}) {
    const Trace trace =
        read({launch(0, 1), kernel("k", 10, 100, 1), call(name, 50, 5, 2), call("cudaDeviceSynchronize", 60, 940, 3)});
    ASSERT_THAT(codes(trace), ElementsAre("lost-kernels"));
    const Analysis analysis(trace, {});
    EXPECT_EQ(analysis.gaps.unknown, 890 * kUs);
    EXPECT_EQ(analysis.gaps.host, 10 * kUs);
    EXPECT_EQ(judge(Baseline(trace, {}, {}), {}).bound, Bound::kUnknown);
    EXPECT_EQ(check_health(analysis).front().status, Health::kNotRecorded);
  }
}

TEST(ImpossibleData, AFullProfilerBufferDoesNotReadAsAnIdleDevice) {
  Events events;
  for (int n = 0; n < 100; ++n) {
    events.push_back(op("aten::mm", 100 * n, 20));
    if (n < 20) events.insert(events.end(), {launch(100 * n + 5, n + 1), kernel("k", 100 * n + 15, 95, n + 1)});
  }
  const Trace trace = read(events);
  EXPECT_THAT(codes(trace), ElementsAre("recording-stopped"));
  EXPECT_EQ(judge(Baseline(trace, {}, {}), {}).bound, Bound::kUnknown);

  // After a read-back, the same operators may be working on host tensors.
  events.insert(events.end(),
                {call("cudaMemcpyAsync", 1950, 80, 998), span("gpu_memcpy", "Memcpy DtoH", 2020, 5, id(998), 0, 7)});
  EXPECT_THAT(codes(read(events)), IsEmpty());
}

TEST(ImpossibleData, TheProfilersWindowBoundsEveryTime) {
  const std::string window = span("Trace", "PyTorch Profiler (0)", 0, 1000);
  EXPECT_THAT(codes(with_more({window, op("aten::late", 500'000, 5)})), ElementsAre("stray-start"));
  EXPECT_THAT(codes(with_more({window, launch(800, 4), kernel("long", 810, 500'000, 4)})),
              ElementsAre("endless-duration"));
}

TEST(ImpossibleData, ALongOperatorOrALongPauseIsReal) {
  EXPECT_EQ(read({op("aten::linalg_svd", 0, 90'000'000), op("aten::empty", 5, 2)}).wall, 90 * kSecond);
  Events bursts;
  for (int n = 0; n < 10; ++n) bursts.push_back(op("aten::mm", n / 5 * 2'000'000'000 + n, 1));
  EXPECT_THAT(codes(read(bursts)), IsEmpty());
}

TEST(ImpossibleData, AnOffsetDeviceClockMovesAllItsWork) {
  const int offset = -20'000;
  const Trace trace = read({frame("a.py(1): f", 0, 1000), kernel("earlier", offset, 100, 1), launch(200, 5),
                            kernel("a", offset + 200, 300, 5), launch(210, 6), kernel("b", offset + 500, 300, 6)});
  EXPECT_THAT(codes(trace), ElementsAre("kernel-before-launch"));
  EXPECT_EQ(trace.wall, 1000 * kUs);
  EXPECT_EQ(trace.device_ops.back().end, 800 * kUs);
}

TEST(ImpossibleData, AKernelStaysWhenItsLaunchIsTheStray) {
  const Trace trace = with_more({kernel("k", -5, 3, 4), launch(2'000'000'000, 4)});
  EXPECT_THAT(codes(trace), ElementsAre("stray-start"));
  EXPECT_EQ(trace.device_ops.front().start, 0);
}

TEST(ImpossibleData, NothingOutlastsTheClosingSync) {
  const Trace trace =
      with_more({launch(800, 4), kernel("long", 810, 500'000, 4), call("cudaDeviceSynchronize", 820, 50, 5)});
  EXPECT_THAT(codes(trace), ElementsAre("overrun"));
  EXPECT_EQ(trace.wall, 1000 * kUs);
}

TEST(ImpossibleData, ALostCopyAndAnEmptyWaitAreNamed) {
  EXPECT_THAT(codes(with_more({call("cudaMemcpyAsync", 800, 5, 4)})), ElementsAre("lost-kernels"));
  const Trace waited = with_more({call("cudaDeviceSynchronize", 800, 9000, 4)});
  EXPECT_THAT(codes(waited), ElementsAre("empty-wait"));
  EXPECT_EQ(judge(Baseline(waited, {}, {}), {}).bound, Bound::kUnknown);
}

TEST(ImpossibleData, AGraphLaunchThatLostNodesIsNamed) {
  const auto launches = [](int nodes_of_second, int second_costs) {
    Events events{call("cudaGraphLaunch", 0, 50, 1), call("cudaGraphLaunch", 1000, second_costs, 2)};
    for (int n = 0; n < 40; ++n) events.push_back(kernel("node", 60 + 10 * n, 10, 1));
    for (int n = 0; n < nodes_of_second; ++n) events.push_back(kernel("node", 1060 + 10 * n, 10, 2));
    return codes(read(events));
  };
  EXPECT_THAT(launches(5, 50), ElementsAre("lost-kernels"));
  EXPECT_THAT(launches(5, 10), IsEmpty());  // A smaller graph.
}

TEST(SoundOddities, NeedNoRepair) {
  const std::vector<Events> oddities{
      {launch(800, 4), kernel("instant", 810, 0, 4)},
      {launch(750, 4), kernel("starts early", 766, 30, 4)},
      {call("cudaGraphLaunch", 790, 5, 4), kernel("node", 800, 150, 4), kernel("covered node", 810, 20, 4)},
      {launch(750, 4), kernel("other stream", 760, 5, 4, 9)},
      {call("cudaStreamBeginCapture", 800, 1, 4), launch(810, 5), call("cudaStreamEndCapture", 820, 1, 6)},
      {call("cudaMemsetAsync", 800, 1, 4)},
      {launch(800, 4), span("cuda_driver", "cuLaunchKernel", 801, 2, id(5)), kernel("k", 810, 5, 5)},
      {launch(800, 4), span("cuda_driver", "cuLaunchKernel", 801, 2, id(4)), kernel("k", 810, 5, 4)},
  };
  for (const Events& oddity : oddities) EXPECT_THAT(codes(with_more(oddity)), IsEmpty()) << oddity.back();
}

}  // namespace
}  // namespace hotstep::test
