#include <fmt/format.h>

#include "base/stats.h"
#include "base/units.h"
#include "output/compile.h"
#include "output/text.h"
#include "output/words.h"

namespace hotstep {
namespace {

std::string seconds_text(Seconds time) { return time ? format_seconds(*time) : "?"; }
std::string count_text(std::optional<std::uint64_t> count) { return count ? format_count(*count) : "?"; }
std::string site_text(const std::optional<SourceLine>& site) { return site ? describe(*site) : "(no site)"; }

void write_times(Page& page, const CompileAnalysis& analysis) {
  if (!analysis.phases) return;
  const auto share = [&](double time) { return format_percent(percent(time, *analysis.total)); };
  Table phases{"lrr", {"Phase", "own time", "share"}};
  for (std::size_t at = 0; at < kCompilePhases.size(); ++at) {
    if (const double time = analysis.phases->at(at); time > 0)
      phases.rows.push_back({kCompilePhases.at(at), format_seconds(time), share(time)});
  }
  page.table(phases, phases.rows.size());
  if (const std::optional<CacheUse>& cache = analysis.main.graph_cache)
    page.paragraph("  ", fmt::format("Cache: {} hit, {} missed, {} could not use it.", counted(cache->hits, "graph"),
                                     cache->misses, cache->bypasses));
  Table frames{"wrrrr", {"Frame", "id", "compiles", "time", "share"}};
  for (const FrameTime& frame : first(analysis.frames, page.rows(6, 100)))
    frames.rows.push_back({site_text(frame.site), frame.frame, format_count(frame.compiles),
                           format_seconds(frame.total), share(frame.total)});
  page.table(frames, analysis.frames.size());
}

void write_faults(Page& page, const CompileAnalysis& analysis) {
  Table breaks{"wwr", {"Graph break", "reason", "met"}};
  for (const GraphBreak& one : first(analysis.main.breaks, page.rows(8, 500)))
    breaks.rows.push_back({site_text(one.site), one.reason, format_count(one.count)});
  page.table(breaks, analysis.main.breaks.size());
  Table recompiles{"wlwr", {"Recompile", "id", "guard that failed", "cost"}};
  for (const Recompile& one : first(analysis.main.recompiles, page.rows(8, 500))) {
    recompiles.rows.push_back({site_text(one.site), one.id, one.guard, seconds_text(one.cost)});
  }
  page.table(recompiles, analysis.main.recompiles.size());
  Table failures{"wlw", {"Failed compile", "id", "reason"}};
  for (const Compile* one : first(analysis.failures, page.rows(8, 500)))
    failures.rows.push_back({site_text(one->failure_site()), one->id, one->failure});
  page.table(failures, analysis.failures.size());
}

void write_autotuning(Page& page, const CompileAnalysis& analysis) {
  Table table{"wwrrrrr", {"Autotuned", "winner", "time", "gain", "spent", "pays after", "traced calls"}};
  for (const AutotuneResult& one : first(analysis.autotuning, page.rows(8, 500))) {
    std::string gain = "?";
    std::string pays = one.pays_after_calls ? counted(*one.pays_after_calls, "call") : "?";
    if (one.gain_ms) gain = format_percent(percent(*one.gain_ms, *one.table.library_ms));
    if (one.gain_ms == 0) pays = "never";
    table.rows.push_back({fmt::format("{}({})", one.table.op, one.table.shapes),
                          one.table.best.empty() ? "?" : one.table.best,
                          seconds_text(one.table.best_ms ? Seconds(*one.table.best_ms / 1000) : std::nullopt), gain,
                          seconds_text(one.table.seconds), pays, count_text(one.traced_calls)});
  }
  page.table(table, analysis.autotuning.size());
}

void write_timed(Page& page, const std::string& title, const std::vector<TimedCode>& rows, std::size_t most) {
  Table table{"wrrr", {title, "calls", "own", "with nested"}};
  for (const TimedCode& row : first(rows, most))
    table.rows.push_back({row.name, count_text(row.calls), seconds_text(row.self), seconds_text(row.total)});
  page.table(table, rows.size());
}

std::string break_even(const CompileOutcome& one) {
  if (!one.change) return "?";
  if (one.change->pays_after) return counted(static_cast<std::uint64_t>(*one.change->pays_after), "call");
  return one.change->is_clear() ? "never" : "no clear gain";
}

}  // namespace

void write_compile(Page& page, const CompileReport& report) {
  const CompileAnalysis& analysis = report.analysis;
  const CompileLog& log = analysis.log;
  page.gap();
  page.paragraph({"Compile: ", Tone::kStrong}, report.summary);
  page.gap();
  write_finding_list(page, report.findings, nullptr, 4);
  write_times(page, analysis);
  write_faults(page, analysis);
  write_autotuning(page, analysis);
  const bool is_all_there_is = log.processes.empty();
  write_timed(page, "Tracing time by your function", log.user_functions, page.rows(8, 50));
  write_timed(page, "Bytecode handler", log.bytecodes, page.rows(is_all_there_is ? 20 : 5, log.bytecodes.size()));
  write_timed(page, "Function", log.functions, page.rows(is_all_there_is ? 50 : 10, log.functions.size()));
  page.gap();
  for (const std::string& note : report.notes) page.paragraph("", {note, Tone::kFaint});
}

void write_compile_profiles(Page& page, const Dossier& dossier) {
  const auto time = [](std::optional<Nanos> value) { return value ? format_time(*value) : "?"; };
  Table runs{"wlrrrrrr",
             {"Compiled", "cache", "compiles", "compile time", "first call", "a call", "eager", "pays after"}};
  Table sizes{"wlrr", {"Size", "run", "new compiles", "first call"}};
  for (const CompileOutcome& one : dossier.compile_outcomes()) {
    const CompileProfile& profile = *one.run->recording.compile_profile;
    const CompileAnalysis& analysis = one.run->compile->analysis;
    const std::string name = one.run->recording.pipeline ? one.run->recording.pipeline->name + ", " + profile.variant
                                                         : one.run->recording.name;
    runs.rows.push_back({name, profile.cache, count_text(analysis.count), seconds_text(analysis.total),
                         time(one.first_call), time(one.call), time(one.eager_call), break_even(one)});
    for (const CompileProfile::Size& size : profile.sizes) {
      if (profile.sizes.size() > 1)
        sizes.rows.push_back({size.size, profile.variant + ", " + profile.cache, format_count(size.compiles),
                              seconds_text(size.first_call)});
    }
  }
  page.table(sizes, sizes.rows.size());
  page.table(runs, runs.rows.size());
}

}  // namespace hotstep
