import json
from contextlib import ExitStack

import logs
import pytest
from folders import facts, write_run
from programs import blocks, both, busy, calls, peek, pipeline, pipeline_call, training
from simulation import Run

FAULT = both(peek(), busy("app.py(9): walk", 3000))


@pytest.fixture
def diff(hotstep, tmp_path):
    def compare(before, after, *flags, read=hotstep.json):
        paths = [tmp_path / "before", tmp_path / "after"]
        for path, one in zip(paths, (before, after), strict=True):
            path.write_text(one) if isinstance(one, str) else one.write(path)
        return read("diff", *paths, *flags)

    return compare


def change_of(part):
    return part["after_us"] - part["before_us"]


def metric(result, name):
    return next(one for one in result["metrics"] if one["name"] == name)


def rules(result, state):
    return sorted(one["rule"] for one in result["findings"][state])


@pytest.mark.parametrize(
    ("before", "after", "named"),
    [
        (pipeline(tail=FAULT), pipeline(), "walk"),
        (pipeline(), pipeline(model=lambda run, step: blocks(run, kernel=600)), "aten::addmm [denoiser]"),
        (training(load=30_000), training(), "DataLoader"),
        (pipeline(tail=FAULT, stacks=False), pipeline(), "waiting for"),
        (pipeline(steps=3), pipeline(steps=6), "steps"),
    ],
)
def test_the_parts_add_up_and_the_largest_is_the_cause(diff, before, after, named):
    result = diff(before, after)
    for side in ("before", "after"):
        assert sum(part[f"{side}_us"] for part in result["changes"]) == pytest.approx(result[side]["wall_us"], abs=0.1)
    sizes = [abs(change_of(part)) for part in result["changes"]]
    assert sizes == sorted(sizes, reverse=True)
    assert named in result["changes"][0]["name"]


def test_a_fix_has_its_prediction_beside_the_measurement(diff):
    result = diff(pipeline(tail=peek(then=3000)), pipeline(tail=busy("app.py(5): peek", 3000)))
    (fixed,) = (one for one in result["findings"]["fixed"] if one["rule"] == "sync-in-loop")
    assert fixed["measured_us"] == pytest.approx(result["before"]["wall_us"] - result["after"]["wall_us"], abs=0.1)
    assert fixed["saving_us"] == pytest.approx(fixed["measured_us"], rel=0.05)
    assert "sync-in-loop" in rules(diff(pipeline(), pipeline(tail=FAULT)), "new")


def test_lines_addresses_hashes_and_vendors_do_not_matter(diff):
    def run(line, address, graph):
        def tail(run, step):
            peek(f"app.py({line}): peek")(run, step)
            with run.label(f"## Call CompiledFxGraph {graph} ##"):
                busy(f"<built-in method walk of Tree object at {address}>", 3000)(run, step)

        return pipeline(tail=tail)

    after = run(77, "0x7f02", "fbbb")
    for event in after.events:
        event["name"] = event["name"].replace("cuda", "hip")
    result = diff(run(5, "0x7f01", "faaa"), after)
    assert (rules(result, "fixed"), rules(result, "new")) == ([], [])
    assert "sync-in-loop" in rules(result, "remaining")
    assert all(abs(change_of(part)) < 1 for part in result["changes"])


@pytest.mark.parametrize(
    ("early", "late"), [(["a.py(1): main"], ["b.py(1): main"]), ([], ["w.py(1): outer", "w.py(5): inner"])]
)
def test_a_renamed_script_or_a_new_wrapper_hides_nothing(diff, early, late):
    def run(frames, walk):
        run = Run()
        with ExitStack() as stack:
            for frame in frames:
                stack.enter_context(run.frame(frame))
            own = peek(f"{(frames or late)[0].partition('(')[0]}(7): peek", then=9000)
            pipeline_call(run, tail=both(own, busy("lib.py(9): walk", walk)))
        return run.finish()

    result = diff(run(early, 3000), run(late, 1000))
    assert [part["name"] for part in result["changes"] if abs(change_of(part)) > 100] == ["waiting for walk (lib.py)"]
    assert (rules(result, "fixed"), rules(result, "new")) == ([], [])


def test_work_that_slips_under_a_threshold_is_not_fixed(hotstep, diff):
    def run(time):
        return pipeline(tail=busy("a.py(1): walk", time), model=lambda run, step: blocks(run, kernel=4000))

    assert [len(hotstep.json(run(time))["findings"]) for time in (220, 180)] == [2, 1]
    assert rules(diff(run(220), run(180)), "fixed") == []
    assert rules(diff(run(220), run(20)), "fixed") == ["host-overhead"]


def test_more_steps_are_no_slower_steps(diff):
    result = diff(pipeline(steps=4), pipeline(steps=8))
    assert metric(result, "step_us")["change_pct"] == pytest.approx(0, abs=0.1)
    assert "compare the figures per step" in " ".join(result["notes"])


@pytest.mark.parametrize(("kernel", "within_noise"), [(402, True), (600, False)])
def test_the_spread_of_steps_says_what_is_noise(diff, kernel, within_noise):
    def run(base):
        return pipeline(steps=8, model=lambda run, step: blocks(run, kernel=base + 20 * (step % 3)))

    assert metric(diff(run(400), run(kernel)), "step_us")["within_noise"] is within_noise


def test_benchmark_calls_say_what_is_noise(hotstep, tmp_path):
    for name, times in {"a": (1, 1.04, 0.98), "b": (1.02, 0.98, 1.04), "c": (0.3, 0.31, 0.3), "d": (0.2, 5)}.items():
        write_run(tmp_path / name, {}, pipeline=facts(calls=times), benchmark={"against": None})
    noise = [metric(hotstep.json("diff", tmp_path / "a", tmp_path / one), "call_us")["within_noise"] for one in "bcd"]
    assert noise == [True, False, None]


@pytest.mark.parametrize(("kernels", "verdict"), [(1, "Fusion worked"), (5, "Fusion gained little")])
def test_eager_against_compiled_says_whether_fusion_worked(diff, kernels, verdict):
    def eager(run, step):
        for _ in range(5):
            run.compute("aten::mul", 500, kernel="vectorized_elementwise_kernel")

    def compiled(run, step):
        with run.op("Torch-Compiled Region: 0/0"):
            for _ in range(kernels):
                run.launch("triton_poi_fused_mul_0", 500)

    assert diff(pipeline(model=eager), pipeline(model=compiled))["notes"][0].startswith(verdict)


def test_unlike_recordings_get_a_warning(diff):
    other = pipeline(stacks=False)
    other.metadata["deviceProperties"][0]["name"] = "Another"
    assert [one["code"] for one in diff(pipeline(), other)["warnings"]] == ["different-options", "different-devices"]
    assert diff(pipeline(), pipeline(seed=1))["warnings"] == []


def test_a_finding_that_one_side_could_not_show_is_not_fixed(diff):
    blind = pipeline(tail=peek())
    blind.events = [event for event in blind.events if event["cat"] in ("cpu_op", "python_function")]
    result = diff(pipeline(tail=peek()), blind)
    assert rules(result, "fixed") == []
    assert metric(result, "syncs")["after"] is None
    assert not any("kernels" in part["name"] for part in result["changes"])
    assert rules(diff(logs.STRUCTURED, logs.TEXT), "fixed") == ["static-shapes"]


def test_a_row_that_a_table_lacks_is_unknown(hotstep, diff):
    run = pipeline(tail=calls("a.py(1): f", lambda run: run.compute("aten::rare", 1)))
    whole, cut = (hotstep.text("table", run, "--sort-by", "count", "--row-limit", rows) for rows in (-1, 3))
    parts = diff(whole, cut)["changes"]
    assert [part["after_us"] for part in parts if part["name"] == "aten::rare"] == [None]
    known = [part for part in parts if None not in part.values()]
    assert sum(map(change_of, known)) == pytest.approx(0, abs=1)


def test_compile_logs_differ_by_phase(diff):
    result = diff(logs.metrics(20, 15, 12, 7), logs.metrics(14, 9, 6, 1))
    assert (result["changes_of"], change_of(result["changes"][0])) == ("compile time", -6e6)
    assert "code generation" in result["changes"][0]["name"]


def test_a_saved_report_is_a_side_too(hotstep, diff):
    result = diff(hotstep.text(pipeline(tail=FAULT), "--json"), pipeline())
    assert "sync-in-loop" in rules(result, "fixed")
    assert (result["changes"], result["findings"]["fixed"][0]["measured_us"] > 12_000) == ([], True)


def test_names_stay_text_in_markdown(hotstep, diff):
    run = pipeline(tail=both(peek(), busy("a.py(9): f<img src=x>|`@all`", 3000)))
    text = diff(run, pipeline(), "--markdown", read=hotstep.text)
    assert "\\<img src=x\\>" in text.splitlines()[0]
    for table in (block for block in text.split("\n\n") if block.startswith("|")):
        assert len({line.replace("\\|", "").count("|") for line in table.splitlines()}) == 1


def test_what_cannot_be_compared_is_refused(hotstep, diff):
    assert "no figure in common" in diff(pipeline(), logs.STRUCTURED, read=hotstep.refusal)
    assert "after" in diff(pipeline(), json.dumps({"schema": 1}), read=hotstep.refusal)
    assert "standard input" in hotstep.refusal("diff", "-", "-")


def test_breaks_in_one_function_are_told_apart(diff):
    branch = logs.BREAK
    printing = (
        branch.replace("12", "14").replace("Data-dependent branching", "print").replace("if x.sum():", "print(x)")
    )
    other_branch = branch.replace("12", "11").replace("x.sum()", "y.any()")

    def changes(before, after):
        found = diff(*("".join(map(logs.glog, one)) for one in (before, after)))["findings"]
        return [[one["site"]["line"] for one in found[kind]] for kind in ("fixed", "new", "remaining")]

    assert changes([branch, printing], [branch]) == [[14], [], [12]]
    assert changes([printing], [branch]) == [[14], [12], []]
    assert changes([other_branch, branch], [branch]) == [[11], [], [12]]


def test_a_loader_is_not_fixed_by_slowing_the_rest(diff):
    def slow(run):
        run.compute("aten::mm", 3_000_000)
        run.item()

    def fixed(after):
        return [one["rule"] for one in diff(training(load=20_000), after)["findings"]["fixed"]]

    assert "input-pipeline" in fixed(training())
    with_workers = training(load=20_000)
    for event in with_workers.events:
        event["name"] = event["name"].replace("_SingleProcess", "_MultiProcessing")
    assert "input-pipeline" in fixed(with_workers)
    assert "input-pipeline" not in fixed(training(load=20_000, backward=slow))


def test_a_slow_operator_is_fixed_only_by_getting_faster(diff):
    def product(time, device="NVIDIA H100 80GB HBM3"):
        run = Run()
        run.metadata["deviceProperties"] = [{"id": 0, "name": device}]
        with run.op("aten::mm", **{"Input Dims": [[4096, 4096]] * 2, "Input type": ["c10::BFloat16"] * 2}):
            run.launch("gemm", time)
        return run.finish()

    def fixed(after):
        return "slow-operator" in [one["rule"] for one in diff(product(720), after)["findings"]["fixed"]]

    assert [fixed(product(250)), fixed(product(670)), fixed(product(720, "Unlisted"))] == [True, False, False]


@pytest.mark.parametrize("source", [pipeline(tail=FAULT), training(load=30_000), logs.STRUCTURED, logs.TEXT])
def test_a_report_saved_without_keys_gets_the_same_ones(hotstep, diff, source):
    report = hotstep.json("-", input=source.encode()) if isinstance(source, str) else hotstep.json(source)
    keys = [one.pop("key") for one in report["findings"] if one["severity"] != "info"]
    result = diff(source, json.dumps(report))
    assert keys
    assert sorted(one["key"] for one in result["findings"]["remaining"]) == sorted(keys)
    assert rules(result, "fixed") == rules(result, "new") == []
