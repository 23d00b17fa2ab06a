"""No output lands on another file of the command, and no flag is ignored in silence."""

import json

import logs
import pytest
from folders import write_run
from programs import peek, pipeline, rank_run
from simulation import Run


@pytest.mark.parametrize("command", ["report", "diff"])
@pytest.mark.parametrize("spelling", ["x", "./sub/../x", "link", "here/x"])
@pytest.mark.parametrize("exists", [False, True])
def test_two_outputs_cannot_share_a_file(hotstep, tmp_path, command, spelling, exists):
    (tmp_path / "sub").mkdir()
    (tmp_path / "link").symlink_to("x")
    (tmp_path / "here").symlink_to(".")
    if exists:
        (tmp_path / "x").write_text("kept")
    traces = [hotstep.path(pipeline())] * (2 if command == "diff" else 1)
    assert "two outputs" in hotstep.refusal(command, *traces, "-o", "x", "--html", spelling, cwd=tmp_path)
    assert [file.read_text() for file in tmp_path.glob("x*")] == ["kept"] * exists


def test_standard_output_is_an_output_too(hotstep, tmp_path):
    with (tmp_path / "x").open("w") as file:
        assert "two outputs" in hotstep.refusal(pipeline(), "--html", tmp_path / "x", stdout=file)
    assert hotstep.text(pipeline(), "-o", "/dev/null", "--html", "/dev/null") == ""


def test_no_file_of_a_run_folder_is_written_over(hotstep, tmp_path):
    for rank in range(2):
        folder = write_run(tmp_path / "run", {"light": rank_run(rank, 2)}, f"r{rank}", rank=rank, pipeline=None)
    files = {file: file.read_bytes() for file in folder.iterdir()}
    assert len(files) == 4
    for file in files:
        assert "overwrite" in hotstep.refusal(folder, "-o", file)
    assert files == {file: file.read_bytes() for file in folder.iterdir()}


def two_phases():
    run = Run()
    run.metadata["deviceProperties"] = [{"id": 0, "name": "Unheard of"}]
    for label, size, times in (("transformer_forward", 1024, 3), ("vae_decode", 512, 2), ("vae_decode", 1024, 1)):
        for _ in range(times):
            shapes = {"Input Dims": [[size, size]] * 2, "Input type": ["float"] * 2}
            with run.label(label), run.op("aten::mm", **shapes):
                run.launch("gemm", size / 8)
    return run.finish()


def test_efficiency_of_one_phase(hotstep):
    def rows(*flags):
        found = hotstep.json("table", two_phases(), "--efficiency", *flags)["efficiency"]
        return [(one["id"], one["calls"]) for one in found["operators"]], found["classes"][0]["total_us"]

    assert rows() == ([(1, 4), (2, 2)], 640)
    assert rows("--phase", "denoiser") == ([(1, 3)], 384)
    assert (sorted(rows("--phase", "VAE")[0]), rows("--phase", "vae")[1]) == ([(1, 1), (2, 2)], 256)
    assert "it has denoiser, VAE" in hotstep.refusal("table", two_phases(), "--efficiency", "--phase", "nonsense")


@pytest.mark.parametrize("name", ["VAE", "vae"])
def test_a_table_finds_a_phase_in_any_case(hotstep, name):
    table = hotstep.text("table", two_phases(), "--phase", name, "--csv")
    assert ("vae_decode" in table, "transformer_forward" in table) == (True, False)


@pytest.mark.parametrize(
    ("words", "idle"),
    [
        ("report LOG --step-marker x --phase a=b --as-recorded", "--step-marker --phase --as-recorded"),
        ("report LOG --project-steps 9 --peak-tbps 1", "--project-steps --peak-tbps"),
        ("report TRACE --step-marker scheduling --phase a=Block --project-steps 9 --as-recorded -v", ""),
        ("report TRACE --peak-tflops 9 --peak-tbps 1", "--peak-tflops --peak-tbps"),
        ("report SHAPES --peak-tflops 9 --peak-tbps 1", ""),
        ("report SHAPES --peak-tflops 9", "--peak-tflops"),
        ("report TRACE --json -v", "--verbose"),
        ("diff SAVED SAVED --strict --step-marker x", "--strict --step-marker"),
        ("diff SAVED TRACE --strict --step-marker scheduling", ""),
        ("diff TRACE TRACE --markdown -v", "--verbose"),
        ("check SAVED --max syncs=99 --phase a=b", "--phase"),
        ("whatif TRACE --phase a=Block --project-steps 9 -v", "--phase"),
        ("table TRACE --step-marker x --phase a=b --project-steps 9", "--project-steps --step-marker --phase"),
        ("table TRACE --step-marker scheduling --step 1 --phase a=Block --phase a", ""),
        ("table TRACE --phase VAE --phase denoiser", "--phase"),
        ("table SHAPES --peak-tbps 1", "--peak-tbps"),
        ("table SHAPES --efficiency --peak-tbps 1 --torch-version 2.3", "--torch-version"),
        ("export TRACE --to folded --step-marker scheduling --project-steps 9", "--project-steps --step-marker"),
        ("export TRACE --to speedscope --step-marker scheduling --step 1", ""),
        ("explain sync-in-loop -v", "--verbose"),
    ],
)
def test_a_flag_with_no_effect_gets_a_remark(hotstep, tmp_path, words, idle):
    files = {name: tmp_path / name for name in ("LOG", "TRACE", "SHAPES", "SAVED")}
    files["LOG"].write_text("".join(logs.EVERY_KIND))
    two_phases().write(files["SHAPES"])
    files["SAVED"].write_text(json.dumps(hotstep.json(pipeline(tail=peek()).write(files["TRACE"]))))
    done = hotstep.run(*(files.get(word, word) for word in words.split()))
    assert done.returncode == 0, done.stderr
    assert [line.split()[1] for line in done.stderr.decode().splitlines() if "has no effect" in line] == idle.split()
