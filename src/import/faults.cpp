#include "import/faults.h"

#include <fmt/format.h>

#include "base/text.h"
#include "base/units.h"

namespace hotstep {
namespace {

struct Wording {
  std::string_view code;
  std::string_view noun;  // Counted; empty where the fault happens once.
  std::string_view what;
  std::string_view meaning;
  bool repaired;
};

constexpr std::string_view kHarmless = "Mended; no time is affected.";
constexpr std::string_view kValueUnknown = "Read as unknown; an event that needs the value is counted as unreadable.";

// In the order of Fault.
constexpr std::array<Wording, kFaultKinds> kWordings{{
    {"cut-short", "", "the file is cut short",
     "Every whole event was kept. Totals are lower bounds, and time after the last device operation is unknown.", true},
    {"damaged-archive", "", "the compressed data ends early or fails its check",
     "What could be unpacked was read, and may hold wrong values. Copy the file again if you can.", false},
    {"bare-quote", "string", "with a bare or missing quote", kHarmless, true},
    {"bad-escape", "string", "with unescaped backslashes", "Kept as written; no time is affected.", true},
    {"control-byte", "string", "with a raw control byte", kHarmless, true},
    {"invalid-utf8", "string", "with invalid UTF-8", "The bad bytes read as U+FFFD; no time is affected.", true},
    {"missing-value", "key", "with no value", kValueUnknown, true},
    {"unquoted-value", "value", "of bare or malformed text", "Read as text where possible, else as unknown.", true},
    {"non-finite-number", "number", "written as inf or nan", kValueUnknown, true},
    {"decimal-comma", "number", "written with a comma", "One comma reads as the decimal point, several as grouping.",
     true},
    {"punctuation", "place", "with a stray or missing comma or brace", kHarmless, true},
    {"broken-metadata", "block", "of broken metadata",
     "Events are unaffected; device names or the rank may be missing.", true},
    {"second-trace", "", "a second trace follows the first",
     "Only the first was read; split the file to read the other.", false},
    {"unreadable-event", "event", "that could not be read", "Set aside; counts and times may be slightly low.", true},
    {"unsupported-phase", "begin or end event", "(ph B or E), which PyTorch does not write",
     "Set aside; their time is missing from every figure.", true},
    {"stray-start", "event", "with a start far from all the rest, such as time zero",
     "Set aside, so that the wall time stays true; busy time may be low.", true},
    {"negative-duration", "event", "with a negative duration",
     "Device work was set aside and host spans count as instants, so their totals are low.", true},
    {"endless-duration", "event", "ending far past the recording, or never",
     "Device work was set aside. Host spans were ended at the next call or with their parent, so their times are "
     "guesses.",
     true},
    {"overrun", "device operation", "that ran past later work on the same stream, or past the closing sync",
     "Set aside; busy time is a lower bound, and the time they left is unknown rather than idle.", true},
    {"kernel-before-launch", "device operation", "stamped well before the launch",
     "Moved to just after the launch; gaps are approximate and launch latency is withheld.", true},
    {"clock-skew", "device operation", "stamped slightly before the launch",
     "Left in place; launch latency is withheld, because the host and device clocks disagree.", false},
    {"lost-kernels", "launch", "with device work missing from the trace",
     "Busy time is a lower bound, and the time in which that work may have run is unknown rather than idle.", false},
    {"empty-wait", "sync", "blocked for over 2 ms after all recorded device work had ended",
     "The device was running work that the trace lacks, so that time is unknown rather than idle.", false},
    {"recording-stopped", "", "device recording stops while operators go on",
     "The profiler's buffer probably filled. The time after that is unknown rather than idle; record fewer steps.",
     false},
}};

}  // namespace

void FaultLog::note_at_byte(Fault fault, std::uint64_t offset) {
  note(fault, [&] { return "byte " + format_count(offset); });
}

void FaultLog::append(const FaultLog& later) {
  for (std::size_t kind = 0; kind < kFaultKinds; ++kind) {
    if (tallies_.at(kind).count == 0) tallies_.at(kind).first_place = later.tallies_.at(kind).first_place;
    tallies_.at(kind).count += later.tallies_.at(kind).count;
  }
}

bool FaultLog::empty() const {
  return std::ranges::all_of(tallies_, [](const Tally& tally) { return tally.count == 0; });
}

std::vector<Warning> FaultLog::warnings() const {
  std::vector<Warning> warnings;
  for (std::size_t kind = 0; kind < kFaultKinds; ++kind) {
    const auto& [count, place] = tallies_.at(kind);
    const Wording& wording = kWordings.at(kind);
    if (count == 0) continue;
    const std::string fact =
        wording.noun.empty() ? fmt::format("{} (at {})", wording.what, place)
                             : fmt::format("{} {} (first at {})", counted(count, wording.noun), wording.what, place);
    warnings.push_back(
        {std::string(wording.code), fmt::format("{}. {}", fact, wording.meaning), wording.repaired, count});
  }
  return warnings;
}

std::string quoted_name(std::string_view name) { return "'" + printable(shorten(name, 48)) + "'"; }

}  // namespace hotstep
