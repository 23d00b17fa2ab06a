#include "import/kineto/metadata.h"

#include <cmath>

#include "import/json/mend.h"
#include "import/json/walk.h"
#include "import/kineto/boundaries.h"

namespace hotstep::kineto {
namespace {

using json::for_each_item;
using json::member;

bool is_sound_trailer(std::string_view text) {
  const std::string root = R"({"":0)" + std::string(trim(text));
  const json::Scanned scanned = json::scan_value(root, 0);
  return scanned.sound() && scanned.end == root.size();
}

std::optional<Scheduling> read_scheduling(std::string_view object) {
  const auto time = [&](std::string_view key) {
    return from_seconds(json::to_number(member(object, key)).value_or(NAN));
  };
  const std::optional<std::int64_t> switches = json::to_integer(member(object, "involuntary_switches"));
  if (!(time("wall_s") > 0 && time("cpu_s") >= 0 && time("waiting_s") >= 0 && switches >= 0)) return std::nullopt;
  return Scheduling{*time("wall_s"), *time("cpu_s"), *time("waiting_s"), *switches};
}

void read_members(std::string_view members, std::uint64_t offset, Metadata& metadata, FaultLog& faults) {
  std::string object = "{" + std::string(members) + "}";
  if (const json::Scanned scanned = json::scan_value(object, 0); !scanned.sound() || scanned.end < object.size()) {
    faults.note_at_byte(Fault::kBrokenMetadata, offset + scanned.end - 1);
    std::string mended;
    FaultLog details;
    json::mend_object(object, offset, json::any_key, mended, details);
    object = std::move(mended);
  }
  for_each_item(object, [&](std::string_view key, std::string_view value) {
    if (key == "deviceProperties") {
      for_each_item(value, [&](std::string_view, std::string_view device) {
        const std::string_view name = member(device, "name");
        if (!name.starts_with('"')) return;
        metadata.device_names[std::string(json::unquote(member(device, "id")))] = json::unescape(json::unquote(name));
      });
    } else if (key == "distributedInfo") {
      metadata.rank = json::to_integer(member(value, "rank"));
      metadata.world_size = json::to_integer(member(value, "world_size"));
    } else if (is_any(key, {"roctracer_version", "hip_runtime_version", "rocprofiler-sdk_version"})) {
      metadata.vendor = Vendor::kRocm;
    } else if (key == "hotstep") {
      if (const auto steps = json::to_integer(member(value, "whole_steps")))
        metadata.whole_profiler_steps = static_cast<std::size_t>(*steps);
      metadata.scheduling = read_scheduling(member(value, "scheduling"));
    } else if (key == "baseTimeNanoseconds") {
      metadata.base_time = std::clamp<Nanos>(json::to_integer(value).value_or(0), 0, kForever);
    } else if (key == "profile_memory") {
      metadata.profiled_memory = value == "1";
    } else if (key == "host_name") {
      metadata.has_host_name = true;
    } else if (key == "trace_id") {
      metadata.has_trace_id = true;
    } else if (key == "xpupti_version") {
      metadata.vendor = Vendor::kXpu;
    }
  });
}

}  // namespace

void Metadata::read_header(std::string_view text, FaultLog& faults) {
  const std::size_t brace = text.find('{');
  if (brace == kNotFound || !trim(text.substr(0, brace)).empty()) faults.note_at_byte(Fault::kBrokenMetadata, 0);
  if (brace == kNotFound) return;
  std::string_view members = text.substr(brace + 1, json::previous_token(text, text.size()) - brace);
  if (members.ends_with(',')) members.remove_suffix(1);
  read_members(members, brace + 1, *this, faults);
  base_time_comes_first = base_time > 0;
}

void Metadata::read_trailer(std::string_view text, std::uint64_t offset, bool in_object, FaultLog& faults) {
  const std::size_t second = text.find("\"traceEvents\"");
  if (second != kNotFound && find_event_list(text.substr(second)) && !is_sound_trailer(text)) {
    faults.note_at_byte(Fault::kSecondTrace, offset + second);
    return;
  }
  std::string_view members = trim(text);
  const bool closed = members.ends_with('}');
  if (in_object ? !closed || (members.size() > 1 && !members.starts_with(',')) : !members.empty()) {
    faults.note_at_byte(contains(members, "\"ph\"") ? Fault::kSecondTrace : Fault::kBrokenMetadata, offset);
  } else if (members.starts_with(',')) {
    const std::uint64_t start = offset + text.find(',') + 1;
    members = members.substr(1, members.size() - 2);
    if (trim(members).empty()) faults.note_at_byte(Fault::kPunctuation, start - 1);
    read_members(members, start, *this, faults);
  }
}

}  // namespace hotstep::kineto
