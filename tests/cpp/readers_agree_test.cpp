// Property: on valid input the fast reader, the tolerant reader and any number of threads give one report.
#include <random>

#include "output/json/json.h"
#include "support.h"

namespace hotstep::test {
namespace {

class TraceGenerator {
 public:
  explicit TraceGenerator(unsigned seed) : random_(seed) {}

  std::string trace(int events) {
    std::string text = "{" + member("first", value(0)) + "," + member("traceEvents", "[");
    for (int n = 0; n < events; ++n) text += (n > 0 ? "," : "") + space() + event(n) + space();
    return text + "]," + member("extra", value(0)) + "}";
  }

 private:
  std::size_t below(std::size_t limit) { return random_() % limit; }
  std::string one_of(std::initializer_list<const char*> choices) { return choices.begin()[below(choices.size())]; }
  std::string space() { return one_of({"", "", " ", "\n  ", "\r\n\t"}); }
  std::string member(const std::string& key, const std::string& json) {
    return space() + '"' + key + '"' + space() + ':' + space() + json;
  }

  std::string string() {
    std::string text = "\"";
    for (std::size_t left = below(4) + 1; left > 0; --left) {
      text += one_of(
          {"aten::mm", "a.py(3): f", "}, {", R"(\"ph\": )", R"(\\)", R"(\u00e9)", "\xe2\x82\xac", "]", R"(\/)", " "});
    }
    return text + (below(40) == 0 ? R"( \n")" : "\"");
  }

  std::string value(int depth) {
    const std::size_t kind = below(depth < 3 ? 5 : 3);
    if (kind == 0) return string();
    if (kind < 3) return one_of({"0", "-1.5e+3", "null", "true", "18446744073709551615", "[]", "{}"});
    std::string items;
    for (std::size_t left = below(3) + 1; left > 0; --left) {
      items += kind == 3 ? value(depth + 1) : member(one_of({"ph", "name", "ts", "x"}), value(depth + 1));
      if (left > 1) items += "," + space();
    }
    return kind == 3 ? "[" + items + "]" : "{" + items + "}";
  }

  std::string event(int n) {
    const std::string category = one_of({"cpu_op", "python_function", "user_annotation", "kernel", "cuda_runtime"});
    const std::string args = member("other", value(0)) + "," +
                             member("correlation", std::to_string(category == "kernel" ? n / 2 : n)) + "," +
                             member("Input Dims", one_of({"[[1, 2]]", "[ [3], [] ]"}));
    std::vector<std::string> members{
        member("ph", "\"X\""),
        member("cat", '"' + category + '"'),
        member("name", string()),
        member("pid", one_of({"1", "\"1\""})),
        member("tid", one_of({"1", "2"})),
        member("ts", std::to_string(1'000'000 + 20 * n) + one_of({"", ".5", ".125", ".0e0"})),
        member("dur", one_of({"0", "3.25", "\"7\"", "1e1"})),
        member("args", "{" + args + "}")};
    std::ranges::shuffle(members, random_);
    return fmt::format("{{{}{}}}", fmt::join(members, ","), space());
  }

  std::mt19937 random_;
};

TEST(Readers, AgreeOnValidInput) {
  constexpr int kEvents = 60;
  for (unsigned seed = 0; seed < 100; ++seed) {
    SCOPED_TRACE(seed);
    const std::string text = TraceGenerator(seed).trace(kEvents);
    const auto report = [&](const ReadOptions& options) {
      Trace trace = read(text, options);
      EXPECT_EQ(trace.events, kEvents);
      EXPECT_THAT(codes(trace), testing::IsEmpty());
      Report whole;
      whole.add_run({}, std::move(trace), {.threads = options.threads});
      return to_json(whole);
    };
    const std::string tolerant = report({.use_fast_path = false});
    ASSERT_EQ(report({}), tolerant);
    ASSERT_EQ(report({.threads = 4, .chunk_bytes = 64 + std::size_t{seed} * 13}), tolerant);
  }
}

}  // namespace
}  // namespace hotstep::test
