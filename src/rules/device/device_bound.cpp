#include "import/names/names.h"
#include "rules/rule.h"

namespace hotstep::rules {
namespace {

constexpr std::size_t kKernelsNamed = 3;

std::string_view fix_for(WorkClass kind, bool compiled) {
  if (kind == WorkClass::kAttention) {
    return "Attention leads. Try another backend (set_attention_backend), or fewer tokens.";
  }
  if (kind == WorkClass::kMatmul) {
    return "Matrix products lead. Try lower precision (bfloat16, FP8), fused projections, or mode=\"max-autotune\".";
  }
  if (kind == WorkClass::kConvolution) {
    return "Convolutions lead. Try channels_last, lower precision or, if sizes never change, cudnn.benchmark.";
  }
  return compiled
             ? "Work on these kernels, or do less work: fewer steps, smaller inputs, lower precision."
             : "Try torch.compile, which fuses elementwise kernels, or do less work: fewer steps, lower precision.";
}

Findings find_device_bound(const Evidence& evidence) {
  const std::optional<StepVerdict>& step = evidence.verdict.step;
  const bool in_whole_run = evidence.verdict.bound == Bound::kDevice;
  const bool in_each_step = evidence.analysis.loop.steps.size() > 1 && step->bound == Bound::kDevice;
  const bool host_paces_steps = step && (step->bound == Bound::kHost || step->bound == Bound::kInput);
  if ((!in_whole_run && !in_each_step) || host_paces_steps) return {};
  const Analysis& analysis = evidence.analysis;
  const KernelTotal* top = nullptr;
  std::string list;
  Nanos time = 0;
  std::size_t named = 0;
  for (const KernelTotal& kernel : analysis.kernels) {
    if (kernel.kind != WorkKind::kCompute || named == kKernelsNamed) continue;
    if (named++ == 0) top = &kernel;
    list += fmt::format("{}{} ({})", list.empty() ? "" : ", ",
                        shorten(short_kernel_name(evidence.trace.text(kernel.name)), 52),
                        format_percent(evidence.share(kernel.time)));
    time += kernel.time;
  }
  if (top == nullptr) return {};
  const Workload all = analysis.meter.in({0, evidence.trace.wall});
  return {{
      .title = in_whole_run ? "The device sets the pace" : "The device sets the pace of each step",
      .place = top->origin.place,
      .observed = time,
      .evidence = fmt::format("The kernels to work on: {}.", list),
      .fix = std::string(
          fix_for(evidence.trace.names[top->name].kernel_class, over_half(all.compiled_kernels, all.kernels))),
      .unpriced = "how much faster a kernel can be is not in the trace; try whatif --device-speedup",
      .severity = Severity::kInfo,
  }};
}

}  // namespace

extern const Rule kDeviceBound{
    .id = "device-bound",
    .what =
        "The device waits for the host for under 15% of the run, or of a steady step. The finding names the kernels "
        "with the most time.",
    .why = "This is no fault, but it means that changes on the host gain little.",
    .fix =
        "Make the leading kernels faster or fewer. `hotstep whatif --device-speedup TEXT=F` says what that would gain.",
    .silent = "Runs in which the host, copies or collectives set the pace.",
    .find = find_device_bound,
};

}  // namespace hotstep::rules
