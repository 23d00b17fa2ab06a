#include "import/kineto/reader.h"

#include <fmt/format.h>

#include "base/error.h"
#include "base/text.h"
#include "import/kineto/boundaries.h"
#include "import/kineto/parallel_parser.h"
#include "import/timeline/assemble.h"
#include "io/sniff.h"
#include "io/system.h"
#include "io/unwrap.h"

namespace hotstep::kineto {
namespace {

[[noreturn]] void refuse_eventless(std::string_view head, StreamDamage damage) {
  if (damage.corrupt || damage.cut_short) {
    throw Error(fmt::format("the compressed data is {} before the first event; copy or export the trace again",
                            damage.corrupt ? "corrupt" : "cut short"));
  }
  throw Error(describe_eventless_file(head));
}

// Reads until `head` holds the start of the event list.
EventList read_up_to_events(Source& source, std::string& head) {
  for (std::size_t wanted = std::size_t{128} << 10; wanted <= kMaxEventBytes; wanted *= 2) {
    const std::size_t had = head.size();
    head.resize(wanted);
    head.resize(had + source.read(std::span(head).subspan(had)));
    if (const std::optional<EventList> list = find_event_list(head)) return *list;
    if (head.size() < wanted) refuse_eventless(head, source.damage());
  }
  throw Error(fmt::format("{} (the search stops at the limit of {} MiB of metadata)", describe_eventless_file(head),
                          kMaxEventBytes >> 20));
}

void require_spans(Rows& rows, bool cut_short, bool bare_array) {
  bool any = false;
  rows.for_each_span_list([&](const auto& list) { any = any || !list.empty(); });
  if (any) return;
  if (cut_short) throw Error("the trace is cut short before its first whole span; export it again");
  if (!rows.faults.empty() || (bare_array && rows.events > 0)) {
    throw Error("it is JSON, but not a PyTorch profiler trace: no entry is a span with ph \"X\", ts and dur");
  }
  throw Error(
      "the trace is empty: the profiler recorded no spans; with a schedule, call prof.step() until it is active");
}

}  // namespace

Trace read_trace(std::unique_ptr<Source> source, const ReadOptions& options) {
  const std::unique_ptr<PeekableSource> text = unwrap(std::move(source));
  if (const std::optional<std::string> foreign = describe_foreign_format(text->head())) throw Error(*foreign);

  std::string head;
  const EventList list = read_up_to_events(*text, head);
  const bool bare_array = list.key == 0;
  Rows rows;
  Metadata metadata;
  if (!bare_array) metadata.read_header(std::string_view(head).substr(0, list.key), rows.faults);

  ChunkCutter cutter(*text, head.substr(list.first), list.first, options.chunk_bytes);
  const ListEnd end = read_events(cutter, options, rows);
  const StreamDamage damage = text->damage();
  require_spans(rows, !end.closed, bare_array);
  if (end.closed) {
    metadata.read_trailer(end.trailer, end.offset, !bare_array, rows.faults);
  } else {
    rows.faults.note_at_byte(Fault::kCutShort, end.offset);
  }
  if (damage.corrupt || (damage.cut_short && end.closed)) rows.faults.note_at_byte(Fault::kDamagedArchive, end.offset);
  Trace trace = assemble(std::move(rows), metadata, !end.closed, options);
  if (trace.events > 1'000'000) return_freed_memory();
  return trace;
}

}  // namespace hotstep::kineto
