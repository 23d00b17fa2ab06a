"""Reading compile logs and profiles. test_compile_profile.py has the real compiles."""

import cProfile
import io
import json
import pstats

import logs
import pytest
from logs import artifact, dated, glog, metrics, weights
from programs import calls, pipeline


def read(hotstep, text, *more):
    return hotstep.json("-", *more, input=text if isinstance(text, bytes) else text.encode())


def phases(section):
    return {phase["name"]: phase["self_s"] for phase in section["phases"]}


def codes(report):
    return [warning["code"] for warning in report["warnings"]]


def test_nested_timers_become_own_times_that_add_up(hotstep):
    backward = metrics(kind="bwd_compilation_metrics", duration_us=2e6, inductor_compile_time_s=1.5)
    report = read(hotstep, logs.STRUCTURED + backward)
    found = report["compile"]
    assert (found["count"], found["total_s"], found["cache"]["misses"], report["warnings"]) == (2, 26, 1, [])
    assert phases(found) == pytest.approx(
        {"Dynamo": 7, "guards": 1, "AOTAutograd": 4.5, "Inductor": 3.5, "autotuning": 3}
        | {"code generation and kernel builds": 7}
    )
    assert [(one["id"], one["cost_s"], one["site"]["line"]) for one in found["recompiles"]] == [("0/1", 4, 10)]
    timers = read(hotstep, logs.TIMERS)["compile"]
    assert (timers["count"], phases(timers)) == (
        2,
        {"Dynamo": 2, "AOTAutograd": 1, "Inductor": 2, "code generation and kernel builds": 3},
    )


BAR = " 50%|\udcb2\udc96| 1/2 [00:01<00:01]"
OLD_TRACEBACK = (
    'Traceback (most recent call last):\n  File "/torch/x.py", line 1, in f\ntorch._dynamo.exc.Unsupported: '
)
BREAKS = {
    "2.1": dated(f"Graph break: Data-dependent branching from user code at:\n{logs.STACK}"),
    "2.5": glog(f"Graph break: from user code at:\n{logs.STACK}\n{OLD_TRACEBACK}Data-dependent branching"),
    "2.6": glog(
        f"Graph break in user code at /app/net.py:12\nReason: Unsupported: Data-dependent branching\n{logs.STACK}"
    ),
    "2.14": glog(logs.BREAK),
    "launched": glog(logs.BREAK, lead="\x1b[36m(worker pid=3)\x1b[0m [rank1]:").replace("\n", "\r\n"),
    "among bars": BAR + glog(logs.BREAK).replace("\n", f"\n\r{BAR}\r", 4),
    "no prefix": logs.BREAK,
    "structured": artifact("dynamo_graph_break_reason", logs.BREAK),
}


@pytest.mark.parametrize("text", BREAKS.values(), ids=BREAKS)
def test_a_break_has_its_line_and_its_real_reason(hotstep, text):
    (found,) = read(hotstep, f"{text}\n{text}".encode(errors="surrogateescape"))["compile"]["graph_breaks"]
    assert found["site"] == {"file": "/app/net.py", "line": 12, "function": "forward", "exact": True}
    assert (found["reason"], found["source"], found["count"]) == ("Data-dependent branching", "if x.sum():", 2)
    assert "torch.where" in found["fix"]


def test_text_has_guards_and_limits_but_no_times(hotstep):
    old = dated(
        repr(("Recompiling function forward in /app/net.py:10", "triggered by a guard failure: mode == 'a'")), ""
    )
    found = read(hotstep, logs.TEXT + old)["compile"]
    assert [(one["guard"], one["cost_s"], one["site"]["line"]) for one in found["recompiles"]] == [
        ("mode == 'a'", None, 10)
    ] * 2
    assert [(one["limit"], one["guard"], one["site"]["function"]) for one in found["limits"]] == [(8, "n == 7", "f")]
    assert (found["count"], found["total_s"], found["profiler_window_s"]) == (None, None, 4)


@pytest.mark.parametrize(
    ("text", "spent"),
    [
        (logs.AUTOTUNE, 3),
        ("AUTOTUNE mm(8x16, 16x4)\n  triton_mm_3 0.1000s 100.0%\n  mm 0.1500s 66.7%\n", None),
        (
            "AUTOTUNE mm(8x16, 16x4)\ntriton_mm_3 0.1 ms 100.0%\nmm 0.15 ms 66.7%\n"
            "SubProcess AUTOTUNE takes 3.0 seconds",
            3,
        ),
        ("".join(f"[default0]:{line}\n[default1]:{line}\n" for line in logs.AUTOTUNE.splitlines()), 3),
    ],
)
def test_each_generation_of_autotune_table(hotstep, text, spent):
    (table,) = read(hotstep, text)["compile"]["autotune"]["tables"]
    assert (table["best"], table["library_ms"], table["spent_s"], table["traced_calls"]) == (
        "triton_mm_3",
        0.15,
        spent,
        None,
    )
    assert table["pays_after_calls"] == (spent and pytest.approx(60_000, abs=1))


def test_a_backward_compile_counts_in_the_timers_total(hotstep):
    text = logs.TIMERS.replace("4.0, 1.0", "4.0, 1.0, 3.0") + "backward._backward_impl, 3.5\n"
    found = read(hotstep, text)["compile"]
    assert (found["total_s"], phases(found)["Dynamo"], phases(found)["Inductor"]) == (11.5, 2, 5)


MODE, VALUE = "GLOBAL_STATE changed: grad_mode", "mode == 'a'"
HALF, FLOAT = (f"tensor 'x' dtype mismatch. expected {one}" for one in ("Float, actual Half", "Half, actual Float"))


def size(expected, actual):
    return f"tensor 'x' size mismatch at index 0. expected {expected}, actual {actual}"


def recompiles(failures, structured):
    text = ""
    for number, guards in enumerate(failures, 1):
        reasons = [f"0/{at}: {one}" for at, one in enumerate(guards)]
        stacks = "".join(f"\n    - {one}\n    - User stack trace:\n    -   File x" for one in reasons)
        if structured:
            text += artifact("recompile_reasons", json.dumps(reasons), (0, number)) + metrics(1, frame=(0, number))
        else:
            text += glog(f"Recompiling function forward in /app/net.py:10{stacks}", f"[0/{number}]")
    return text


@pytest.mark.parametrize("structured", [False, True])
@pytest.mark.parametrize(
    ("failures", "cause"),
    [
        ([[MODE], [MODE, size(2, 3)]], size(2, 3)),
        ([[HALF], [FLOAT, size(4, 8)]], size(4, 8)),
        ([[VALUE], ["mode == 'b'", size(2, 3)]], size(2, 3)),
        ([[size(2, 3)], [size(2, 3), VALUE]], VALUE),
        ([[size(2, 3)], [size(2, 4), VALUE]], VALUE),
        ([[size(2, 3)], [size(2, 3).replace("index 0", "index 1"), VALUE]], VALUE),
        ([[size(2, 3)], [VALUE, size(2, 3)], [VALUE, size(3, 4), size(2, 4)]], size(3, 4)),
    ],
)
def test_a_recompiles_cause_is_what_no_variant_has(hotstep, failures, cause, structured):
    last = read(hotstep, recompiles(failures, structured))["compile"]["recompiles"][-1]
    assert (last["guard"], last["guards"]) == (cause, failures[-1])


@pytest.mark.parametrize(
    ("guard", "advice"),
    [
        (size(10, 12), "mark_dynamic"),
        (size(1, 2), "sizes 0 and 1"),
        (size(2, 1), "sizes 0 and 1"),
        ("(x.size()[0] % 2) == 0", "already dynamic"),
        ("512 <= x.size()[0]", "already dynamic"),
        ("self.training == True", ".eval()"),
        ("___stack0 == 2.0", "graph break"),
    ],
)
def test_a_recompiles_fix_suits_its_guard(hotstep, guard, advice):
    assert advice in read(hotstep, recompiles([[guard]], structured=False))["findings"][0]["fix"]


@pytest.mark.parametrize("named", ["\n  context: frame skipped: run (/app/net.py line 3)", ""])
def test_a_break_in_a_loop_names_the_function_that_runs_eagerly(hotstep, named):
    text = artifact("dynamo_graph_break_reason", f"{logs.BREAK}\nSkipping the frame{named}")
    (finding,) = read(hotstep, text + metrics(1, co_name="run", co_firstlineno=3))["findings"]
    assert (finding["site"]["line"], "run (net.py:3) runs eagerly" in finding["evidence"]) == (12, True)


@pytest.mark.parametrize(
    ("reason", "advice"),
    [
        ("Data dependent operator aten.equal.default", "(a == b).all()"),
        ("Tensor.tolist() with non-integer tensor", "Keep the values in a tensor"),
        ("Attempted to copy.deepcopy a tensor", ".clone()"),
    ],
)
def test_a_break_that_no_setting_mends(hotstep, reason, advice):
    inner = '\n  File "/usr/lib/python3.11/copy.py", line 153, in deepcopy\n    y = copier(memo)'
    text = logs.BREAK.replace("/app/net.py:12", "/usr/lib/python3.11/copy.py:153") + inner
    (found,) = read(hotstep, glog(text.replace("Data-dependent branching", reason)))["compile"]["graph_breaks"]
    assert (found["site"]["line"], advice in found["fix"], "config" in found["fix"]) == (12, True, False)


def test_a_packed_linear_layer_is_found_in_a_trace(hotstep):
    def layer(run):
        with run.op("mkl::_mkl_linear", **{"Input Dims": [[8, 16], [777, 1], [4, 16], [], []]}):
            run.work(5)

    text = logs.AUTOTUNE.replace("mm(8x16, 16x4)", "packed_linear(8x16, 999x1, 4x16)")
    report = read(hotstep, text, pipeline(tail=calls("a.py(1): f", layer)))
    assert report["compile"]["autotune"]["tables"][0]["traced_calls"] == 4


def test_a_failed_compile_has_its_error_and_its_line(hotstep):
    place = {"fail_user_frame_filename": "/app/net.py", "fail_user_frame_lineno": 14}
    (failure,) = read(hotstep, metrics(1, fail_reason="backend='b' raised:\nKeyError: 1\n", **place))["compile"][
        "failures"
    ]
    assert (failure["reason"], failure["site"]["line"]) == ("backend='b' raised: KeyError: 1", 14)


def test_a_trace_gives_real_call_counts_and_timestamps_a_span(hotstep):
    def product(run):
        with run.op("aten::mm", **{"Input Dims": [[8, 16], [16, 4]]}):
            run.launch("gemm", 5)

    text = dated("create_env") + logs.AUTOTUNE + dated("produce_guards", time="10:00:30")
    report = read(hotstep, text, pipeline(tail=calls("a.py(1): f", product)))
    assert (report["compile"]["autotune"]["tables"][0]["traced_calls"], len(report["trace"]["steps"])) == (4, 4)
    assert (report["compile"]["span_s"], "explains 3.00 s (10%)" in report["compile"]["summary"]) == (30, True)


def test_a_folder_of_ranks_with_their_text_counts_nothing_twice(hotstep, tmp_path):
    for rank, seconds in enumerate([3, 9]):
        (tmp_path / f"{rank}.log").write_text(metrics(seconds, rank=rank) + metrics(1, frame=(0, 1), rank=rank))
    (tmp_path / "stderr").write_text(glog(logs.RECOMPILE, "[0/1]", lead="[rank1]:") + glog(logs.BREAK, lead="[rank0]:"))
    (tmp_path / "notes.md").write_text("hello")
    found = hotstep.json(tmp_path)["compile"]
    assert (found["total_s"], [one["rank"] for one in found["processes"]], len(found["graph_breaks"])) == (
        10,
        [1, 0],
        1,
    )
    assert [one["guard"] for one in found["recompiles"]] == ["mode == 'a'"]
    assert b"notes.md" in hotstep.run(tmp_path).stderr


def test_what_is_cut_short_is_read_and_named(hotstep):
    cut = read(hotstep, logs.STRUCTURED[: logs.STRUCTURED.index("entire_frame")])
    assert (codes(cut), cut["compile"]["total_s"]) == (["compile-unfinished", "unreadable-record"], None)
    assert len(cut["compile"]["graph_breaks"]) == 1
    assert codes(read(hotstep, logs.AUTOTUNE + logs.AUTOTUNE[:150])) == ["autotune-cut"]
    assert codes(read(hotstep, logs.PROFILE[:-20])) == ["profile-cut"]


def test_a_real_profile_in_both_forms(hotstep, tmp_path):
    with cProfile.Profile() as profile:
        sorted(range(20_000), key=lambda number: str(number)[::-1])
    profile.dump_stats(tmp_path / "run.prof")
    stats = pstats.Stats(profile, stream=io.StringIO()).sort_stats("cumtime").print_stats(50)
    wanted = sorted((row[1], round(row[2], 3), round(row[3], 3)) for row in stats.stats.values())
    for report in (hotstep.json(tmp_path / "run.prof"), read(hotstep, stats.stream.getvalue())):
        rows = report["compile"]["functions"]
        assert sorted((one["calls"], round(one["self_s"], 3), round(one["total_s"], 3)) for one in rows) == wanted
    assert [one["calls"] for one in read(hotstep, logs.PROFILE)["compile"]["functions"]] == [1 << 40, 3]


def test_nested_sums_get_no_own_time_and_a_corrupt_profile_no_total(hotstep):
    assert [(one["total_s"], one["self_s"]) for one in read(hotstep, logs.BYTECODES)["compile"]["bytecodes"]] == [
        (9.5, None),
        (0.001, None),
    ]
    assert "%" not in hotstep.text("-", input=logs.BYTECODES.encode())
    sound, corrupt = read(hotstep, logs.PSTATS), read(hotstep, logs.PSTATS.replace("3.000    3.000", "0.500    0.500"))
    assert (codes(sound), sound["compile"]["profile_s"], len(sound["compile"]["functions"])) == ([], 3, 3)
    assert (codes(corrupt), corrupt["compile"]["profile_s"]) == (["corrupt-profile"], None)


SIZE = logs.RECOMPILE.replace("mode == 'a'", "tensor 'x' size mismatch at index 0")


@pytest.mark.parametrize(
    ("rule", "fires", "silent"),
    [
        ("graph-break", glog(logs.BREAK), metrics(1, co_name="torch_dynamo_resume_in_f_at_3")),
        ("recompile", glog(logs.RECOMPILE), glog(SIZE)),
        ("static-shapes", glog(SIZE), glog(logs.RECOMPILE)),
        ("recompile-limit", glog(logs.LIMIT), glog(logs.RECOMPILE)),
        ("repeated-blocks", weights(8) + metrics(9), weights(8, each=2) + metrics(9)),
        ("futile-autotuning", logs.AUTOTUNE.replace("0.1500 ms 66.7", "0.1010 ms 99.0"), logs.AUTOTUNE),
        ("cold-cache", *(artifact(f"fx_graph_cache_{one}", "{}") + metrics(9, 8, 7) for one in ("miss", "hit"))),
        ("graphs-skipped", logs.SKIPPED, glog("cudagraphs recorded")),
        ("slow-tracing", metrics(20, 5), metrics(20, 18)),
    ],
    ids=lambda value: value if len(value) < 20 else "",
)
def test_rules(hotstep, rule, fires, silent):
    assert [one["saving_us"] for one in read(hotstep, fires)["findings"] if one["rule"] == rule] == [None]
    assert rule not in [one["rule"] for one in read(hotstep, silent)["findings"]]
