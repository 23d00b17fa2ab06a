#include "analysis/loop/landmarks.h"

namespace hotstep {
namespace {

HostSpans labelled(const Trace& trace, Tag tag) { return find_spans(trace.annotations, {trace, tag}); }
HostSpans framed(const Trace& trace, Tag tag) { return find_spans(trace.frames, {trace, tag}); }

HostSpans labelled_or_framed(const Trace& trace, Tag tag) {
  HostSpans found = labelled(trace, tag);
  return found.empty() ? framed(trace, tag) : found;
}

HostSpans joined(HostSpans first, const HostSpans& second) {
  first.insert(first.end(), second.begin(), second.end());
  return outermost(std::move(first));
}

HostSpans find_scheduler_frames(const Trace& trace) {
  HostSpans steps = framed(trace, Tag::kSchedulerStep);
  const auto does_tensor_work = [&](const HostSpan& step) { return work_in(trace, step.thread, step) > 0; };
  if (!trace.operators.empty() && std::ranges::none_of(steps, does_tensor_work)) steps.clear();
  return steps;
}

// The outermost module calls, or compiled regions, that are no other landmark and hold no scheduler step.
HostSpans model_calls(const Trace& trace, const Landmarks& marks, ThreadId thread) {
  const IntervalSet taken = time_of(joined(joined(marks.prompt, marks.vae), marks.scheduler));
  HostSpans calls;
  const auto collect = [&](const SpanTable& table, const NameSet& names) {
    Nanos covered = 0;
    for (const SpanId id : table.of_thread[thread]) {
      if (!names(table.name[id]) || table.start[id] < covered || !taken.touching(table.interval(id)).empty()) continue;
      calls.push_back({table.interval(id), thread, table.name[id]});
      covered = table.end[id];
    }
  };
  collect(trace.frames, {trace, FrameKind::kModule});
  collect(trace.operators, {trace, Tag::kCompiledRegion});
  return outermost(std::move(calls));
}

// Whatever model runs between two scheduler steps of one call is the denoiser, whatever its name.
HostSpans infer_denoiser(const Trace& trace, const Landmarks& marks) {
  const HostSpans& steps = marks.scheduler;
  HostSpans calls = model_calls(trace, marks, steps.front().thread);
  NameSet denoisers(trace);
  for (std::size_t next = 1; next < steps.size(); ++next) {
    const Interval between{steps[next - 1].end, steps[next].start};
    if (marks.new_call_in(between)) continue;
    for (const HostSpan& call : starting_in(calls, between)) denoisers.add(call.name);
  }
  const std::span<const HostSpan> before_first = starting_in(calls, {0, steps.front().start});
  if (!before_first.empty()) denoisers.add(before_first.back().name);

  // One that follows the last step but does not precede the first is a callback's, such as a preview decoder.
  NameSet leading(trace);
  NameSet trailing(trace);
  for (const HostSpan& call : before_first) leading.add(call.name);
  for (const HostSpan& call : starting_in(calls, {steps.back().end, kForever})) trailing.add(call.name);
  std::erase_if(calls, [&](const HostSpan& call) {
    return !denoisers(call.name) || (trailing(call.name) && !leading(call.name));
  });
  return calls;
}

void find_pipeline_parts(const Trace& trace, Landmarks& marks) {
  marks.pipeline_calls = labelled_or_framed(trace, Tag::kPipelineCall);
  marks.prompt = labelled_or_framed(trace, Tag::kPromptEncoding);
  marks.vae = joined(labelled(trace, Tag::kVae), framed(trace, Tag::kVae));
  marks.denoiser = labelled(trace, Tag::kDenoiser);
  // In a training loop that label is the learning rate's, unless a denoiser is labelled too.
  if (marks.optimizer.empty() || !marks.denoiser.empty()) marks.scheduler = labelled(trace, Tag::kSchedulerStep);
  marks.scheduler_is_annotated = !marks.scheduler.empty();
  if (marks.scheduler.empty()) marks.scheduler = find_scheduler_frames(trace);
  if (marks.denoiser.empty())
    marks.denoiser = marks.scheduler.empty() ? framed(trace, Tag::kDenoiser) : infer_denoiser(trace, marks);
}

void find_training_parts(const Trace& trace, const Locator& locator, Landmarks& marks) {
  marks.data_loading = joined(labelled(trace, Tag::kDataLoading), framed(trace, Tag::kDataLoading));
  std::erase_if(marks.data_loading, [&](const HostSpan& span) { return span.thread != locator.main_thread(); });
  marks.optimizer = labelled(trace, Tag::kOptimizer);
  marks.host_collectives = find_spans(trace, {trace, Tag::kHostCollective});

  // Backward nodes with no forward operator between them are one pass.
  for (const HostSpan& node : find_spans(trace.operators, {trace, Tag::kBackward})) {
    HostSpan* const pass = marks.backward.empty() ? nullptr : &marks.backward.back();
    if (pass != nullptr &&
        trace.operators.starting_in(locator.main_thread(), {pass->end, std::max(pass->end, node.start)}).empty()) {
      pass->end = std::max(pass->end, node.end);
    } else {
      marks.backward.push_back(node);
    }
  }
}

}  // namespace

std::span<const HostSpan> starting_in(const HostSpans& spans, Interval window) {
  const auto first = std::ranges::lower_bound(spans, window.start, {}, &HostSpan::start);
  return {first, std::ranges::lower_bound(first, spans.end(), window.end, {}, &HostSpan::start)};
}

bool Landmarks::new_call_in(Interval window) const {
  return !starting_in(pipeline_calls, window).empty() || !starting_in(prompt, window).empty();
}

Landmarks find_landmarks(const Trace& trace, const Locator& locator) {
  Landmarks marks;
  find_training_parts(trace, locator, marks);
  find_pipeline_parts(trace, marks);
  marks.profiler = framed(trace, Tag::kProfilerControl);
  marks.compilation = find_spans(trace, {trace, Tag::kCompilation});
  marks.profiler_steps = labelled(trace, Tag::kProfilerStep);
  // hotstep's recorder says how many were whole; torch labels whatever follows the last one too.
  if (trace.whole_profiler_steps)
    marks.profiler_steps.resize(std::min(marks.profiler_steps.size(), *trace.whole_profiler_steps));
  return marks;
}

}  // namespace hotstep
