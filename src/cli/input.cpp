#include "cli/input.h"

#include <fmt/format.h>

#include "analysis/join/join.h"
#include "base/error.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/progress.h"
#include "import/kineto/reader.h"
#include "io/file.h"
#include "io/sniff.h"
#include "io/system.h"
#include "io/unwrap.h"
#include "io/write.h"
#include "output/text.h"

namespace hotstep::cli {
namespace {

// Past this, reading and collecting, which take turns, set the pace.
constexpr unsigned kMostUsefulThreads = 16;

AnalysisOptions analysis_options(const TraceFlags& flags) {
  AnalysisOptions options{flags.step_marker,
                          {},
                          flags.threads > 0 ? flags.threads : std::min(usable_cores(), kMostUsefulThreads),
                          flags.peaks};
  for (const std::string& rule : flags.phases) {
    const std::size_t equals = rule.find('=');
    if (equals == 0 || equals == kNotFound || equals + 1 == rule.size()) {
      throw Error(fmt::format("--phase '{}' must have the form NAME=TEXT, as in --phase denoiser=MyModel", rule));
    }
    options.phases.push_back({rule.substr(0, equals), rule.substr(equals + 1)});
  }
  return options;
}

void refuse_damage(const std::vector<Warning>& warnings) {
  if (warnings.empty()) return;
  std::string codes;
  for (const Warning& warning : warnings) codes += (codes.empty() ? "" : ", ") + warning.code;
  const std::string& message = warnings.front().message;
  const std::size_t place_end = message.rfind("). ");
  throw Error(fmt::format("--strict refuses a damaged trace [{}]: {}", codes,
                          place_end == kNotFound ? message : message.substr(0, place_end + 1)));
}

}  // namespace

void OutputFlags::add_to(CLI::App& command) {
  command.add_flag("--json", json, "Print one JSON object in place of text");
  command.add_flag("-v,--verbose", verbose, "Show everything in full");
  command.add_option("-o,--output", file, "Write the result to this file, whole or not at all")->type_name("FILE");
}

TextOptions OutputFlags::text_options() const {
  TextOptions options{.verbose = verbose, .colour = file.empty() && wants_colour(Channel::kOutput)};
  if (const unsigned columns = file.empty() ? terminal_columns(Channel::kOutput) : 0; columns > 0) {
    options.width = std::clamp(columns, 60U, 140U);
  }
  return options;
}

void TraceFlags::add_to(CLI::App& command) {
  const auto not_empty = [](const std::string& text) {
    return std::string(text.empty() ? "it must not be empty" : "");
  };
  command.add_option("PATH", paths, "A trace, a run folder, a pasted table or a compile log; - for standard input")
      ->required()
      ->type_name("");
  command.add_option("--step-marker", step_marker, "Part of the name of a span that occurs once in each step")
      ->type_name("TEXT")
      ->check(not_empty);
  command.add_option("--phase", phases, "Count spans that match TEXT as the phase NAME; repeatable")
      ->type_name("NAME=TEXT")
      ->allow_extra_args(false);
  command.add_option("--project-steps", project_steps, "Also scale savings to one call with this many steps")
      ->type_name("N")
      ->check(CLI::Range(1, 10'000'000).description(""));
  command.add_option("--peak-tflops", peaks.compute, "The device's peak TFLOP/s, in place of a known one")
      ->type_name("N")
      ->check(CLI::Range(1e-3, 1e6).description(""));
  command.add_option("--peak-tbps", peaks.bandwidth, "Its peak memory bandwidth in TB/s")
      ->type_name("N")
      ->check(CLI::Range(1e-4, 1e4).description(""));
  command.add_flag("--strict", strict, "Refuse a trace that needs repair or is incomplete");
  command.add_option("--threads", threads, "Threads to use (default: one a core, at most 16)")
      ->type_name("N")
      ->check(CLI::Range(1, 256).description(""));
  command
      .add_option("--max-memory", max_memory_mib,
                  fmt::format("Refuse a trace whose tables need more (default: {})", kDefaultMaxMemoryMib))
      ->type_name("MIB")
      ->check(CLI::Range(1, 1 << 30).description(""));
}

Inputs::Inputs(const TraceFlags& flags, const OutputFlags& output)
    : flags_(flags), output_(output), options_(analysis_options(flags)) {
  for (const std::string& path : flags.paths) {
    naming_failures(path, [&] {
      refuse_to_overwrite(path, output.file);
      std::optional<FolderContent> found = is_folder(path) ? read_folder(path) : read_one_run(path);
      if (!found) return add_file(path);
      std::ranges::move(found->runs, std::back_inserter(content_.runs));
      content_.other_traces += found->other_traces;
      for (const std::string& file : found->files) add_file(file);
    });
  }
  if (flags.strict) refuse_damage(notes_.warnings);
  if (const auto traces =
          std::ranges::count_if(content_.runs, [](const Recording& run) { return !run.pipeline && !run.audit; });
      traces > 1)
    throw Error(fmt::format("{} traces were given; pass one trace at a time", traces));
}

void Inputs::add_file(const std::string& path) {
  refuse_to_overwrite(path, output_.file);
  std::unique_ptr<PeekableSource> source = unwrap(open_file(path));
  if (!may_be_trace(source->head())) {
    const std::string head(source->head());
    std::string bytes = source->read_all(std::min<std::uint64_t>(flags_.max_memory_mib, 4096) << 20U);
    if (source->damage().cut_short || source->damage().corrupt)
      notes_.warnings.push_back(
          {"damaged-archive", fmt::format("{} is cut short or corrupt; what came before is read.", file_name(path))});
    if (read_notes(std::move(bytes), notes_)) return;
    if (!is_regular_file(path)) throw Error(describe_foreign_format(head).value_or(describe_eventless_file(head)));
  }
  if (!is_regular_file(path)) opened_[path] = std::move(source);
  content_.runs.push_back({.trace = path});
}

const Recording& Inputs::one_run() {
  std::vector<Recording>& runs = content_.runs;
  std::erase_if(runs, [](const Recording& run) { return run.trace.empty(); });
  if (runs.empty()) throw Error("this needs a trace, and none of the inputs is one");
  if (runs.size() > 1 && flags_.paths.size() > 1) throw Error("pass one trace at a time");
  content_.other_traces += runs.size() - 1;
  runs.erase(runs.begin(), runs.end() - 1);
  return runs.back();
}

Trace Inputs::read(const std::string& path) const {
  refuse_to_overwrite(path, output_.file);
  ProgressBar bar;
  const auto show = [&](std::uint64_t done, std::uint64_t total) { bar.show(done, total); };
  auto opened = opened_.extract(path);
  return kineto::read_trace(
      opened ? std::move(opened.mapped()) : open_file(path, show),
      {.threads = options_.threads, .max_memory_mib = flags_.max_memory_mib, .keep_log = flags_.keep_log});
}

Trace Inputs::load(const Recording& run) const {
  Trace trace = read(run.trace);
  trace.warnings.insert(trace.warnings.end(), run.warnings.begin(), run.warnings.end());
  if (!run.naming_trace.empty()) {
    refuse_to_overwrite(run.naming_trace, output_.file);
    try {
      join::add_names(trace, read(run.naming_trace));
    } catch (const Error& error) {
      trace.warnings.push_back(
          {"not-joined", fmt::format("no names are taken from {}: {}.", file_name(run.naming_trace), error.what())});
    }
  }
  if (flags_.strict) refuse_damage(trace.warnings);
  return trace;
}

void Inputs::finish(const std::vector<Warning>& warnings, const std::string& result) const {
  write_to_stderr(warnings_text(warnings, {.colour = wants_colour(Channel::kError)}));
  if (content_.other_traces > 0) {
    const auto plain = std::ranges::find_if(content_.runs, [](const Recording& run) { return !run.pipeline; });
    write_to_stderr(printable(fmt::format("hotstep: this is {}; the folder holds {}, which you can pass by name",
                                          (plain != content_.runs.end() ? *plain : content_.runs.back()).trace,
                                          counted(content_.other_traces, "more trace"))) +
                    "\n");
  }
  write_result(output_.file, result);
}

void naming_failures(const std::string& path, const std::function<void()>& work) {
  try {
    work();
  } catch (const Error& error) {
    throw Error(fmt::format("{}: {}", path == "-" ? "standard input" : path, error.what()));
  }
}

}  // namespace hotstep::cli
