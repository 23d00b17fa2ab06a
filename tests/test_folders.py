"""Folders as people leave them."""

import json

import pytest
from programs import pipeline, rank_run


@pytest.fixture
def folder(tmp_path):
    (path := tmp_path / "traces").mkdir()
    return path


def job(folder, world, start=0, name="rank"):
    folder.mkdir(exist_ok=True)
    for rank in range(world):
        rank_run(rank, world, start=start).write(folder / f"{name}{rank}.json")


def recorded_job(folder, world, day, *, says_world=True):
    folder.mkdir(exist_ok=True)
    for rank in range(world):
        trace = pipeline(steps=day + 2).write(folder / f"trace.rank{rank}.json")
        manifest = {"format": "hotstep-run", "version": 1, "rank": rank, "written": f"2026-01-0{day}T00:00:0{rank}"}
        manifest |= {"traces": [{"file": trace.name, "complete": True}]} | ({"world_size": world} if says_world else {})
        (folder / f"manifest.rank{rank}.json").write_text(json.dumps(manifest))


def test_saved_reports_and_links_are_no_second_trace(hotstep, folder):
    trace = pipeline().write(folder / "trace.json")
    (folder / "latest.json").symlink_to(trace.name)
    for _ in range(2):
        hotstep.text(folder, "--json", "-o", folder / "trace_report.json", "--html", folder / "trace.html")
    done = hotstep.run("check", folder, "--max", "syncs=99", "--strict")
    assert done.returncode == 0, done.stderr
    assert f"read from {folder}: trace.json\n" in done.stderr.decode()
    assert b"trace.html, trace_report.json" in done.stderr


def test_a_link_to_elsewhere_is_read_once(hotstep, folder, tmp_path):
    trace = pipeline().write(tmp_path / "kept.json")
    for name in ("a.json", "b.json"):
        (folder / name).symlink_to(trace)
    assert hotstep.run(folder).stderr.decode() == f"hotstep: read from {folder}: a.json\n"


def test_a_hard_link_is_a_file_of_its_own(hotstep, folder):
    (folder / "rank1.json").hardlink_to(pipeline().write(folder / "rank0.json"))
    assert len(hotstep.json(folder)["ranks"]) == 2


@pytest.mark.parametrize("beside", [[], ["config.toml"], ["config.toml", "notes.txt"]])
def test_the_newest_iteration_is_read(hotstep, folder, beside):
    job(folder / "iteration_9", 3)
    job(folder / "iteration_10", 2)
    (folder / "iteration_11").mkdir()
    for name in beside:
        (folder / name).write_text("steps = 20\n")
    done = hotstep.run(folder, "--json")
    assert len(json.loads(done.stdout)["ranks"]) == 2
    assert b"iteration_10: rank0.json, rank1.json\n" in done.stderr


def test_a_trace_in_the_folder_comes_before_its_iterations(hotstep, folder):
    job(folder / "iteration_9", 2)
    pipeline(steps=7).write(folder / "trace.json")
    assert len(hotstep.trace(folder)["steps"]) == 7


@pytest.mark.parametrize(("first", "second", "start"), [(4, 2, 0), (4, 2, 9e6), (2, 4, 9e6)])
def test_only_the_newest_job_is_read(hotstep, folder, first, second, start):
    job(folder, first, name="old")
    job(folder, second, start, name="new")
    done = hotstep.run(folder, "--json")
    report = json.loads(done.stdout)
    assert [one["file"] for one in report["across_ranks"]["communication"]] == [f"new{n}.json" for n in range(second)]
    (warning,) = report["warnings"]
    assert (warning["code"], warning["count"]) == ("mixed-runs", first)
    assert all(word in warning["message"] for word in ("world", "old0.json", "old1.json"))
    assert done.stderr.count(b"old0.json") == 1
    assert "--strict" in hotstep.refusal(folder, "--strict")


@pytest.mark.parametrize("says_world", [True, False])
def test_only_the_newest_recorded_job_is_read(hotstep, folder, says_world):
    recorded_job(folder, 4, 1, says_world=says_world)
    recorded_job(folder, 2, 2)
    report = hotstep.json(folder)
    assert [len(one["steps"]) for one in report["ranks"]] == [4, 4]
    (warning,) = report["warnings"]
    assert "world size is 2. Left out: trace.rank2.json, trace.rank3.json." in warning["message"]
    assert hotstep.json("whatif", folder)["warnings"] == [warning]


def test_a_manifest_tells_of_missing_ranks(hotstep, folder):
    recorded_job(folder, 3, 1)
    (folder / "manifest.rank2.json").unlink()
    assert hotstep.faults(hotstep.json(folder)) == ["missing-ranks"]


def test_earlier_runs_and_drafts_are_never_read(hotstep, folder):
    recorded_job(folder / "earlier", 4, 3)
    pipeline().write(folder / ".draft-trace.rank5.json")
    assert "holds no files" in hotstep.refusal(folder)
    recorded_job(folder, 2, 2)
    report = hotstep.json(folder)
    assert ([len(one["steps"]) for one in report["ranks"]], report["warnings"]) == ([4, 4], [])
