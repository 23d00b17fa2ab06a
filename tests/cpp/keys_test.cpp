#include "output/json/json.h"
#include "support.h"

namespace hotstep::test {
namespace {

Finding signed_by(std::string_view rule, Finding finding) {
  return (*std::ranges::find(all_rules(), rule, &Rule::id))->sign(std::move(finding));
}

TEST(Keys, NameTheRuleTheCauseAndThePlace) {
  const Finding sync =
      signed_by("sync-in-loop", {.cause = "aten::item aten::to", .site = SourceLine{"/a/b/net.py", 7, "step"}});
  EXPECT_EQ(sync.key(), "sync-in-loop/aten::item+aten::to@net.py:step");
  EXPECT_EQ(sync.key(KeyDetail::kWithoutFile), "sync-in-loop/aten::item+aten::to@:step");
  EXPECT_EQ(sync.key(KeyDetail::kWithoutPlace), "sync-in-loop/aten::item+aten::to");
  EXPECT_EQ(signed_by("launch-bound", {.label = "decode"}).key(), "launch-bound@decode");
  EXPECT_EQ(signed_by("cold-cache", {}).key(), "cold-cache");
}

TEST(Keys, IgnoreWordingLinesFoldersVendorsAndIndices) {
  const Finding one{
      .cause = "hipMemcpy cuda:0", .title = "One", .site = SourceLine{"/a/net.py", 7, "step"}, .fix = "A"};
  const Finding other{
      .cause = "cudaMemcpy cuda:3", .title = "Two", .site = SourceLine{"C:\\b\\net.py", 90, "step"}, .fix = "B"};
  EXPECT_EQ(signed_by("sync-in-loop", one).key(), signed_by("sync-in-loop", other).key());
  EXPECT_NE(signed_by("sync-in-loop", one).key(), signed_by("sync-outside-loop", one).key());
}

TEST(Keys, DropIdsAndSizesButKeepTheDigitsOfAClass) {
  EXPECT_EQ(steady_cause("resize 512x512"), "resize");
  EXPECT_EQ(steady_cause("job_7f3a"), steady_cause("job_c91d"));
  EXPECT_NE(steady_cause("Encoder"), steady_cause("Encoder2"));
  EXPECT_NE(steady_cause("aten::conv2d"), steady_cause("aten::conv3d"));
}

TEST(Keys, SurviveBeingSaved) {
  const Findings findings{signed_by("host-overhead", {.cause = "a@b/c", .label = "x@y/z"}),
                          signed_by("host-overhead", {.label = "x/y"}),
                          signed_by("graph-break", {.cause = "branch", .site = SourceLine{"a@b.py", 1, "f"}})};
  JsonWriter json;
  json.object({}, [&] { write_findings(json, findings); });
  const Summary saved = read_summary(json.finish());
  ASSERT_EQ(saved.findings.size(), findings.size());
  for (std::size_t at = 0; at < findings.size(); ++at) EXPECT_EQ(saved.findings[at].key(), findings[at].key());
}

// These titles are those of a release, so they must not follow later rewording.
TEST(Keys, ComeFromTheTitleWhereAReportHasNone) {
  const std::vector<std::pair<std::string, std::string>> causes{
      {"Sync by aten::nonzero and aten::item in f (a.py:3)", "aten::nonzero+aten::item"},
      {"Sync by hipStreamSynchronize", "cudaStreamSynchronize"},
      {"The same upload in every step, by aten::to in f (a.py:1)", "aten::to"},
      {"Host work by named_modules in f (a.py:1)", "named_modules"},
      {"Host work in f (a.py:1)", ""},
      {"Host work between operators in f (a.py:1)", "between-launches"},
      {"Data is loaded in the main process", "main-process"},
      {"The data loader's workers fall behind", "workers"},
      {"Compilation goes on after the first steps", "later-steps"},
      {"Compilation or autotuning was recorded", "first-steps"},
      {"Copies from pageable memory in f (a.py:1)", "to-device"},
      {"Copies to pageable memory", "to-host"},
      {"Every step copies the same amount to the host in f (a.py:1)", "to-host"},
      {"Offloading copies for T5EncoderModel to the host", "to-host+offloading+T5EncoderModel"},
      {"Memory on cuda:1 grows by 64.0 MiB a step", "cuda"},
      {"aten::mm on 8x8, 8x8 reaches 2.0% of the device's peak", "aten::mm"},
      {"The host may be waiting for the device inside aten::copy_", "aten::copy"},
      {"CUDA graphs were skipped: mutated inputs (2 instances)", "mutated+inputs"},
      {"CUDA graphs were skipped: cpu device (arg1_1)", "cpu+device"},
      {"Host work by load and resize in f (a.py:1)", "load+resize"},
      {"Host work by log in file in f (a.py:1)", "log+in+file"},
      {"The host cannot feed the device in the denoiser", ""},
  };
  for (const auto& [title, cause] : causes) EXPECT_EQ(cause_in_old_title(title, "f"), cause) << title;
}

}  // namespace

}  // namespace hotstep::test
