#include "analysis/analysis.h"
#include "support.h"

namespace hotstep::test {
namespace {

void add_label(Events& events, std::string_view name, int start, int duration) {
  events.push_back(span("user_annotation", name, start, duration));
}

// Each step takes 100 us: a denoiser, and then a scheduler.
void add_sampler(Events& events, int start, int steps) {
  for (int at = start; at < start + 100 * steps; at += 100) {
    add_label(events, "transformer_forward", at, 70);
    events.push_back(op("aten::mm", at + 10, 50));
    add_label(events, "scheduler_step", at + 80, 20);
    events.push_back(op("aten::add", at + 85, 5));
  }
}

Loop loop_in(const Events& events, const std::string& marker = "") {
  const Trace trace = read(events);
  return Analysis(trace, {.step_marker = marker}).loop;
}

std::vector<Nanos> starts_of(const Loop& loop) {
  std::vector<Nanos> starts;
  for (const Iteration& step : loop.steps) starts.push_back(step.start / kUs);
  return starts;
}

TEST(Steps, RunFromADenoiserToTheEndOfItsScheduler) {
  Events events;
  add_label(events, "encode_prompt", 0, 40);
  add_sampler(events, 50, 3);
  const Loop loop = loop_in(events);
  EXPECT_EQ(loop.source, StepSource::kSchedulerLabel);
  EXPECT_THAT(starts_of(loop), testing::ElementsAre(50, 150, 250));
  EXPECT_EQ(loop.step_at(349 * kUs), 2);
  EXPECT_EQ(loop.step_at(350 * kUs), std::nullopt);
  EXPECT_EQ(loop.step_at(20 * kUs), std::nullopt);
}

TEST(Steps, ANewPromptStartsANewLoop) {
  Events events;
  for (const int start : {0, 1000}) {
    add_label(events, "encode_prompt", start, 40);
    add_sampler(events, start + 50, 2);
  }
  const Loop loop = loop_in(events);
  EXPECT_EQ(loop.calls(), 2);
  EXPECT_THAT(starts_of(loop), testing::ElementsAre(50, 150, 1050, 1150));
}

TEST(Steps, ASamplerInATrainingRunIsOnlyValidation) {
  Events events;
  for (const int step : {0, 1, 2}) {
    add_label(events, fmt::format("ProfilerStep#{}", step), 1000 * step, 1000);
    add_label(events, "Optimizer.step#Adam.step", 1000 * step + 100, 50);
    for (const int at : {110, 120, 130}) events.push_back(op("aten::add_", 1000 * step + at, 5));
  }
  add_sampler(events, 2300, 5);
  const Loop loop = loop_in(events);
  EXPECT_EQ(loop.source, StepSource::kProfilerSteps);
  EXPECT_THAT(starts_of(loop), testing::ElementsAre(0, 1000, 2000));
}

TEST(Steps, WithNoLabelTheRarestRepeatIsTheStep) {
  Events events;
  for (int step = 0; step < 400; step += 100) {
    events.push_back(op("aten::embedding", step, 5));
    for (int layer = 10; layer < 90; layer += 10) events.push_back(op("aten::mm", step + layer, 5));
  }
  const Loop loop = loop_in(events);
  EXPECT_EQ(loop.source, StepSource::kPattern);
  EXPECT_THAT(starts_of(loop), testing::ElementsAre(0, 100, 200, 300));
}

TEST(Steps, AMarkerWinsAndMustMatch) {
  Events events;
  add_sampler(events, 0, 4);
  for (const int at : {75, 275}) events.push_back(op("my::tick", at, 2));
  EXPECT_EQ(loop_in(events, "tick").steps.size(), 2);
  EXPECT_THAT([&] { loop_in(events, "tock"); }, testing::ThrowsMessage<Error>(testing::HasSubstr("my::tick")));
}

TEST(Steps, WorkThatNeverRepeatsHasNone) { EXPECT_THAT(loop_in(three_kernels()).steps, testing::IsEmpty()); }

}  // namespace

}  // namespace hotstep::test
