#include "analysis/loop/landmarks.h"

#include "base/text.h"

namespace hotstep {
namespace {

template <class Test>
HostSpans labelled(const Trace& trace, const Test& test) {
  return find_spans(trace.annotations, {trace, [&](std::string_view name, const NameInfo&) { return test(name); }});
}

HostSpans labelled_any(const Trace& trace, Words names) {
  return labelled(trace, [&](std::string_view name) { return is_any(name, names); });
}

template <class Test>
HostSpans framed(const Trace& trace, const Test& test) {
  return find_spans(trace.frames, {trace, [&](std::string_view, const NameInfo& info) {
                                     return info.kind != FrameKind::kOther && test(info);
                                   }});
}

HostSpans joined(HostSpans first, const HostSpans& second) {
  first.insert(first.end(), second.begin(), second.end());
  return outermost(std::move(first));
}

bool is_denoiser_label(std::string_view name) {
  return name.ends_with("_forward") && starts_with_any(name, {"transformer", "unet", "controlnet", "denoiser"});
}

bool is_denoiser_class(std::string_view name) {
  return contains_any(name,
                      {"UNet", "Unet", "Transformer2DModel", "Transformer3DModel", "DiT", "ControlNet", "Denoiser"}) &&
         !contains_any(name, {"Block", "Layer"});
}

bool is_text_encoder_class(std::string_view name) {
  return contains_any(name, {"CLIPTextModel", "T5EncoderModel", "TextEncoder"});
}

bool is_prompt_function(const NameInfo& name) {
  return name.kind == FrameKind::kFunction && is_any(name.function, {"encode_prompt", "_encode_prompt"});
}

bool is_vae_function(const NameInfo& name) {
  return name.kind == FrameKind::kFunction && is_any(name.function, {"encode", "decode", "_encode", "_decode"}) &&
         contains_any(name.file, {"autoencoder", "vae", "vq_model"});
}

// Learning-rate schedulers have a `step` too.
bool is_scheduler_step(const NameInfo& name) {
  return name.editable && name.function == "step" && contains_any(name.file, {"schedul", "solver"}) &&
         !contains_any(name.file, {"lr_", "_lr", "optim", "accelerate", "timm"});
}

HostSpans find_scheduler_frames(const Trace& trace) {
  HostSpans steps = framed(trace, is_scheduler_step);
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
  collect(trace.frames,
          {trace, [](std::string_view, const NameInfo& info) { return info.kind == FrameKind::kModule; }});
  collect(trace.operators,
          {trace, [](std::string_view name, const NameInfo&) { return name.starts_with("Torch-Compiled Region"); }});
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
  const auto or_else = [](HostSpans found, const auto& search) { return found.empty() ? search() : std::move(found); };
  marks.pipeline_calls = or_else(labelled_any(trace, {"pipeline_call"}), [&] {
    return framed(
        trace, [](const NameInfo& name) { return name.function == "__call__" && contains(name.file, "/pipeline_"); });
  });
  marks.prompt = or_else(labelled_any(trace, {"encode_prompt"}), [&] {
    return framed(trace, [](const NameInfo& name) {
      return is_prompt_function(name) || (name.kind == FrameKind::kModule && is_text_encoder_class(name.function));
    });
  });
  marks.vae = joined(labelled_any(trace, {"vae_decode", "vae_encode"}), framed(trace, is_vae_function));

  marks.scheduler =
      labelled(trace, [](std::string_view name) { return name.ends_with("scheduler_step") && !contains(name, "lr"); });
  // In a training loop that label is the learning rate's, unless a denoiser is labelled too.
  if (!marks.optimizer.empty() && labelled(trace, is_denoiser_label).empty()) marks.scheduler.clear();
  marks.scheduler_is_annotated = !marks.scheduler.empty();
  if (marks.scheduler.empty()) marks.scheduler = find_scheduler_frames(trace);

  marks.denoiser = or_else(labelled(trace, is_denoiser_label), [&] {
    if (!marks.scheduler.empty()) return infer_denoiser(trace, marks);
    return framed(trace, [](const NameInfo& name) {
      return name.kind == FrameKind::kModule && is_denoiser_class(name.function);
    });
  });
}

void find_training_parts(const Trace& trace, const Locator& locator, Landmarks& marks) {
  marks.data_loading = joined(
      labelled(trace, [](std::string_view name) { return name.starts_with("enumerate(DataLoader)"); }),
      framed(trace,
             [](const NameInfo& name) { return name.function == "__next__" && name.file.ends_with("dataloader.py"); }));
  std::erase_if(marks.data_loading, [&](const HostSpan& span) { return span.thread != locator.main_thread(); });
  marks.optimizer = labelled(trace, [](std::string_view name) { return name.starts_with("Optimizer."); });

  marks.host_collectives =
      find_spans(trace, {trace, [](std::string_view name, const NameInfo&) { return name.starts_with("gloo:"); }});

  // Backward nodes with no forward operator between them are one pass.
  const NameSet nodes(trace, [](std::string_view name, const NameInfo&) { return is_backward_operator(name); });
  for (const HostSpan& node : find_spans(trace.operators, nodes)) {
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

bool controls_profiler(const NameInfo& name) {
  return contains_any(name.file, {"torch/profiler/profiler.py", "torch\\profiler\\profiler.py"});
}

bool Landmarks::new_call_in(Interval window) const {
  return !starting_in(pipeline_calls, window).empty() || !starting_in(prompt, window).empty();
}

Landmarks find_landmarks(const Trace& trace, const Locator& locator) {
  Landmarks marks;
  find_training_parts(trace, locator, marks);
  find_pipeline_parts(trace, marks);
  marks.profiler = framed(trace, controls_profiler);
  marks.compilation =
      find_spans(trace, {trace, [](std::string_view name, const NameInfo& info) {
                           return name.ends_with("(dynamo_timed)") ||
                                  (info.function == "_bench" && info.file.ends_with("triton/runtime/autotuner.py")) ||
                                  (info.function == "compile" && info.file.ends_with("triton/compiler/compiler.py"));
                         }});
  marks.profiler_steps = labelled(trace, [](std::string_view name) { return name.starts_with("ProfilerStep#"); });
  // hotstep's recorder says how many were whole; torch labels whatever follows the last one too.
  if (trace.whole_profiler_steps)
    marks.profiler_steps.resize(std::min(marks.profiler_steps.size(), *trace.whole_profiler_steps));
  return marks;
}

}  // namespace hotstep
