#include <fmt/format.h>

#include <span>
#include <utility>

#include "base/text.h"
#include "base/units.h"
#include "import/compile/autotune.h"
#include "import/compile/blocks.h"
#include "import/compile/log_line.h"
#include "import/compile/messages.h"
#include "import/compile/readers.h"
#include "import/json/walk.h"

namespace hotstep::compile {
namespace {

using json::member;
using json::text_of;

struct Record {
  std::string_view kind;
  std::string_view body;  // The kind's value.
  std::string id;
  std::span<const std::string_view> payload;

  [[nodiscard]] text::Lines payload_lines() const {
    text::Lines lines;
    for (const std::string_view line : payload) lines.push_back(line.substr(line.starts_with('\t') ? 1 : 0));
    return lines;
  }
  // For JSON, in which the tabs do no harm.
  [[nodiscard]] std::string_view payload_text() const {
    return payload.empty() ? "" : trim(text::through(payload.front(), payload.back()));
  }
};

// Seconds, from microseconds where the record has them. Anything over a year is no time.
Seconds time_in(std::string_view object, std::string_view micros, std::string_view seconds = {}) {
  Seconds time = json::to_number(member(object, micros));
  time = time ? *time / 1e6 : json::to_number(member(object, seconds));
  return time >= 0 && time < 3e7 ? time : std::nullopt;
}

void add(Seconds& sum, double more) { sum = sum.value_or(0) + more; }

class ProcessReader {
 public:
  void take(const Record& record) {
    const std::string_view kind = record.kind;
    if (kind == "str") {
      if (const std::vector<std::string_view> pair = json::items(record.body); pair.size() == 2)
        strings_[std::string(pair[1])] = text_of(pair[0]);
    } else if (kind == "dynamo_start") {
      start(record);
    } else if (kind == "describe_source") {
      pending_[record.id].blocks.add(text_of(member(record.body, "source")));
    } else if (kind == "chromium_event") {
      take_event(record);
    } else if (kind == "artifact") {
      take_artifact(record, text_of(member(record.body, "name")));
    } else if (contains(kind, "compilation_metrics")) {
      take_metrics(record);
    }
  }

  CompileProcess finish(std::optional<std::uint64_t> rank, std::vector<Warning>& warnings) {
    std::uint64_t unfinished = 0;
    for (auto& [id, pending] : pending_) {
      if (!pending.is_started) continue;
      ++unfinished;
      close(id, pending);
    }
    if (unfinished > 0) {
      warnings.push_back(
          {"compile-unfinished",
           fmt::format("{} began and never ended, so its time is missing. The log was cut short, or is from torch 2.3.",
                       counted(unfinished, "compile")),
           false, unfinished});
    }
    // Before 2.6, a restart's reason is all that the log has of a break.
    if (process_.breaks.empty()) process_.breaks = std::move(unplaced_breaks_);
    process_.rank = rank;
    process_.is_structured = true;
    process_.logs_breaks = unfinished == 0 || !process_.breaks.empty();
    return std::move(process_);
  }

 private:
  struct Pending {
    Compile compile;
    BlockCounter blocks;
    std::string guard;
    std::map<std::string, double> open_spans;  // Spans of several threads cross, so each is matched by name.
    std::map<std::string, double> precompiling;
    bool is_started = false;
  };

  void start(const Record& record) {
    Pending& pending = pending_[record.id];
    pending.is_started = true;
    const std::vector<std::string_view> stack = json::items(member(record.body, "stack"));
    const auto file = stack.empty() ? strings_.end() : strings_.find(std::string(member(stack.back(), "filename")));
    if (file == strings_.end()) return;
    pending.compile.site = {file->second,
                            static_cast<std::uint32_t>(json::to_integer(member(stack.back(), "line")).value_or(0)),
                            plain_function(text_of(member(stack.back(), "name"))), false};
  }

  void take_event(const Record& record) {
    const std::string_view event = record.payload_text();
    const std::string name = text_of(member(event, "name"));
    const bool autotunes = name.ends_with("_template_autotuning") || name.ends_with("_template_precompiling");
    const std::optional<double> now = json::to_number(member(event, "ts"));
    if (!now || (!autotunes &&
                 !is_any(name, {"bytecode_tracing", "build_guards", "code_gen", "AOTAutogradCache.inductor_load"})))
      return;
    Pending& pending = pending_[record.id];
    if (member(event, "ph") == "\"B\"") pending.open_spans[name] = *now;
    const auto began =
        member(event, "ph") == "\"E\"" ? pending.open_spans.extract(name) : decltype(pending.open_spans)::node_type{};
    if (!began) return;
    const double seconds = std::clamp((*now - began.mapped()) / 1e6, 0.0, 3e7);
    CompileTimes& times = pending.compile.times;
    if (name == "bytecode_tracing") add(times.tracing, seconds);
    if (name == "build_guards") add(times.guards, seconds);
    if (name == "AOTAutogradCache.inductor_load") add(times.cache_load, seconds);
    if (!autotunes) return;
    add(times.autotuning, seconds);
    add(times.autotuning_in_codegen, pending.open_spans.contains("code_gen") ? seconds : 0);
    const std::string op(text::before(name, "_template_"));
    pending.precompiling[op] += seconds;
    if (name.ends_with("_autotuning"))
      add_autotuning(op, member(event, "args"), std::exchange(pending.precompiling[op], 0));
  }

  void add_autotuning(const std::string& op, std::string_view args, double seconds) {
    const std::string stats = text_of(member(args, "autotune_choices_stats"));
    AutotuneTable& table = process_.autotuning.emplace_back(AutotuneTable{op, text_of(member(args, "autotune_shape")),
                                                                          text_of(member(stats, "best_kernel")),
                                                                          json::to_number(member(stats, "best_time"))});
    table.seconds = seconds;
    if (!table.best.empty() && is_library_choice(table.best))
      std::tie(table.library, table.library_ms) = std::pair(table.best, table.best_ms);
  }

  void take_artifact(const Record& record, std::string_view name) {
    const std::string_view payload = record.payload_text();
    if (name == "dynamo_graph_break_reason")
      add_graph_break(read_graph_break(record.payload_lines()), record.id, process_.breaks);
    if (name == "recompile_reasons") {
      // 2.14 writes a single reason as bare text.
      const bool is_list = payload.starts_with('[') && json::scan_value(payload, 0).sound();
      const std::vector<std::string_view> reasons = is_list ? json::items(payload) : text::Lines{};
      pending_[record.id].guard =
          guard_in(reasons.empty() ? std::string(is_list ? "" : payload) : text_of(reasons.front()));
    }
    if (!starts_with_any(name, {"fx_graph_cache_", "aotautograd_cache_"})) return;
    const std::string state = name.ends_with("_hash") ? text_of(member(payload, "cache_state"))
                                                      : std::string(name.substr(name.rfind('_') + 1));
    if (!is_any(state, {"hit", "miss", "bypass"})) return;
    std::optional<CacheUse>& cache = name.starts_with("fx") ? process_.graph_cache : process_.autograd_cache;
    CacheUse& use = cache ? *cache : cache.emplace();
    use.hits += state == "hit" ? 1 : 0;
    use.misses += state == "miss" ? 1 : 0;
    use.bypasses += state == "bypass" ? 1 : 0;
    if (state == "bypass" && process_.bypass_reason.empty())
      process_.bypass_reason = text_of(member(payload, "cache_bypass_reason"));
  }

  void take_metrics(const Record& record) {
    // Most of its text is settings, which each look-up would scan again.
    std::string metrics = "{";
    json::for_each_item(record.body, [&](std::string_view key, std::string_view value) {
      if (value != "null" && !contains_any(key, {"config", "stack_trace", "shapes"}))
        metrics += fmt::format("\"{}\":{},", key, value);
    });
    metrics.back() = '}';
    Pending& pending = pending_[record.id];
    Compile& compile = pending.compile;
    compile.finished = true;
    if (record.kind.starts_with("bwd_")) compile.kind = CompileKind::kBackward;
    if (record.kind.ends_with("_runtime")) compile.kind = CompileKind::kFirstRun;
    read_times(metrics, compile);
    if (const std::string file = text_of(member(metrics, "co_filename")); !file.empty())
      compile.site = {file, static_cast<std::uint32_t>(json::to_integer(member(metrics, "co_firstlineno")).value_or(0)),
                      plain_function(text_of(member(metrics, "co_name"))), false};
    compile.graph_ops = text::count_in(member(metrics, "graph_op_count"));
    const std::string failure = text_of(member(metrics, "fail_reason"));
    compile.failure = text::before(failure, "\n");
    if (pending.guard.empty()) pending.guard = guard_in(text_of(member(metrics, "recompile_reason")));
    if (const std::string reason = skipped_graph_reason(text_of(member(metrics, "cudagraph_skip_reason")));
        !reason.empty())
      ++process_.skipped_graphs[reason];
    for (const std::string_view reason : json::items(member(metrics, "restart_reasons")))
      add_graph_break(
          {.reason = std::string(text::before(text::before(text_of(reason), "\n"), " For more information"))},
          record.id, unplaced_breaks_);

    const std::string guard = pending.guard;
    close(record.id, pending);
    pending_.erase(record.id);
    if (contains_any(text::before(failure, "\n"), {"recompile limit", "recompile_limit", "cache_size_limit"})) {
      process_.limits.push_back({process_.compiles.back().site, guard,
                                 contains(failure, "cache_size_limit") ? "cache_size_limit" : "recompile_limit",
                                 text::count_in(text::before(text::after(failure, "set to ").value_or(""), ")"))});
    }
  }

  static void read_times(std::string_view metrics, Compile& compile) {
    CompileTimes& times = compile.times;
    times.backend = time_in(metrics, "aot_autograd_cumulative_compile_time_us", "backend_compile_time_s");
    times.inductor = time_in(metrics, "inductor_cumulative_compile_time_us", "inductor_compile_time_s");
    times.codegen = time_in(metrics, "inductor_code_gen_cumulative_compile_time_us", "code_gen_time_s");
    times.total = time_in(metrics, "duration_us", "entire_frame_compile_time_s");
    if (!times.total) times.total = times.inductor;
    times.before_restart = time_in(metrics, "dynamo_compile_time_before_restart_us", "dynamo_time_before_restart_s");
    if (const Seconds time = time_in(metrics, compile.kind == CompileKind::kFirstRun ? "runtime_triton_autotune_time_us"
                                                                                     : "compile_time_autotune_time_us"))
      times.autotuning = time;
  }

  void close(const std::string& id, Pending& pending) {
    Compile& compile = pending.compile;
    compile.id = id;
    pending.blocks.finish(compile);
    // A refused compile, and a backward pass, do not name their function.
    std::optional<SourceLine>& known_site = site_of_frame_[id.substr(0, id.rfind('/'))];
    if (!compile.site) compile.site = known_site;
    known_site = compile.site;
    if (compile.kind == CompileKind::kForward && contains(id, "/") && !id.ends_with("/0"))
      process_.recompiles.push_back({id, compile.site, pending.guard});
    process_.compiles.push_back(std::move(compile));
  }

  CompileProcess process_;
  std::map<std::string, std::string> strings_;
  std::map<std::string, Pending> pending_;
  std::map<std::string, std::optional<SourceLine>> site_of_frame_;
  std::vector<GraphBreak> unplaced_breaks_;
};

// The first key is the kind. A record of a kind that is not needed is not looked into.
bool is_needed(std::string_view object) {
  const std::string_view kind = text::before(object.substr(2), "\"");
  return is_any(kind, {"str", "dynamo_start", "describe_source", "chromium_event", "artifact"}) ||
         contains(kind, "compilation_metrics");
}

Record read_record(std::string_view object, std::optional<std::uint64_t>& rank) {
  Record record;
  json::for_each_item(object, [&](std::string_view key, std::string_view value) {
    if (record.kind.empty()) std::tie(record.kind, record.body) = std::pair(key, value);
    if (key == "rank" && value != "null") rank = text::count_in(value);
    if (value == "null" || !is_any(key, {"compiled_autograd_id", "frame_id", "frame_compile_id"})) return;
    if (!record.id.empty()) record.id += '/';
    record.id += fmt::format("{}{}", key.starts_with("compiled") ? "!" : "", value);
  });
  return record;
}

}  // namespace

void read_structured_log(text::Lines& lines, CompileLog& log, std::vector<Warning>& warnings) {
  std::map<std::optional<std::uint64_t>, ProcessReader> ranks;
  std::optional<std::uint64_t> rank;
  std::uint64_t damaged = 0;
  for (std::size_t at = 0; at < lines.size(); ++at) {
    const LogLine line = contains(lines[at].substr(0, 640), "] {\"") ? read_log_line(lines[at]) : LogLine{};
    const std::string_view object = trim(line.text);
    if (!line.time || !object.starts_with("{\"")) continue;
    const std::size_t first = at;
    if (contains(object.substr(object.size() - std::min<std::size_t>(object.size(), 80)), "\"has_payload\"")) {
      while (at + 1 < lines.size() && (lines[at + 1].empty() || is_space(lines[at + 1].front()))) ++at;
    }
    if (!object.ends_with('}') || (is_needed(object) && !json::scan_value(object, 0).sound())) {
      ++damaged;
    } else if (is_needed(object)) {
      const bool had_rank = rank.has_value();
      Record record = read_record(object, rank);
      record.payload = std::span(lines).subspan(first + 1, at - first);
      // Records from before the process group began are this rank's too.
      if (auto early = rank && !had_rank ? ranks.extract(std::nullopt) : decltype(ranks)::node_type{})
        ranks[rank] = std::move(early.mapped());
      ranks[rank].take(record);
    }
    std::ranges::fill(std::span(lines).subspan(first, at + 1 - first), std::string_view{});
  }
  for (auto& [one, reader] : ranks) log.processes.push_back(reader.finish(one, warnings));
  if (damaged > 0)
    warnings.push_back({"unreadable-record",
                        fmt::format("{} of the structured log could not be read, and {} left out.",
                                    counted(damaged, "record"), damaged == 1 ? "is" : "are"),
                        true, damaged});
}

}  // namespace hotstep::compile
