#include "cli/input.h"

#include <fmt/format.h>

#include "base/error.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/progress.h"
#include "import/kineto/reader.h"
#include "import/run_folder.h"
#include "io/file.h"
#include "io/system.h"
#include "io/write.h"
#include "output/text.h"

namespace hotstep::cli {
namespace {

// Past this, reading and collecting, which take turns, set the pace.
constexpr unsigned kMostUsefulThreads = 16;

FolderChoice choose_input(const std::vector<std::string>& paths) {
  if (paths.size() > 1) throw Error(fmt::format("{} paths were given; pass one trace at a time", paths.size()));
  const std::string& path = paths.front();
  try {
    return is_folder(path) ? choose_trace(path) : FolderChoice{path};
  } catch (const Error& error) {
    throw Error(fmt::format("{}: {}", path, error.what()));
  }
}

AnalysisOptions analysis_options(const TraceFlags& flags) {
  AnalysisOptions options{
      flags.step_marker, {}, flags.threads > 0 ? flags.threads : std::min(usable_cores(), kMostUsefulThreads)};
  for (const std::string& rule : flags.phases) {
    const std::size_t equals = rule.find('=');
    if (equals == 0 || equals == kNotFound || equals + 1 == rule.size()) {
      throw Error(fmt::format("--phase '{}' must have the form NAME=TEXT, as in --phase denoiser=MyModel", rule));
    }
    options.phases.push_back({rule.substr(0, equals), rule.substr(equals + 1)});
  }
  return options;
}

Trace load(const FolderChoice& input, const TraceFlags& flags, unsigned threads) {
  ProgressBar bar;
  const auto show = [&](std::uint64_t done, std::uint64_t total) { bar.show(done, total); };
  Trace trace =
      kineto::read_trace(open_file(input.trace, show), {.threads = threads, .max_memory_mib = flags.max_memory_mib});
  trace.warnings.insert(trace.warnings.end(), input.warnings.begin(), input.warnings.end());
  if (flags.strict && !trace.warnings.empty()) {
    std::string codes;
    for (const Warning& warning : trace.warnings) codes += (codes.empty() ? "" : ", ") + warning.code;
    const std::string& message = trace.warnings.front().message;
    const std::size_t place_end = message.rfind("). ");
    throw Error(fmt::format("--strict refuses a damaged trace [{}]: {}", codes,
                            place_end == kNotFound ? message : message.substr(0, place_end + 1)));
  }
  return trace;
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
  command.add_option("PATH", paths, "A profiler trace (JSON, gzip or zstd), a run folder, or - for standard input")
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

void run_on_trace(const TraceFlags& flags, const OutputFlags& output, const Render& render) {
  const AnalysisOptions options = analysis_options(flags);
  const FolderChoice input = choose_input(flags.paths);
  const std::string& path = input.trace;
  const std::string name = path == "-" ? "standard input" : path;
  std::string result;
  try {
    refuse_to_overwrite(path, output.file);
    const Trace trace = load(input, flags, options.threads);
    const Analysis analysis(trace, options);
    result = render(analysis, name.substr(name.rfind('/') + 1), options.threads);
    write_to_stderr(warnings_text(trace.warnings, {.colour = wants_colour(Channel::kError)}));
  } catch (const Error& error) {
    throw Error(fmt::format("{}: {}", name, error.what()));
  }
  if (input.other_traces > 0) {
    write_to_stderr(printable(fmt::format("hotstep: this is {}; the folder holds {}, which you can pass by name", path,
                                          counted(input.other_traces, "more trace"))) +
                    "\n");
  }
  write_result(output.file, result);
}

}  // namespace hotstep::cli
