"""The traces of several ranks, merged into one file."""

import pytest
from programs import pipeline, rank_run
from simulation import PID, Run


def moved(run, process, device, first_id=0):
    for event in run.events:
        event["pid"] = process if event["pid"] == PID else device
        if "correlation" in event["args"]:
            event["args"]["correlation"] += first_id
    return run


def merged(runs):
    whole = Run()
    whole.events = sorted((event for run in runs for event in run.events), key=lambda event: event["ts"])
    return whole


def figures(report):
    return [(one["wall_us"], one["device"]["busy_us"], one["verdict"]["kind"]) for one in report["ranks"]]


@pytest.mark.parametrize(
    ("devices", "id_stride"),
    [((0, 1, 2), 1000), ((2, 0, 1), 1000), ((0, 0, 0), 1000), ((0, 1, 2), 0), ((2, 0, 1), 0)],
    ids=["own ids", "own ids, any order", "one device number", "same ids", "same ids, any order"],
)
def test_merged_ranks_read_as_their_own_files_do(hotstep, tmp_path, devices, id_stride):
    runs = [moved(rank_run(n, 3, start=300 * n), 99 + n, devices[n], id_stride * n) for n in range(3)]
    apart = hotstep.json(*(run.write(tmp_path / f"{n}.json") for n, run in enumerate(runs)))
    together = hotstep.json(merged(runs))
    assert (figures(together), together["warnings"]) == (figures(apart), [])
    assert together["across_ranks"]["stragglers"] == apart["across_ranks"]["stragglers"]
    assert together["across_ranks"]["notes"][-1].endswith("processes: 99, 100, 101.")


def test_a_guess_at_the_devices_is_named(hotstep):
    report = hotstep.json(merged(moved(rank_run(0), 10 + n, n) for n in range(2)))
    assert "paired in order" in report["across_ranks"]["notes"][-1]


def test_ranks_without_labels_or_a_pipe_are_split_too(hotstep):
    file = hotstep.path(merged(moved(pipeline(), 10 + n, n, 10_000 * n) for n in range(2)))
    assert len(hotstep.json("-", input=file.read_bytes())["ranks"]) == 2


@pytest.mark.parametrize("main", [lambda: rank_run(0), pipeline])
@pytest.mark.parametrize("launches", [0, 2])
def test_helper_processes_are_no_ranks(hotstep, main, launches):
    def worker(process):
        run = Run()
        for _ in range(500):
            with run.op("aten::stack"):
                run.work(5)
        for _ in range(launches):
            run.launch("decode_jpeg", 5, stream=process)
        return moved(run, process, 0, 10_000 * process)

    report = hotstep.json(merged([main(), worker(20), worker(21)]))
    assert (report.get("ranks") or [], report["warnings"]) == ([], [])


@pytest.mark.parametrize(
    ("processes", "devices", "why"), [((7, 7), (0, 1), "share a process id"), ((7, 8), (0, 0), "whose device work")]
)
def test_ranks_that_cannot_be_parted_get_a_warning(hotstep, processes, devices, why):
    run = merged(moved(rank_run(n, start=300 * n), processes[n], devices[n]) for n in range(2))
    (warning,) = (one for one in hotstep.json(run)["warnings"] if one["code"] == "merged-ranks")
    assert why in warning["message"]
    assert "merged-ranks" in hotstep.refusal("check", run, "--max", "idle_pct=99")


@pytest.mark.parametrize("command", [["table"], ["whatif"], ["export", "--to", "folded"]])
def test_a_command_on_one_trace_warns(hotstep, command):
    done = hotstep.run(*command, merged(moved(rank_run(n), 7 + n, n, 1000 * n) for n in range(2)))
    assert (done.returncode, b"several ranks are merged" in done.stderr) == (0, True)


def test_a_merged_copy_beside_the_ranks_is_left_out(hotstep, tmp_path):
    runs = [moved(rank_run(n, 2), 7 + n, n, 1000 * n) for n in range(2)]
    for n, run in enumerate(runs):
        run.write(tmp_path / f"rank{n}.json")
    whole = merged(runs)
    whole.metadata = runs[0].metadata
    whole.write(tmp_path / "all.json")
    files = [one["file"] for one in hotstep.json(tmp_path)["across_ranks"]["communication"]]
    assert files == ["rank0.json", "rank1.json"]
