// Each fault is tried at several run sizes, so that it falls on both readers and across cuts.
#include "base/units.h"
#include "support.h"

namespace hotstep::test {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr std::array<std::size_t, 5> kRunSizes{16, 61, 200, 700, 1 << 20};

bool has_name(const Trace& trace, std::string_view name) {
  for (const StringId id : trace.strings.ids()) {
    if (trace.text(id) == name) return true;
  }
  return false;
}

struct Damage {
  const char* title;
  std::string_view from;
  std::string_view to;
  const char* code;
  std::string_view name = "second";  // Must be among the trace's names afterwards.
};

class TextFault : public testing::TestWithParam<Damage> {};

TEST_P(TextFault, LosesNothingAndWarnsOnce) {
  const Damage& damage = GetParam();
  for (const std::size_t chunk_bytes : kRunSizes) {
    SCOPED_TRACE(chunk_bytes);
    const Trace trace = read(replaced(document(three_kernels()), damage.from, damage.to), {.chunk_bytes = chunk_bytes});
    ASSERT_THAT(codes(trace), ElementsAre(damage.code));
    EXPECT_EQ(trace.warnings.front().count, 1);
    EXPECT_TRUE(trace.warnings.front().repaired);
    EXPECT_THAT(trace.warnings.front().message, HasSubstr("first at byte "));
    EXPECT_EQ(trace.events, 10);
    EXPECT_EQ(trace.wall, 1000 * kUs);
    EXPECT_EQ(device_time(trace), 350 * kUs);
    EXPECT_TRUE(std::ranges::all_of(trace.device_ops, known<CallId>, &DeviceOp::launch));
    EXPECT_TRUE(has_name(trace, damage.name));
  }
}

constexpr std::string_view kArgs = R"("dur": 100.000, "args": {)";

INSTANTIATE_TEST_SUITE_P(
    Kinds, TextFault,
    testing::Values(
        Damage{"OneQuote", "second", R"(se"cond)", "bare-quote", R"(se"cond)"},
        Damage{"QuotedWord", "second", R"(say "hi")", "bare-quote", R"(say "hi")"},
        Damage{"JsonInName", "second", R"({"name": "x", "ts": 3}(1): f)", "bare-quote",
               R"({"name": "x", "ts": 3}(1): f)"},
        Damage{"BraceAfterQuote", "second", R"(f"}(1): g)", "bare-quote", R"(f"}(1): g)"},
        Damage{"ObjectsInName", "second", R"([{"id": 1}, {"id": 2}])", "bare-quote", R"([{"id": 1}, {"id": 2}])"},
        Damage{"ClosersInName", "second", R"(x"}]} y)", "bare-quote", R"(x"}]} y)"},
        Damage{"SeparatorInName", "second", R"(a"},)", "bare-quote", R"(a"},)"},
        Damage{"UnclosedName", R"(second")", "second", "bare-quote"},
        Damage{"QuoteInLastEvent", "third", R"(th"ird)", "bare-quote", R"(th"ird)"},
        Damage{"ListInArgument", kArgs, R"("dur": 100.000, "args": {"kw": "["a", "b"]", )", "bare-quote"},
        Damage{"WindowsPath", "second", R"(C:\users\new\x.py(1): f)", "bad-escape", R"(C:\users\new\x.py(1): f)"},
        Damage{"PathOfValidEscapes", "second", R"(torch\nn\functional.py(1): f)", "bad-escape",
               R"(torch\nn\functional.py(1): f)"},
        Damage{"TrailingBackslash", "second", R"(dir\)", "bad-escape", R"(dir\)"},
        Damage{"Tab", "second", "sec\tond", "control-byte", "sec\tond"},
        Damage{"Newline", "second", "sec\nond", "control-byte", "sec\nond"},
        Damage{"BadUtf8", "second", "s\xc3(\xff", "invalid-utf8", "s\xef\xbf\xbd(\xef\xbf\xbd"},
        Damage{"NoValue", kArgs, R"("dur": 100.000, "args": {"Group": ,)", "missing-value"},
        Damage{"NoLastValue", R"(100.000, "args": {"correlation": 2)", R"(100.000, "args": {"correlation": 2, "x": )",
               "missing-value"},
        Damage{"BareText", kArgs, R"("dur": 100.000, "args": {"GB/s": N/A, )", "unquoted-value"},
        Damage{"BareName", R"("second")", "second", "unquoted-value"},
        Damage{"InfinityInList", kArgs, R"("dur": 100.000, "args": {"x": [1, inf], )", "unquoted-value"},
        Damage{"UnclosedList", kArgs, R"("dur": 100.000, "args": {"x": [1, 2, )", "unquoted-value"},
        Damage{"Infinity", kArgs, R"("dur": 100.000, "args": {"x": -inf, )", "non-finite-number"},
        Damage{"NotANumber", kArgs, R"("dur": 100.000, "args": {"x": NaN, )", "non-finite-number"},
        Damage{"CommaInArgument", kArgs, R"("dur": 100.000, "args": {"x": 7,75, )", "decimal-comma"},
        Damage{"CommaInDuration", R"("dur": 100.000)", R"("dur": 100,000)", "decimal-comma"},
        Damage{"GroupedTime", "3000000000420.000", "3,000,000,000,420.000", "decimal-comma"},
        Damage{"CommaEndsArgs", R"(100.000, "args": {"correlation": 2)", R"(100.000, "args": {"correlation": 2,)",
               "punctuation"},
        Damage{"CommaEndsList", "\n]", ",\n]", "punctuation"},
        Damage{"NoCommaInEvent", R"("second",)", R"("second")", "punctuation"},
        Damage{"QuoteInTrailer", R"("t")", R"("a"b")", "broken-metadata"},
        Damage{"TextInHeader", R"("schemaVersion": 1)", R"("note": it's {"open", "k": "/"x/"")", "broken-metadata"},
        Damage{"GarbageBetweenEvents", "{\"ph\": \"X\", \"cat\": \"kernel\"",
               "W1225 log line\n{\"ph\": \"X\", \"cat\": \"kernel\"", "unreadable-event"}),
    [](const auto& one) { return one.param.title; });

TEST(TextFaults, AreCountedByKind) {
  std::string text = document(three_kernels());
  for (const char* name : {"first", "second", "third"}) text = replaced(text, name, "a\"b");
  const Trace trace = read(replaced(text, "aten::mm", "\x01"));
  ASSERT_THAT(codes(trace), ElementsAre("bare-quote", "control-byte"));
  const std::string first = format_count(text.find("a\"b") - 7);  // The name before it is shorter now.
  EXPECT_THAT(trace.warnings.front().message,
              HasSubstr("3 strings with a bare or missing quote (first at byte " + first + ")"));
}

TEST(TextFaults, AnEventWithNoUsableTimeIsSetAside) {
  const Trace trace = read(replaced(document(three_kernels()), R"("dur": 100.000)", R"("dur": nan)"));
  EXPECT_THAT(codes(trace), ElementsAre("non-finite-number", "unreadable-event", "lost-kernels"));
  EXPECT_EQ(device_time(trace), 250 * kUs);
}

TEST(TextFaults, ATornEventTakesNoNeighbourWithIt) {
  for (const char* torn :
       {R"({"ph": "X", "name": "torn", "ts": 3000000000001, "dur": 2)", R"({"ph": "X", "name": "to)", "]", "{{{"}) {
    Events events = three_kernels();
    events[3].insert(0, torn);
    const Trace trace = read(events);
    EXPECT_THAT(codes(trace), Contains("unreadable-event")) << torn;
    EXPECT_EQ(trace.events, 10) << torn;
    EXPECT_EQ(device_time(trace), 350 * kUs) << torn;
  }
}

TEST(TextFaults, AListInADamagedEventDoesNotEndTheTrace) {
  std::string text = replaced(document(three_kernels()), R"("args": {})", R"("args": {"kw": [{"b": 1}], "c": 2})");
  while (text.find(".000") != std::string::npos) text = replaced(text, ".000", ",000");
  for (const std::size_t chunk_bytes : kRunSizes)
    EXPECT_EQ(device_time(read(text, {.chunk_bytes = chunk_bytes})), 350 * kUs);
}

TEST(TextFaults, AKernelThatLostItsCategoryIsStillAKernel) {
  const Trace trace =
      read({launch(0, 1), replaced(span("?", "k", 10, 5, R"("correlation": 1, "stream": 7)"), R"("?")", "")});
  EXPECT_EQ(device_time(trace), 5 * kUs);
}

TEST(TextFaults, BrokenMetadataLeavesTheRestOfIt) {
  const std::string header =
      R"("a": "x"y", "deviceProperties": [{"id": 0, "name": "GPU"}], "b": {, "distributedInfo": {"rank": 3})";
  const Trace trace = read(replaced(document(three_kernels()), R"("schemaVersion": 1)", header));
  EXPECT_EQ(trace.devices.front().name, "GPU");
  EXPECT_EQ(trace.rank, 3);
}

TEST(TextFaults, ACutAnywhereKeepsEveryWholeEvent) {
  const std::string whole = document(three_kernels());
  for (std::size_t size = whole.find("}}") + 2; size < whole.size(); ++size) {
    const std::string text = whole.substr(0, size);
    std::size_t events = 0;
    for (std::size_t at = text.find("}}"); at != std::string::npos; at = text.find("}}", at + 2)) ++events;
    const Trace trace = read(text);
    ASSERT_EQ(trace.events, events) << text;
    ASSERT_THAT(codes(trace), Contains(size <= whole.find("\n]") + 1 ? "cut-short" : "broken-metadata")) << text;
  }
}

TEST(TextFaults, ASecondTraceIsNamed) {
  const Trace trace = read(document(three_kernels()) + document(three_kernels()));
  EXPECT_THAT(codes(trace), ElementsAre("second-trace"));
  EXPECT_EQ(trace.events, 10);
}

TEST(TextFaults, BeginAndEndEventsAreNotDroppedSilently) {
  Events events = three_kernels();
  events.emplace_back(R"({"ph": "B", "name": "x", "ts": 3000000000001})");
  EXPECT_THAT(codes(read(events)), ElementsAre("unsupported-phase"));
}

TEST(SoundText, ThatLooksLikeABoundaryIsReadRight) {
  const std::string nested =
      R"("log": [{"ph": "X", "ts": 1, "dur": 9}, {"ph": "X", "ts": 2, "dur": 9}], "s": "}, {\"ph\": \n", )";
  std::string text = replaced(document(three_kernels()), kArgs, std::string(kArgs) + nested);
  text = replaced(
      text, R"("traceName": "t")",
      R"("deviceProperties": [{"id": 0, "name": "GPU"}, {"id": 1}], "z": {"traceEvents": [{"ph": "set\npython a.py:b"}]})");
  text = replaced(text, R"("schemaVersion": 1)", R"("meta": {"traceEvents": []}, "text": "\"traceEvents\": [")");
  for (std::size_t chunk_bytes = 16; chunk_bytes < 900; chunk_bytes += 37) {
    const Trace trace = read(text, {.threads = 3, .chunk_bytes = chunk_bytes});
    ASSERT_THAT(codes(trace), IsEmpty()) << chunk_bytes;
    ASSERT_EQ(trace.events, 10);
    ASSERT_EQ(trace.devices.front().name, "GPU");
  }
}

}  // namespace
}  // namespace hotstep::test
