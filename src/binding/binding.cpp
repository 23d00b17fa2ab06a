// The C functions that the Python package calls through ctypes. They depend on no Python version, and hold no logic.
#include <cstring>
#include <mutex>

#include "base/error.h"
#include "driver/inputs.h"
#include "output/export/linked_tables.h"
#include "output/html/page.h"
#include "output/json/json.h"
#include "output/text/text.h"

namespace hotstep {
namespace {

using Arguments = std::vector<std::string>;

// Arguments come in pairs, each a key and its value.
InputOptions options_from(const Arguments& pairs) {
  InputOptions options;
  for (std::size_t at = 0; at + 1 < pairs.size(); at += 2) {
    const auto& [key, value] = std::tie(pairs[at], pairs[at + 1]);
    if (key == "path") options.paths.push_back(value);
    if (key == "step_marker") options.analysis.step_marker = value;
    if (key == "phase") options.analysis.phases.push_back(parse_phase_rule(value));
    if (key == "threads") options.analysis.threads = static_cast<unsigned>(std::clamp(std::stoi(value), 0, 256));
    if (key == "peak_tflops") options.analysis.peaks.compute = std::stod(value);
    if (key == "peak_tbps") options.analysis.peaks.bandwidth = std::stod(value);
    if (key == "max_memory") options.max_memory_mib = std::stoull(value);
    if (key == "summary") options.summaries.push_back(value);
    if (key == "project_steps") options.report.steps.asked = std::clamp(std::stoll(value), 0LL, 10'000'000LL);
    if (key == "as_recorded") options.report.as_recorded = true;
    if (key == "strict") options.strict = true;
  }
  return options;
}

replay::Edits edits_from(const Arguments& pairs) {
  replay::Edits edits;
  for (std::size_t at = 0; at + 1 < pairs.size(); at += 2)
    edits.push_back(replay::parse_edit(replay::kind_of_flag(pairs[at]), pairs[at + 1]));
  return edits;
}

void describe_column(JsonWriter& json, const views::DataColumn& column) {
  const auto buffer = [&](std::string_view key, const auto& values) {
    json.values(key,
                std::array{reinterpret_cast<std::uintptr_t>(values.data()), values.size() * sizeof(values.front())},
                [&](std::uintptr_t number) { json.field({}, number); });
  };
  json.field("name", column.name);
  json.field("type", std::string_view(std::array{"integer", "real", "text"}.at(static_cast<std::size_t>(column.type))));
  json.field("size", column.size);
  buffer("validity", column.validity);
  buffer("integer", column.integers);
  buffer("real", column.reals);
  buffer("text", column.indices);
  buffer("offsets", column.offsets);
  buffer("characters", column.characters);
}

// The file that a worker reads for each rank.
std::string list_ranks(const Arguments& arguments) {
  const Inputs inputs(options_from(arguments));
  JsonWriter json(JsonWriter::Form::kCompact);
  json.values({}, inputs.several(),
              [&](const Recording& run) { json.field({}, run.manifest.empty() ? run.trace : run.manifest); });
  return json.finish();
}

std::string summarise(const Arguments& arguments) {
  InputOptions options = options_from(arguments);
  const std::string path = std::exchange(options.paths, {}).at(0);
  const unsigned threads = std::max(1U, options.analysis.threads);
  try {
    const std::optional<FolderContent> named = read_one_run(path);
    return Inputs(options).summarise_rank(named ? named->runs.at(0) : Recording{.trace = path}, threads);
  } catch (const Error& error) {
    return failed_rank_summary(error.what(), path);
  }
}

class Session {
 public:
  std::string answer(std::string_view request, const Arguments& arguments) {
    if (request == "open") {
      Inputs inputs(options_from(arguments));
      inputs.fill(report_);
      for (const std::string& remark : inputs.remarks()) remarks_ += "hotstep: " + printable(remark) + "\n";
      return "";
    }
    if (request == "list") return list_ranks(arguments);
    if (request == "summarise") return summarise(arguments);
    if (request == "json") return to_json(report_);
    if (request == "text") return to_text(report_, {.verbose = !arguments.empty()});
    if (request == "warnings") return warnings_text(report_.warnings(), {}) + remarks_;
    if (request == "html") return to_html(report_);
    if (request == "whatif") return whatif_json(make_whatif(*trace_report().baseline, edits_from(arguments)));
    return columns(arguments.at(0));
  }

 private:
  [[nodiscard]] const TraceReport& trace_report() const {
    const RunResult* const run = report_.main_run();
    if (report_.ranks) throw Error("this needs one trace, and these are several ranks; pass one rank's file");
    if (run == nullptr || !run->on_trace) throw Error("this needs one trace");
    return *run->on_trace;
  }

  // The addresses stay valid for as long as the session does.
  std::string columns(const std::string& name) {
    const std::scoped_lock lock(mutex_);
    if (!tables_.contains(name)) tables_.emplace(name, views::build_table(trace_report().analysis, name));
    JsonWriter json(JsonWriter::Form::kCompact);
    json.objects({}, tables_.at(name), [&](const views::DataColumn& column) { describe_column(json, column); });
    return json.finish();
  }

  Report report_;
  std::string remarks_;
  std::mutex mutex_;
  std::map<std::string, views::DataTable> tables_;
};

}  // namespace
}  // namespace hotstep

#pragma GCC visibility push(default)
extern "C" {

void* hotstep_begin() { return std::make_unique<hotstep::Session>().release(); }

void hotstep_end(void* session) { std::default_delete<hotstep::Session>{}(static_cast<hotstep::Session*>(session)); }

// Hands `receive` the answer or, when it returns 1, the error.
int hotstep_ask(void* session, int count, const char** words, void (*receive)(const char*, std::size_t)) {
  try {
    const std::string answer = static_cast<hotstep::Session*>(session)->answer(words[0], {words + 1, words + count});
    receive(answer.data(), answer.size());
    return 0;
  } catch (const std::exception& error) {
    receive(error.what(), std::strlen(error.what()));
    return 1;
  }
}
}
#pragma GCC visibility pop
