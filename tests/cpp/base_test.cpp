#include "base/gallop.h"
#include "base/text.h"
#include "base/threads.h"
#include "base/units.h"
#include "import/json/document.h"
#include "import/json/scan.h"
#include "import/kineto/padded_numbers.h"
#include "import/names/names.h"
#include "support.h"

namespace hotstep::test {
namespace {

using testing::ElementsAre;

TEST(IntervalSet, JoinsOverlapsAndFindsHoles) {
  const IntervalSet set({{50, 60}, {0, 10}, {5, 20}, {30, 30}, {20, 25}});
  EXPECT_EQ(set.length(), 35);
  EXPECT_EQ(set.overlap({20, 55}), 10);
  EXPECT_TRUE(set.holds(0));
  EXPECT_FALSE(set.holds(25));
  const IntervalSet holes = set.holes_in({10, 70});
  EXPECT_THAT(std::vector(holes.parts().begin(), holes.parts().end()), ElementsAre(Interval{25, 50}, Interval{60, 70}));
}

TEST(Text, IsMeasuredAndCutInATerminalsColumns) {
  EXPECT_EQ(width_of("去噪"), 4);
  EXPECT_EQ(width_of("e\u0301\xff"), 2);
  EXPECT_EQ(shorten("abcdefghijklmnop", 11), "abcdef...op");
  for (std::size_t width = 3; width < 24; ++width) {
    const std::string cut = shorten("去噪a去噪去噪去噪b去噪去噪", width);
    EXPECT_LE(width_of(cut), width);
    EXPECT_GE(width_of(cut), width - 2);
    EXPECT_EQ(printable(cut), cut);
  }
}

TEST(Document, KeepsValuesAsTheyWereWritten) {
  const json::Document root(
      R"( {"a\"b" : [1.500, {"c": true} ] , "path": "x\udcff", "id": 123456789012345678901, "n": NaN} )");
  EXPECT_EQ(root.items.at(0).key, R"(a\"b)");
  EXPECT_EQ(root.items.at(0).raw, R"([1.500, {"c": true} ])");
  EXPECT_TRUE(root.items.at(0).items.at(1)["c"].is_true());
  EXPECT_EQ(root["path"].text(), "x\uFFFD");
  EXPECT_EQ(root["n"].number(), std::nullopt);
  EXPECT_EQ(root["missing"]["deeper"].integer(), std::nullopt);
}

TEST(Document, IsAbsentUnlessAllOfItIsSound) {
  constexpr std::string_view kObject = R"({"a": {"x": 1}, "b" : [["y"]], "c": {"d": null}})";
  for (std::size_t size = 0; size <= kObject.size(); ++size)
    EXPECT_EQ(json::Document(kObject.substr(0, size)).is_object(), size == kObject.size()) << size;
  for (const std::string_view text :
       {R"({"a": ,"b": 1})", R"({"a": 1} {})", R"({"a": [1,]})", R"({"a": 1 2})", R"({"a": tru})", "1"})
    EXPECT_EQ(json::Document(text).raw, "") << text;
  EXPECT_EQ(json::Document(std::string(5000, '[') + std::string(5000, ']')).raw, "");
}

TEST(StringPool, KeepsIdsAndViewsAsItGrows) {
  StringPool pool;
  const std::string_view first = pool[pool.intern("first")];
  for (int round = 0; round < 2; ++round) {
    for (std::size_t n = 0; n < 20'000; ++n) ASSERT_EQ(row(pool.intern(std::to_string(n))), n + 1);
  }
  EXPECT_EQ(first, "first");
}

TEST(Threads, RethrowTheFirstFailure) {
  const auto fail_late = [](std::size_t index) {
    if (index >= 3) throw Error(std::to_string(index));
  };
  EXPECT_THAT([&] { parallel_for(8, 4, fail_late); }, testing::ThrowsMessage<Error>("3"));
}

TEST(Times, KeepEveryNanosecond) {
  EXPECT_EQ(json::to_nanos("1712867402348628.123"), 1'712'867'402'348'628'123);
  EXPECT_EQ(json::to_nanos("6520618853994.64"), 6'520'618'853'994'640);
  EXPECT_EQ(json::to_nanos("12"), 12'000);
  EXPECT_EQ(json::to_nanos("0.0015"), 2);
  EXPECT_EQ(json::to_nanos("1.7128674023486281e+15"), 1'712'867'402'348'628'100);
  EXPECT_EQ(json::to_nanos("5e-05"), 0);
  EXPECT_EQ(json::to_nanos("\"-3.5\""), -3500);
  EXPECT_EQ(json::to_nanos("18446744073709551.615"), kForever);
  for (const char* junk : {"", "null", "12a", "\"\"", "1.2.3", "1e"})
    EXPECT_EQ(json::to_nanos(junk), std::nullopt) << junk;
}

TEST(Times, ReadTheSameEightDigitsAtATime) {
  const std::string digits = "9071234567890123456";
  for (std::size_t whole = 0; whole <= 18; ++whole) {
    for (const char* rest : {"", ".", ".5", ".25", ".001", ".0015", ".123456789", "e2", "x", ":", "/", "\xb9"}) {
      for (const char* lead : {"", "0", "-"}) {
        const std::string token = lead + digits.substr(0, whole) + rest;
        const std::string padded = token + ", 12345678901234567";
        const std::string_view view(padded.data(), token.size());
        const bool is_plain = json::is_number(token) && token.find_first_of("-e") == kNotFound;
        EXPECT_TRUE(is_plain || !kineto::padded::plain_number(view)) << token;
        const std::optional<Nanos> time = kineto::padded::to_nanos(view);
        EXPECT_EQ(time.value_or(json::to_nanos(token).value_or(-1)), json::to_nanos(token).value_or(-1)) << token;
        EXPECT_TRUE(time || !is_plain || whole > 16 || std::string_view(rest).size() > 4) << token;
      }
    }
  }
}

TEST(Gallop, FindsWhatABinarySearchFindsFromAnyHint) {
  std::vector<Interval> items;
  for (Nanos at = 0; at < 40; ++at) items.push_back({at / 3 * 5, 0});
  for (Nanos value = 0; value < 80; ++value) {
    const auto after = std::ranges::upper_bound(items, value, {}, &Interval::start) - items.begin();
    for (std::size_t hint = 0; hint < items.size(); ++hint)
      ASSERT_EQ(last_at_most<&Interval::start>(items, value, hint), static_cast<std::size_t>(after - 1));
  }
}

TEST(Ids, StayDistinctPastDoubles) {
  EXPECT_EQ(json::to_integer("9007199254740993"), 9'007'199'254'740'993);
  EXPECT_NE(json::to_integer("18446744073709551615"), json::to_integer("18446744073709551614"));
  EXPECT_EQ(json::to_integer("\"7.0\""), 7);
  EXPECT_EQ(json::to_integer("7.5"), std::nullopt);
}

TEST(Text, UnescapesSurrogates) {
  EXPECT_EQ(json::unescape(R"(a\"\\\n\u00e9\ud83d\ude00\ud800!)"), "a\"\\\n\xc3\xa9\xf0\x9f\x98\x80\xef\xbf\xbd!");
}

TEST(Text, SpellsOutWhatSteersATerminal) {
  EXPECT_EQ(printable("a\x1b[2J\xc2\x9b\xff\xc3\xa9"), "a\\x1b[2J\\x9b\xef\xbf\xbd\xc3\xa9");
}

TEST(Units, ShowThreeDigits) {
  EXPECT_EQ(format_time(999'700), "1.00 ms");
  EXPECT_EQ(format_time(42'135'000), "42.1 ms");
  EXPECT_EQ(format_time(6'500), "6.5 us");
  EXPECT_EQ(format_bytes(std::int64_t{3} << 29), "1.50 GiB");
  EXPECT_EQ(format_percent(99.7), "99.7%");
  EXPECT_EQ(counted(1200, "launch"), "1,200 launches");
}

TEST(KernelNames, KeepWhatTellsThemApart) {
  EXPECT_EQ(short_kernel_name("void at::native::vectorized_elementwise_kernel<4, at::native::(anonymous namespace)::"
                              "GeluCUDAKernelImpl(at::TensorIteratorBase&)::{lambda()#2}, std::array<char*, 2> >(int)"),
            "vectorized_elementwise_kernel<GeluCUDAKernelImpl>");
  EXPECT_EQ(short_kernel_name("_ZN2ck11fmha_kernelEPf"), "fmha_kernel");
  EXPECT_EQ(short_kernel_name("Memcpy DtoH (Device -> Pinned)"), "Memcpy DtoH (Device -> Pinned)");
}

}  // namespace
}  // namespace hotstep::test
