#include "replay/model.h"
#include "support.h"

namespace hotstep::test {
namespace {

// Two kernels of 300 us. Between them the host waits for the first, and then works for 300 us while the device idles.
Events wait_then_work() {
  return {frame("app.py(1): main", 0, 935),    launch(10, 1),
          kernel("first_kernel", 20, 300, 1),  frame("app.py(5): peek", 40, 285),
          op("aten::item", 45, 280),           call("cudaStreamSynchronize", 50, 275, 2),
          frame("app.py(9): walk", 325, 300),  launch(625, 3),
          kernel("second_kernel", 635, 300, 3)};
}

class Replay : public testing::Test {
 protected:
  [[nodiscard]] double saved_us(const replay::Edits& edits) const {
    return static_cast<double>(model_.predict(edits).saving) / kUs;
  }

  Trace trace_ = read(wait_then_work());
  Analysis analysis_{trace_, {}};
  replay::Model model_{analysis_};
};

TEST_F(Replay, WithNoEditItReproducesTheRun) {
  EXPECT_EQ(model_.fidelity().replayed, 935 * kUs);
  EXPECT_EQ(saved_us({}), 0);
}

TEST_F(Replay, ADroppedSyncLetsTheHostWorkBesideTheKernel) {
  // The host keeps the 5 us that the call itself costs.
  EXPECT_EQ(saved_us({{"--drop-sync", "peek"}}), 270);
  EXPECT_EQ(saved_us({{"--drop-sync-id", "1"}}), 270);
}

TEST_F(Replay, SavingsDoNotAddUp) {
  const replay::Edit no_walk{"--host-speedup", "walk", replay::kRemoved};
  EXPECT_EQ(saved_us({{"--host-speedup", "walk", 2}}), 150);
  EXPECT_EQ(saved_us({no_walk}), 300);
  // The device was idle for only 315 us between the two.
  EXPECT_NEAR(saved_us({no_walk, {"--drop-sync", "peek"}}), 315, 2);
}

TEST_F(Replay, AFasterKernelHelpsOnlyWhileSomethingWaitsForIt) {
  const replay::Edit faster{"--device-speedup", "first_kernel", 3};
  EXPECT_EQ(saved_us({faster}), 200);
  EXPECT_EQ(saved_us({faster, {"--drop-sync", "peek"}}), 270);
  EXPECT_EQ(saved_us({{"--device-speedup", "first_kernel", 0.5}}), -300);
}

TEST_F(Replay, TheCriticalPathAddsUpToTheRun) {
  const replay::CriticalPath path = model_.critical_path({});
  EXPECT_EQ(path.total(replay::PathKind::kCompute), 600 * kUs);
  EXPECT_EQ(std::accumulate(path.totals.begin(), path.totals.end(), Nanos{0}), 935 * kUs);
}

TEST_F(Replay, AnEditThatCannotApplyIsRefusedOrNoted) {
  EXPECT_THROW(std::ignore = saved_us({{"--fuse", "walk"}}), Error);
  EXPECT_THROW(std::ignore = saved_us({{"--drop-sync", "first_kernel"}}), Error);
  EXPECT_THROW(std::ignore = saved_us({{"--drop-sync-id", "2"}}), Error);
  EXPECT_THAT(model_.predict({{"--drop-sync", "walk"}}).notes,
              testing::ElementsAre(testing::HasSubstr("no host wait")));
}

TEST(EditKinds, EachParsesToWhatItPrints) {
  for (const replay::EditKind& kind : replay::all_edit_kinds()) {
    const std::string value = kind.has_factor() ? "a=b=2.5" : "a=b";
    const replay::Edit edit = replay::parse_edit(kind.flag, value);
    EXPECT_EQ(edit.text, "a=b");
    EXPECT_THAT(replay::as_arguments({edit}), testing::ElementsAre(kind.flag, value));
  }
}

}  // namespace

}  // namespace hotstep::test
