#include "analysis/device/detours.h"

#include "analysis/analysis.h"
#include "base/stats.h"

namespace hotstep {
namespace {

constexpr std::size_t kMostStepsBetweenProducts = 12;  // Scaling, a mask, casts, the softmax and dropout.
constexpr std::size_t kFewestTimedCandidates = 2;
constexpr Nanos kShortestPlanBuild = 10 * kMillisecond;  // With a plan at hand, the call takes tens of microseconds.

constexpr std::array<std::pair<std::string_view, Detour Detours::*>, 10> kDetourNames{{
    {"@math-attention", &Detours::math_attention},
    {"@written-out-attention", &Detours::written_out_attention},
    {"@unfolded-convolutions", &Detours::unfolded_convolutions},
    {"@naive-convolutions", &Detours::naive_convolutions},
    {"@layout-conversions", &Detours::layout_conversions},
    {"@kernel-search", &Detours::kernel_search},
    {"@attention-plans", &Detours::attention_plans},
    {"@lora-adapters", &Detours::lora_adapters},
    {"@vae-in-steps", &Detours::vae_in_steps},
    {"@float32-phases", &Detours::float32_phases},
}};

class DetourFinder {
 public:
  explicit DetourFinder(const Analysis& analysis) : analysis_(analysis), trace_(analysis.trace) {}

  [[nodiscard]] HostSpans operators(Tag tag) const { return find_spans(trace_.operators, {trace_, tag}); }

  [[nodiscard]] Detour all_in(const HostSpans& spans) const {
    return launched_in(spans, [](DeviceOpId) { return true; });
  }

  [[nodiscard]] Detour all_but_products_in(const HostSpans& spans) const {
    return launched_in(spans, [&](DeviceOpId id) {
      const DeviceOp& op = trace_.device_ops[id];
      return trace_.names[op.name].kernel_class != WorkClass::kMatmul && !is_product(trace_.calls[op.launch]);
    });
  }

  template <class Test>
  [[nodiscard]] Detour kernels_that(const Test& test) const {
    Detour detour;
    for (const DeviceOpId id : trace_.device_ops.ids()) {
      const DeviceOp& op = trace_.device_ops[id];
      if (!test(op)) continue;
      add(detour, id);
      if (known(op.launch))
        detour.spans.push_back({trace_.calls[op.launch].interval(), trace_.calls[op.launch].thread});
    }
    detour.spans = outermost(std::move(detour.spans));
    return detour;
  }

  // From a batched product, through a softmax and no other product, to the next batched product.
  [[nodiscard]] HostSpans written_out_attention(const HostSpans& math) const {
    const IntervalSet in_math = time_of(math);
    const HostSpans softmaxes = operators(Tag::kSoftmax);
    if (softmaxes.empty()) return {};
    std::map<ThreadId, HostSpan> last_product;
    HostSpans found;
    for (const HostSpan& product : operators(Tag::kBatchedProduct)) {
      const HostSpan before = std::exchange(last_product[product.thread], product);
      if (!known(before.thread) || in_math.holds(product.start)) continue;
      const HostSpan between{{before.end, product.start}, product.thread};
      if (starting_in(softmaxes, between).size() != 1) continue;
      const std::vector<DeviceOpId> kernels = all_in({between}).kernels;
      const auto is_other_layer = [&](DeviceOpId id) {
        return analysis_.efficiency.class_of[id] <= WorkClass::kAttention;
      };
      if (kernels.size() <= kMostStepsBetweenProducts && std::ranges::none_of(kernels, is_other_layer))
        found.push_back({{before.start, product.end}, product.thread});
    }
    return outermost(std::move(found));
  }

  // The library times each candidate with a pair of events, frees its workspace, and then runs the winner.
  [[nodiscard]] HostSpans kernel_searches() const {
    HostSpans found;
    for (const HostSpan& convolution : operators(Tag::kLibraryConvolution)) {
      std::size_t timed = 0;
      Nanos end = 0;
      for (const CallId id : trace_.calls_starting_in(convolution)) {
        const Call& call = trace_.calls[id];
        if (call.thread != convolution.thread) continue;
        timed += static_cast<std::size_t>(call.role == CallRole::kEventSync);
        if (call.role == CallRole::kEventSync || call.role == CallRole::kFree) end = call.end;
      }
      if (timed >= kFewestTimedCandidates)
        found.push_back({{convolution.start, end}, convolution.thread, convolution.name});
    }
    return found;
  }

  [[nodiscard]] HostSpans attention_plans() const {
    HostSpans found;
    for (HostSpan call : operators(Tag::kCudnnAttention)) {
      if (call.length() < kShortestPlanBuild) continue;
      const std::vector<DeviceOpId> kernels = all_in({call}).kernels;
      if (kernels.empty()) continue;
      call.end = trace_.calls[trace_.device_ops[kernels.front()].launch].start;
      if (call.length() - analysis_.meter.waiting().overlap(call) >= kShortestPlanBuild) found.push_back(call);
    }
    return found;
  }

  // A layer of peft calls the layer that it wraps, and then its adapters.
  [[nodiscard]] HostSpans lora_adapters() const {
    const SpanTable& frames = trace_.frames;
    HostSpans found;
    for (const HostSpan& layer : find_spans(frames, {trace_, Tag::kLoraLayer})) {
      for (const SpanId id : frames.starting_in(layer.thread, layer)) {
        if (trace_.names[frames.name[id]].kind != FrameKind::kModule) continue;
        found.push_back({{frames.end[id], layer.end}, layer.thread, layer.name});
        break;
      }
    }
    return found;
  }

  [[nodiscard]] HostSpans vae_in_steps() const {
    const HostSpans& calls = analysis_.landmarks.vae;
    HostSpans found;
    for (std::size_t at = 0; analysis_.loop.is_denoising() && at + 1 < calls.size(); ++at) {
      const bool makes_result = analysis_.landmarks.new_call_in({calls[at].end, calls[at + 1].start});
      if (!makes_result && analysis_.loop.step_at(calls[at].start)) found.push_back(calls[at]);
    }
    return found;
  }

  // The float32 products and convolutions of the VAE and the prompt's encoder, where the denoiser's are 16-bit.
  [[nodiscard]] Detour float32_phases() const {
    const auto of_type = [&](const HostSpans& spans, Tag type) {
      return launched_in(spans, [&](DeviceOpId id) { return trace_.is(trace_.device_ops[id].name, type); });
    };
    const Landmarks& marks = analysis_.landmarks;
    const auto is_mostly = [&](const HostSpans& spans, Tag type, Tag other) {
      return of_type(spans, type).device_time > of_type(spans, other).device_time;
    };
    HostSpans spans;
    for (const HostSpans* phase : {&marks.vae, &marks.prompt}) {
      if (is_mostly(*phase, Tag::kFloat32Product, Tag::kHalfProduct))
        spans.insert(spans.end(), phase->begin(), phase->end());
    }
    if (spans.empty() || !is_mostly(marks.denoiser, Tag::kHalfProduct, Tag::kFloat32Product)) return {};
    return of_type(outermost(std::move(spans)), Tag::kFloat32Product);
  }

 private:
  void add(Detour& detour, DeviceOpId id) const {
    detour.kernels.push_back(id);
    detour.device_time += trace_.device_ops[id].duration();
  }

  [[nodiscard]] bool is_product(const Call& call) const {
    const auto named_so = [&](StringId name) { return trace_.is(name, Tag::kBatchedProduct); };
    return known(trace_.operators.nearest(trace_.operators.innermost_at(call.thread, call.start), named_so));
  }

  template <class Test>
  [[nodiscard]] Detour launched_in(const HostSpans& spans, const Test& test) const {
    Detour detour{spans};
    for (const HostSpan& span : spans) {
      for (const CallId call : trace_.calls_starting_in(span)) {
        if (trace_.calls[call].thread != span.thread) continue;
        for (const DeviceOpId id : analysis_.submissions.launched_by(call)) {
          if (test(id)) add(detour, id);
        }
      }
    }
    return detour;
  }

  const Analysis& analysis_;
  const Trace& trace_;
};

}  // namespace

const Detour* Detours::named(std::string_view text) const {
  const auto* const found = std::ranges::find_if(kDetourNames, [&](const auto& one) { return one.first == text; });
  return found == kDetourNames.end() ? nullptr : &(this->*found->second);
}

std::string Detours::text_of(const Detour& detour) const {
  const auto is_it = [&](const auto& one) { return &(this->*one.second) == &detour; };
  return std::string(std::ranges::find_if(kDetourNames, is_it)->first);
}

Detours find_detours(const Analysis& analysis) {
  if (!analysis.has_device()) return {};
  const DetourFinder find(analysis);
  const auto kernels = [&](Tag tag) {
    return find.kernels_that([&](const DeviceOp& op) { return analysis.trace.is(op.name, tag); });
  };
  const HostSpans math = find.operators(Tag::kMathAttention);
  return {
      .math_attention = find.all_but_products_in(math),
      .written_out_attention = find.all_but_products_in(find.written_out_attention(math)),
      .unfolded_convolutions = find.all_but_products_in(find.operators(Tag::kUnfoldedConvolution)),
      .naive_convolutions = kernels(Tag::kNaiveConvolution),
      .layout_conversions = kernels(Tag::kLayoutConversion),
      .kernel_search = find.all_in(find.kernel_searches()),
      .attention_plans = {find.attention_plans()},
      .lora_adapters = find.all_in(find.lora_adapters()),
      .vae_in_steps = find.all_in(find.vae_in_steps()),
      .float32_phases = find.float32_phases(),
  };
}

}  // namespace hotstep
