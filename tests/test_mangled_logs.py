"""Compile logs as they reach a bug report: behind prefixes, interleaved, cut, repeated or from a run that failed."""

import json

import logs
import pytest
from logs import glog, metrics, record, span

PREFIXES = [
    "2025-01-02T03:04:05.1234567Z ",
    "[2025-01-02 03:04:05,123] ",
    "(EngineCore_0 pid=77) ",
    "[1,0]<stderr>:",
    "[rank0]: ",
    "Jan 02 03:04:05 host python[12]: ",
    "web-1  | ",
    "> ",
    "    ",
    " 50%|##   | 1/2 [00:01<00:01, 2.9it/s]",
]
ITEM = (
    "Graph break from `Tensor.item()`, consider setting:\n    a flag\n\nGraph break: from user code at:\n" + logs.STACK
)


def read(hotstep, text):
    report = hotstep.json("-", input=text.encode())
    return report["compile"] | {"codes": [one["code"] for one in report["warnings"]], "findings": report["findings"]}


def behind(prefix, text):
    return [prefix + line for line in text.splitlines(True)]


@pytest.mark.parametrize("prefix", PREFIXES)
def test_a_prefix_changes_nothing(hotstep, prefix):
    for text in logs.EVERY_KIND:
        found, wanted = (read(hotstep, "".join(behind(one, text))) | {"processes": None} for one in (prefix, ""))
        assert found == wanted


@pytest.mark.parametrize("lead", ["DEBUG: ", "2025-01-01 10:00:00,123 - torch._dynamo - DEBUG - "])
def test_a_custom_format(hotstep, lead):
    found = read(hotstep, "".join(behind(lead, f"{logs.BREAK}\n{logs.RECOMPILE}")))
    assert (found["graph_breaks"][0]["code"], found["recompiles"][0]["guard"]) == ("gb0170", "mode == 'a'")


@pytest.mark.parametrize("text", [logs.TEXT, logs.STRUCTURED], ids=["text", "structured"])
def test_processes_that_share_a_log_are_parted(hotstep, text):
    one, other = read(hotstep, text), text.replace(" 77 ", " 78 ")
    mixed = zip(behind("(W pid=1) ", text), behind("(W pid=2) ", other), strict=True)
    for found in (read(hotstep, "".join(map("".join, mixed))), read(hotstep, text + other)):
        assert len(found["processes"]) == 2
        assert [found[key] for key in ("total_s", "recompiles", "graph_breaks")] == [
            one[key] for key in ("total_s", "recompiles", "graph_breaks")
        ]


def test_several_texts_add_up_and_a_copy_adds_nothing(hotstep, tmp_path):
    for name, text in {"a": logs.AUTOTUNE, "b": logs.AUTOTUNE.replace("8x16", "9x16"), "c": logs.AUTOTUNE}.items():
        (tmp_path / name).write_text(text)
    assert hotstep.json(tmp_path)["compile"]["autotune"]["total_s"] == 6


def test_the_warning_on_item_is_one_break_with_its_reason(hotstep):
    warning = glog(ITEM, origin="torch/_dynamo/variables/tensor.py:1")
    (alone,), (both,) = (read(hotstep, text)["graph_breaks"] for text in (warning, warning + glog(logs.BREAK)))
    assert (alone["site"]["line"], alone["count"], "capture_scalar_outputs" in alone["fix"]) == (12, 1, True)
    assert (both["count"], both["reason"]) == (1, "Data-dependent branching")


def test_a_c_function_is_not_taken_for_a_print(hotstep):
    text = logs.BREAK.replace("Data-dependent branching", "Attempted to call function marked as skipped")
    text = text.replace("No.", "Cannot trace `time.time.` This function is either a builtin (e.g. _warnings.warn)")
    assert "custom_op" in read(hotstep, glog(text))["graph_breaks"][0]["fix"]


def test_a_killed_compile_says_how_far_it_got(hotstep):
    begin = [
        span(name, at, 99).partition("V0301")[2].partition("V0301")[0] for at, name in enumerate(("dynamo", "code_gen"))
    ]
    found = read(hotstep, f"V0301{begin[0]}V0301{begin[1].replace('10:00:00', '10:01:10')}")
    assert found["codes"] == ["compile-unfinished"]
    assert "ends 70.0 s into it, in code_gen" in found["summary"]


def test_ids_start_anew_after_a_reset(hotstep):
    def compiles(name, *seconds):
        return "".join(
            record("dynamo_start", {}, (0, at)) + metrics(time, frame=(0, at), co_name=name)
            for at, time in enumerate(seconds)
        )

    found = read(hotstep, compiles("f", 5, 3) + compiles("g", 2, 1))
    assert [(one["site"]["function"], one["total_s"]) for one in found["frames"]] == [("f", 8), ("g", 3)]
    assert [one["cost_s"] for one in found["recompiles"]] == [3, 1]


def test_a_failed_compile_is_named(hotstep):
    text = logs.weights(8) + metrics(9, fail_reason="backend died\nmore")
    found = read(hotstep, text)
    assert ([one["reason"] for one in found["failures"]], "1 compile failed" in found["summary"]) == (
        ["backend died"],
        True,
    )
    assert "repeated-blocks" not in [one["rule"] for one in found["findings"]]


@pytest.mark.parametrize(
    ("text", "code"),
    [
        *((logs.TIMERS.partition(row)[0], "timers-cut") for row in ("OutputGraph", "GraphLowering")),
        (metrics(1, frame=(4, 0)), "log-start-lost"),
        (logs.AUTOTUNE.partition("SingleProcess")[0], "autotune-cut"),
        (logs.PSTATS.replace("time\n", "time\nList reduced from 90 to 50 due to restriction\n", 1), "profile-cut"),
    ],
    ids=lambda value: value if len(value) < 20 else "",
)
def test_what_is_cut_is_said_and_blames_nothing(hotstep, text, code):
    found = read(hotstep, text)
    assert (found["codes"], found["findings"]) == ([code], [])


def test_autotuning_with_lost_lines_names_no_wrong_winner(hotstep):
    def winners(text):
        return [(one["best"], round(one["best_ms"], 3)) for one in read(hotstep, text)["autotune"]["tables"]]

    lines = logs.AUTOTUNE.splitlines(True)
    assert winners("".join(lines[:4] + lines[5:])) == [(None, 0.1)]
    assert winners("".join([*lines[:6], "  mm 0.0200 ms 100.0%\n", lines[-1]])) == [("triton_mm_3", 0.1)]
    assert winners(" ".join((logs.AUTOTUNE * 2).split())) == [("triton_mm_3", 0.1)] * 2


def test_two_profiles_are_not_mixed(hotstep):
    found = read(hotstep, logs.PSTATS + logs.PSTATS.replace("in 3.000", "in 0.500").replace("forward", "other"))
    assert (found["profile_s"], len(found["functions"])) == (3, 3)


def test_a_log_may_start_with_json(hotstep):
    assert read(hotstep, json.dumps({"event": "start"}) + "\n" + logs.AUTOTUNE)["autotune"]["total_s"] == 3
