#include "import/manifest/run_folder.h"

#include <fmt/format.h>

#include <utility>

#include "base/error.h"
#include "import/json/walk.h"
#include "import/manifest/audit.h"
#include "import/manifest/compile_profile.h"
#include "import/manifest/pipeline.h"
#include "io/file.h"
#include "io/system.h"

namespace hotstep {
namespace {

using json::member;
using json::text_of;

constexpr std::int64_t kNewestVersion = 1;
constexpr std::size_t kLargestManifest = std::size_t{16} << 20;

struct Manifest {
  std::string text;
  std::string path;
  std::string folder;  // With its closing slash, or empty.
  std::string written;
  std::int64_t rank = -1;

  // Such runs have names of their own, and a report has them all.
  [[nodiscard]] bool is_named() const {
    return std::ranges::any_of(Words{"pipeline", "audit", "compile_profile"},
                               [&](std::string_view key) { return member(text, key).starts_with('{'); });
  }
  [[nodiscard]] std::vector<std::string_view> traces() const { return json::items(member(text, "traces")); }
};

std::optional<Manifest> read_manifest(const std::string& path) {
  const std::string_view name = file_name(path);
  if (!name.starts_with("manifest") || !name.ends_with(".json")) return std::nullopt;
  const std::string bytes = open_file(path)->read_all(kLargestManifest);
  if (!contains(bytes, "\"hotstep-run\"")) return std::nullopt;
  const std::string text(trim(std::string_view(bytes).substr(bytes.starts_with("\xef\xbb\xbf") ? 3 : 0)));
  const std::optional<std::int64_t> version = json::to_integer(member(text, "version"));
  if (!json::scan_value(text, 0).sound() || !version) {
    throw Error(fmt::format("{} is damaged; pass one of the folder's traces instead", name));
  }
  if (*version > kNewestVersion) {
    throw Error(fmt::format("{} has format version {}, and this hotstep reads up to {}; upgrade it", name, *version,
                            kNewestVersion));
  }
  return Manifest{text, path, path.substr(0, path.size() - name.size()), text_of(member(text, "written")),
                  json::to_integer(member(text, "rank")).value_or(-1)};
}

bool is_complete(std::string_view entry) { return member(entry, "complete") == "true"; }

std::string path_of(const Manifest& manifest, std::string_view entry) {
  const std::string file = text_of(member(entry, "file"));
  if (file.empty() || contains(file, "/")) throw Error("its manifest names no trace in the folder");
  return manifest.folder + file;
}

std::vector<Warning> warnings_of(std::string_view entry) {
  std::vector<Warning> warnings;
  if (!is_complete(entry)) {
    warnings.push_back({"run-failed", "the run failed while it was being recorded, so the trace ends where it did."});
  }
  std::string missing;
  std::uint64_t count = 0;
  for (const std::string_view message : json::items(member(entry, "warnings")))
    missing += fmt::format("{}{}", count++ > 0 ? "; " : "", text_of(message));
  if (count > 0) warnings.push_back({"missing-span", missing + ".", false, count});
  return warnings;
}

void add_run(const Manifest& manifest, FolderContent& content) {
  Recording run{.name = text_of(member(member(manifest.text, "options"), "name")),
                .manifest = manifest.path,
                .torch_version = text_of(member(member(manifest.text, "versions"), "torch")),
                .rank = manifest.rank >= 0 ? std::optional(manifest.rank) : std::nullopt,
                .pipeline = read_pipeline_run(member(manifest.text, "pipeline")),
                .benchmark = read_benchmark(member(manifest.text, "benchmark")),
                .audit = read_audit(member(manifest.text, "audit")),
                .compile_profile = read_compile_profile(member(manifest.text, "compile_profile"), manifest.folder)};
  if (run.benchmark && (!run.pipeline || run.pipeline->calls.empty()))
    throw Error("its manifest is damaged: the benchmark has no timed calls");
  std::string_view best;
  std::string_view naming;
  for (const std::string_view entry : manifest.traces()) {
    if (text_of(member(entry, "pass")) == "stacks") {
      naming = entry;
    } else if (is_complete(entry) || !is_complete(best)) {
      best = entry;
    }
  }
  if (best.empty()) best = std::exchange(naming, {});
  if (!run.benchmark && !run.compile_profile && (!run.audit || !best.empty())) {
    run.trace = path_of(manifest, best);
    run.warnings = warnings_of(best);
    if (!naming.empty()) run.naming_trace = path_of(manifest, naming);
    content.other_traces += manifest.traces().size() - (naming.empty() ? 1 : 2);
  }
  content.runs.push_back(std::move(run));
}

FolderContent read_runs(std::vector<Manifest> manifests) {
  std::ranges::stable_sort(manifests, {}, &Manifest::written);
  // A run of one process and a run of several ranks can share a folder; the later one counts.
  const Manifest* chosen = nullptr;
  for (const Manifest& one : manifests) {
    if (!one.is_named() && (chosen == nullptr || one.rank < 0 || chosen->rank < 0)) chosen = &one;
  }
  FolderContent content;
  for (const Manifest& manifest : manifests) {
    if (manifest.is_named() || &manifest == chosen || (manifest.rank >= 0 && chosen->rank >= 0)) {
      add_run(manifest, content);
    } else {
      content.other_traces += manifest.traces().size();
    }
  }
  return content;
}

}  // namespace

FolderContent read_folder(const std::string& folder) {
  const std::vector<std::string> files = files_in(folder);
  std::vector<Manifest> manifests;
  for (const std::string& file : files) {
    if (std::optional<Manifest> manifest = read_manifest(file)) manifests.push_back(std::move(*manifest));
  }
  if (!manifests.empty()) return read_runs(std::move(manifests));
  if (files.empty())
    throw Error("the folder holds no files; to read the folders inside it together, pass each of them");
  return {.files = files};
}

std::optional<FolderContent> read_one_run(const std::string& path) {
  std::optional<Manifest> manifest = read_manifest(path);
  return manifest ? std::optional(read_runs({std::move(*manifest)})) : std::nullopt;
}

}  // namespace hotstep
