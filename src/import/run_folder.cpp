#include "import/run_folder.h"

#include <fmt/format.h>

#include "base/error.h"
#include "import/json/walk.h"
#include "io/file.h"
#include "io/system.h"

namespace hotstep {
namespace {

constexpr std::int64_t kNewestVersion = 1;
constexpr std::size_t kLargestManifest = std::size_t{4} << 20;

struct Manifest {
  std::string text;
  std::string written;
  std::int64_t rank = -1;
};

std::string text_of(std::string_view token) {
  return token.starts_with('"') ? json::unescape(json::unquote(token)) : "";
}

std::optional<Manifest> read_manifest(const std::string& path) {
  const std::string_view name = std::string_view(path).substr(path.rfind('/') + 1);
  if (!name.starts_with("manifest") || !name.ends_with(".json")) return std::nullopt;
  std::string bytes(kLargestManifest, '\0');
  bytes.resize(open_file(path)->read(bytes));
  if (!contains(bytes, "\"hotstep-run\"")) return std::nullopt;
  const std::string text(trim(std::string_view(bytes).substr(bytes.starts_with("\xef\xbb\xbf") ? 3 : 0)));
  const std::optional<std::int64_t> version = json::to_integer(json::member(text, "version"));
  if (!json::scan_value(text, 0).sound() || !version) {
    throw Error(fmt::format("{} is damaged; pass one of the folder's traces instead", name));
  }
  if (*version > kNewestVersion) {
    throw Error(fmt::format("{} has format version {}, and this hotstep reads up to {}; upgrade it", name, *version,
                            kNewestVersion));
  }
  return Manifest{text, text_of(json::member(text, "written")),
                  json::to_integer(json::member(text, "rank")).value_or(-1)};
}

FolderChoice choose_in_run(const std::string& folder, const std::vector<Manifest>& manifests) {
  // A run of one process and a run of several ranks can share a folder; the later one counts.
  const bool ranked = std::ranges::max_element(manifests, {}, &Manifest::written)->rank >= 0;
  const Manifest& chosen = *std::ranges::min_element(
      manifests, {}, [&](const Manifest& one) { return std::pair((one.rank >= 0) != ranked, one.rank); });
  const auto is_complete = [](std::string_view entry) { return json::member(entry, "complete") == "true"; };
  std::string_view best;
  std::size_t traces = 0;
  for (const Manifest& manifest : manifests) {
    json::for_each_item(json::member(manifest.text, "traces"), [&](std::string_view, std::string_view entry) {
      ++traces;
      if (&manifest == &chosen && (is_complete(entry) || !is_complete(best))) best = entry;
    });
  }
  const std::string file = text_of(json::member(best, "file"));
  if (file.empty() || contains(file, "/")) throw Error("its manifest names no trace in the folder");

  FolderChoice choice{folder + (folder.ends_with('/') ? "" : "/") + file, traces - 1};
  if (!is_complete(best)) {
    choice.warnings.push_back(
        {"run-failed", "the run failed while it was being recorded, so the trace ends where it did."});
  }
  std::string missing;
  std::uint64_t count = 0;
  json::for_each_item(json::member(best, "warnings"), [&](std::string_view, std::string_view message) {
    missing += fmt::format("{}{}", count++ > 0 ? "; " : "", text_of(message));
  });
  if (count > 0) choice.warnings.push_back({"missing-span", missing + ".", false, count});
  return choice;
}

}  // namespace

FolderChoice choose_trace(const std::string& folder) {
  const std::vector<std::string> files = files_in(folder);
  std::vector<Manifest> manifests;
  for (const std::string& file : files) {
    if (std::optional<Manifest> manifest = read_manifest(file)) manifests.push_back(std::move(*manifest));
  }
  if (!manifests.empty()) return choose_in_run(folder, manifests);
  if (files.size() == 1) return {files.front()};
  if (files.empty()) throw Error("the folder holds no files");
  throw Error(fmt::format("the folder holds {} files and no manifest; pass one of them, such as {}", files.size(),
                          files.front()));
}

}  // namespace hotstep
