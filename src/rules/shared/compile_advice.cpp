#include "rules/shared/compile_advice.h"

namespace hotstep {

Finding compile_finding(const CompileAnalysis& analysis, Seconds observed) {
  const double whole = analysis.total.value_or(analysis.main.span.value_or(0));
  return {.observed = from_seconds(observed.value_or(0)).value_or(0),
          .is_timed = observed.has_value(),
          .unpriced = "a compile cannot be replayed",
          .severity = percent(observed.value_or(0), whole) >= kLargeSharePct ? Severity::kMedium : Severity::kLow};
}

Advice advice_on(const GraphBreak& graph_break) {
  const std::string text =
      lowercase(graph_break.reason + " " +
                graph_break.explanation.substr(0, graph_break.explanation.find("This function is either")));
  const auto has = [&](Words parts) { return contains_any(text, parts); };
  if (has({"graph_break"})) return {"explicit", "Remove the torch._dynamo.graph_break() call."};
  if (has({"compiler.disable", "dynamo.disable"}))
    return {"disabled",
            "Call the disabled function outside the compiled region, or wrap it with torch.library.custom_op."};
  if (has({"print", "logging", "logger", "warn"}))
    return {"message",
            "Move the message out of the compiled code, put it under `if not torch.compiler.is_compiling()`, or add it "
            "to torch._dynamo.config.reorderable_logging_functions."};
  if (has({"data-dependent branching", "control flow", "data dependent jump", "generic_jump"}))
    return {
        "branch",
        "Python branches on a tensor's value. Select with torch.where or torch.cond, or decide from a Python value."};
  if (has({"aten.equal", "aten.allclose", "torch.equal", "non-tensor"}))
    return {"python-value",
            "The call returns a Python value that depends on the data. Keep it a tensor, as with (a == b).all(), or "
            "make the call outside the compiled code."};
  if (has({"tolist"}) && has({"non-integer"}))
    return {"float-list", "Keep the values in a tensor, or read them outside the compiled code."};
  if (has({"deepcopy"}))
    return {"deepcopy", "Copy a tensor with .clone(), or make the copy outside the compiled code."};
  if (has({".item", "tolist", "_local_scalar_dense"}))
    return {"scalar",
            "Keep the value as a tensor, read it outside the compiled code, or set "
            "torch._dynamo.config.capture_scalar_outputs = True."};
  if (has({"dynamic shape op", "nonzero", "data dependent op", "data-dependent"}))
    return {"data-dependent-shape",
            "The result's shape depends on the data. Use a mask with torch.where, or set "
            "torch._dynamo.config.capture_dynamic_output_shape_ops = True."};
  if (has({"numpy"})) return {"numpy", "Use torch operators here, or do the NumPy work before the compiled code."};
  if (has({"skip", "builtin", "c/c++"}))
    return {
        "untraceable",
        "Dynamo cannot trace this call. Move it out of the compiled code, or wrap it with torch.library.custom_op."};
  return {"other",
          "Move this line out of the compiled code, or compile the functions on either side of it. With "
          "fullgraph=True, torch explains it in full."};
}

bool guards_size(std::string_view guard) { return contains_any(guard, {"size mismatch", ".size()[", ".shape["}); }

Advice advice_on_guard(std::string_view guard) {
  const auto has = [&](Words parts) { return contains_any(guard, parts); };
  if (guards_size(guard) && (has({"expected 1,", "expected 0,"}) || guard.ends_with("actual 1") ||
                             has({"actual 1.", "actual 0"}) || guard.starts_with("2 <= ")))
    return {"size-0-or-1",
            "torch always compiles sizes 0 and 1 by themselves, even when dynamic. Use one size, as by always batching "
            "guidance, or mark the dimension with torch._dynamo.decorators.mark_unbacked."};
  if (guards_size(guard) && !has({"size mismatch"}))
    return {"size-condition",
            "The size is already dynamic, but the graph relies on this condition. Remove the branch that tests it, or "
            "pad inputs so that it holds. If two sizes were equal by chance, set "
            "torch.fx.experimental._config.use_duck_shape = False."};
  if (guards_size(guard))
    return {"size",
            "Mark that dimension with torch._dynamo.mark_dynamic before the first call, or compile with dynamic=True. "
            "Or pad inputs to a few fixed sizes."};
  if (has({"stride mismatch"}))
    return {"stride", "The same input arrives in two layouts. Call .contiguous() on it before the compiled code."};
  if (has({"rank mismatch"})) return {"rank", "Give the input the same number of dimensions in every call."};
  if (has({"dtype mismatch"})) return {"dtype", "Cast the input to one type before the compiled code."};
  if (has({"requires_grad", "grad_mode", "GLOBAL_STATE", "dispatch key"}))
    return {"mode", "Run every call in the same mode: no_grad or inference_mode, autocast, and device."};
  if (has({"BACKEND_MATCH"}))
    return {"backend", "Call torch.compile once for this function, with one backend and mode, and keep the result."};
  if (has({".training"}))
    return {"training", "Call .eval() or .train() before the first call. Using both costs one compile for each."};
  if (has({"___stack"}) && has({"=="}))
    return {"value-from-break",
            "The value comes out of a graph break on that line, as from .item(), and is baked into the graph after it. "
            "Remove the break, and keep the value as a tensor."};
  if (has({"___check_obj_id", "___check_type_id", "is None", "is not None"}))
    return {"object",
            "An argument is another object or type from call to call. Pass the same kind each time, and build modules "
            "and functions once."};
  if (has({"len("}))
    return {"length", "A list or dictionary changes its length. Keep it fixed, or keep it out of the compiled code."};
  if (has({"=="}))
    return {"constant",
            "A Python value is baked into the graph. Pass a number as a tensor, or keep the value the same from call "
            "to call."};
  return {"other",
          "Keep what this guard checks the same from call to call. TORCH_LOGS=recompiles shows each guard in full."};
}

Findings recompile_findings(const CompileAnalysis& analysis, bool of_sizes) {
  struct Group {
    const Recompile* first = nullptr;
    std::uint64_t count = 0;
    Seconds cost;
  };
  std::map<std::pair<std::optional<SourceLine>, std::string_view>, Group> groups;
  for (const Recompile& one : analysis.main.recompiles) {
    if (guards_size(one.guard) != of_sizes) continue;
    Group& group = groups.try_emplace({one.site, advice_on_guard(one.guard).fix}, Group{&one}).first->second;
    ++group.count;
    if (one.cost) group.cost = group.cost.value_or(0) + *one.cost;
  }
  Findings findings;
  for (const auto& [key, group] : groups) {
    Finding& finding = findings.emplace_back(compile_finding(analysis, group.cost));
    finding.site = key.first;
    finding.title = fmt::format("{}{}{}", counted(group.count, "recompile"),
                                key.first ? " of " + describe(*key.first) : "", of_sizes ? " for a new size" : "");
    if (!of_sizes && !group.first->guard.empty()) finding.title += ": " + shorten(group.first->guard, 40);
    finding.evidence = group.first->guard.empty()
                           ? "The log does not give the guard."
                           : fmt::format("The {}guard that failed: {}.", group.count > 1 ? "first " : "",
                                         shorten(group.first->guard, 200));
    if (group.first->guards.size() > 1)
      finding.evidence += " Other variants failed on other guards; this is the likeliest cause.";
    if (group.cost) finding.evidence += fmt::format(" That cost {}.", format_seconds(group.cost));
    finding.fix = key.second;
    if (!of_sizes) finding.cause = advice_on_guard(group.first->guard).cause;
  }
  return findings;
}

}  // namespace hotstep
