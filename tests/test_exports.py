"""Each export, read back by its consumer or held to its format; and the Python and SQL interfaces."""

import json
import os
import re
import threading
from collections import Counter, defaultdict
from pathlib import Path

import hotstep as package
import pyarrow.parquet as pq
import pytest
from programs import both, busy, peek, pipeline

DOCS = Path(__file__).parents[1] / "docs/python.md"
needs_python = pytest.mark.release_only


@pytest.fixture
def trace(tmp_path):
    """It has a secret in its metadata, a label that crosses frames, and a name that is no valid JSON."""

    def crossing(run, step):
        with run.frame("torch/profiler.py(1): __enter__"):
            label = run.label("mine")
            label.__enter__()
        run.compute("aten::mul", 5, kernel="odd;name")
        with run.frame("torch/profiler.py(2): __exit__"):
            label.__exit__(None, None, None)

    hooks = both(peek(), busy("app.py(9): walk", 3000), crossing, lambda run, step: run.allocate(1 << 20))
    path = pipeline(tail=hooks).write(tmp_path / "trace.json.gz")
    path.write_text('{"env": "SECRET", ' + path.read_text()[1:].replace("odd;", 'o"dd;'))
    return path


def test_perfetto_is_valid_nested_json_with_extra_tracks(hotstep, trace):
    text = hotstep.text("export", trace, "--to", "perfetto")
    assert "SECRET" not in text
    events, ends = json.loads(text)["traceEvents"], defaultdict(list)
    for event in (one for one in events if one["ph"] == "X"):
        start, stack = round(event["ts"] * 1000), ends[event["pid"], event["tid"]]
        stack[:] = [end for end in stack if end > start]
        stack.append(start + round(event["dur"] * 1000))
        assert stack == sorted(stack, reverse=True)
    flows = Counter(one["id"] for one in events if one["ph"] in "sf")
    assert set(flows.values()) == {2}
    tracks = {one["args"]["name"] for one in events if one["name"] == "thread_name"}
    assert {"steps", "critical path"} <= tracks
    assert {name.partition(": ")[2] for name in tracks} >= {"host-overhead", "sync-in-loop"}

    again, original = hotstep.json("-", input=text.encode()), hotstep.json(trace)
    assert (again["warnings"], bool(original["warnings"])) == ([], True)
    for key in ("wall_us", "device", "kernels", "labels"):
        assert again["trace"][key] == original["trace"][key]


def test_a_trace_can_be_cut_down(hotstep, trace):
    def names(*flags):
        events = json.loads(hotstep.text("export", trace, "--to", "perfetto", *flags))["traceEvents"]
        return Counter(one["name"] for one in events)

    step = names("--step", 1, "--no-python")
    assert (step["addmm_kernel"], step["step 1"], step["step 0"], step["app.py(9): walk"]) == (20, 1, 0, 0)
    assert (names("--range", "0:100us")["aten::conv2d"], names("--range", "1ms:1s")["aten::conv2d"]) == (0, 1)
    for flags, cause in {"--step 4": "4 steps", "--range 5": "START:END", "--weight idle": "does not go"}.items():
        assert cause in hotstep.refusal("export", trace, "--to", "perfetto", *flags.split())
    assert "overwrite" in hotstep.refusal("export", trace, "--to", "folded", "-o", trace)


@pytest.mark.parametrize("flags", [[], ["--step", 2]])
def test_speedscope_events_are_ordered_and_balanced(hotstep, trace, flags):
    file = json.loads(hotstep.text("export", trace, "--to", "speedscope", *flags))
    assert (file["$schema"], len(file["profiles"])) == ("https://www.speedscope.app/file-format-schema.json", 2)
    for profile in file["profiles"]:
        times, stack = [profile["startValue"], *(one["at"] for one in profile["events"]), profile["endValue"]], []
        assert (profile["type"], profile["unit"], times) == ("evented", "microseconds", sorted(times))
        for event in profile["events"]:
            assert file["shared"]["frames"][event["frame"]]["name"]
            if event["type"] == "O":
                stack.append(event["frame"])
            else:
                assert (event["type"], event["frame"]) == ("C", stack.pop())
        assert (stack, len(times) > 80) == ([], True)


def test_folded_stacks_add_up(hotstep, trace):
    report = hotstep.trace(trace)
    idle = sum(one["idle_us"] for one in report["idle"] if one["cause"] == "host")
    for weight, total in {"host": report["wall_us"], "device": report["device"]["busy_us"], "idle": idle}.items():
        lines = [
            line.rpartition(" ")
            for line in hotstep.text("export", trace, "--to", "folded", "--weight", weight).splitlines()
        ]
        assert sum(int(count) for _, _, count in lines) == pytest.approx(1000 * total, abs=1)
        if weight == "device":
            assert any(stack.endswith(';mine;aten::mul;cudaLaunchKernel;o"dd,name') for stack, _, _ in lines)


@needs_python
def test_parquet_is_read_by_pyarrow(hotstep, trace, tmp_path):
    hotstep.text("export", trace, "--to", "parquet", "-o", tmp_path / "all.parquet")
    rows = pq.read_table(tmp_path / "all.parquet").to_pylist()
    assert Counter(row["name"] for row in rows if row["step"] == 1)["addmm_kernel"] == 20
    assert {"frame", "operator", "compute"} <= {row["kind"] for row in rows}
    hotstep.text("export", trace, "--to", "parquet", "--table", "syncs", "-o", tmp_path / "syncs.parquet")
    assert pq.read_table(tmp_path / "syncs.parquet")["function"].to_pylist() == ["peek"] * 4


@needs_python
def test_load_gives_the_commands_results_typed(hotstep, trace):
    result = package.load(trace)
    assert result.to_dict() == hotstep.json(trace)
    top = result.findings[0]
    assert result.whatif(*top.whatif).saving_us == top.saving_us
    assert result.whatif(host_speedup={"walk": float("inf")}, drop_sync="peek").saving_us > 11_000
    assert (len(result.steps), result.syncs[0].site.function) == (4, "peek")
    assert result.table("count", row_limit=1)[0].calls == 4 * 42 + 2
    assert result._repr_html_().startswith("<iframe")
    assert "SECRET" not in result.to_html()
    with pytest.raises(package.HotstepError, match="cannot open"):
        package.load(trace.with_name("gone"))


@needs_python
def test_load_converts_and_clamps_its_counts(hotstep, trace):
    assert package.load(trace, threads=2.0).to_dict() == hotstep.json(trace)
    for given, steps in {"50": 50, 20_000_000: 10_000_000}.items():
        assert package.load(trace, project_steps=given).to_dict()["trace"]["replay"]["projection"]["steps"] == steps


@needs_python
def test_tables_are_linked_and_outlive_their_result(trace, tmp_path):
    result = package.load(trace)
    kernels, spans = result.to_pandas("device_ops"), result.to_polars("spans")
    kept = result.to_arrow("gaps")
    assert set(spans[kernels[kernels.name == "gelu_kernel"].operator_id.astype(int).tolist()]["name"]) == {"aten::gelu"}
    idle = result.to_dict()["trace"]["device"]["idle_us"]
    del result
    kept.validate(full=True)
    assert sum(kept["duration_us"].to_pylist()) == pytest.approx(idle)
    bare = package.load(pipeline().write(tmp_path / "bare.json"))
    assert [
        (bare.to_arrow(name).num_rows, "step" in bare.to_arrow(name).column_names) for name in ("syncs", "memory")
    ] == [(0, True)] * 2


@needs_python
def test_load_releases_the_gil(trace, tmp_path):
    """The reader blocks on a pipe until this thread has filled it."""
    os.mkfifo(pipe := tmp_path / "pipe")
    results = []
    reader = threading.Thread(target=lambda: results.append(package.load(pipe)))
    reader.start()
    pipe.write_bytes(trace.read_bytes())
    reader.join()
    assert len(results[0].steps) == 4


@needs_python
def test_the_documented_queries_and_example(hotstep, trace, monkeypatch):
    queries = re.findall(r"^select .*;$", DOCS.read_text(), re.MULTILINE)
    first_rows = [package.load(trace).sql(query).fetchall()[0] for query in queries]
    assert first_rows[:3] == [("aten::addmm", 32_000), (0, 43, pytest.approx(10_017, abs=1)), ("peek", "aten::item", 4)]
    assert (first_rows[3][0], first_rows[4][1], len(queries)) == ("walk", (1 << 30) + (4 << 20), 5)
    assert hotstep.json("sql", trace, queries[2])["rows"] == [{"function": "peek", "op": "aten::item", "waits": 4}]
    assert "peek" in hotstep.text("sql", trace, queries[2])
    done = hotstep.run("sql", trace, "select nope from spans")
    assert (done.returncode, b"nope" in done.stderr.splitlines()[-1]) == (2, True)
    monkeypatch.chdir(trace.parent)
    exec(DOCS.read_text().split("```python")[1].split("```")[0], names := {})
    assert len(names["kernels"]) == 174
