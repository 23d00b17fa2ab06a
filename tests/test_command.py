"""The command as a process: its terminal, its output, and its limits."""

import gzip
import json
import os
import pty
import resource
import signal
import subprocess
import sys
import time

import hotstep as package
import pytest
from programs import calls, pipeline
from simulation import Run

EVENT = b'{"ph": "X", "cat": "cpu_op", "name": "aten::mm", "pid": 1, "tid": 1, "ts": %d, "dur": %d, "args": {%s}}'


def limited(which, value):
    return {"preexec_fn": lambda: resource.setrlimit(which, (value, value))}


def on_terminal(hotstep, *args, feed=None, **environment):
    ours, theirs = pty.openpty()
    env = {key: value for key, value in os.environ.items() if key != "NO_COLOR"} | {"TERM": "xterm"} | environment
    command = [hotstep.command, *(hotstep.path(arg) for arg in args)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=theirs, stderr=theirs, env=env) as process:
        os.close(theirs)
        if feed:
            feed(process.stdin)
        process.stdin.close()
        shown = b""
        try:
            while chunk := os.read(ours, 65536):
                shown += chunk
        except OSError:  # How Linux says that the other end has closed.
            pass
    os.close(ours)
    return shown.decode()


def test_the_package_needs_no_torch_and_shares_the_commands_version(hotstep):
    subprocess.run([sys.executable, "-c", "import sys, hotstep; assert 'torch' not in sys.modules"], check=True)
    assert hotstep.text("--version") == f"hotstep {package.__version__}\n"


def test_the_verdict_comes_first_and_the_report_fits_a_screen(hotstep):
    run = pipeline(tail=calls("app.py(5): peek", Run.item))
    brief, full = hotstep.text(run), hotstep.text("report", run, "--verbose")
    assert brief.startswith("Device-bound in a steady step: ")
    assert len(brief.splitlines()) <= 50
    assert max(map(len, brief.splitlines())) <= 110
    assert "Queue depth" in full
    assert "Queue depth" not in brief


def test_colour_only_on_a_terminal_that_wants_it(hotstep):
    assert "\x1b[" in on_terminal(hotstep, pipeline())
    assert "\x1b" not in on_terminal(hotstep, pipeline(), NO_COLOR="1")
    assert "\x1b" not in hotstep.text(pipeline())


def test_a_slow_read_shows_progress_on_a_terminal(hotstep):
    def feed(pipe):
        content = hotstep.path(pipeline(steps=12)).read_bytes()
        pipe.write(content[:200_000])  # More than a pipe holds, so the command has started when this returns.
        time.sleep(0.4)
        pipe.write(content[200_000:])

    assert "reading " in on_terminal(hotstep, "-", feed=feed)


def test_names_never_steer_the_terminal(hotstep):
    name = "\x1b]0;title\x07\x9b2J\u202e"
    run = pipeline(tail=calls(f"{name}.py(5): {name}", lambda run: (run.item(), run.launch(name, 9000))))
    shown = hotstep.text(run, "-v") + hotstep.text(run, "--json") + hotstep.refusal(run, "--step-marker", name + "x")
    assert "\\x1b]0;title" in shown
    assert not set(shown) & set("\x1b\x07\x9b\u202e")


def test_unknown_metadata_is_never_echoed(hotstep, tmp_path):
    (tmp_path / "t.json").write_bytes(b'{"env": {"TOKEN": "hunter"2"}, "traceEvents": [%s]}' % (EVENT % (1, 1, b"")))
    done = hotstep.run(tmp_path / "t.json", "--json")
    assert b"broken-metadata" in done.stderr
    assert b"hunter" not in done.stdout + done.stderr


def test_bad_usage_gets_one_line(hotstep, tmp_path):
    assert "name a trace" in hotstep.refusal()
    assert "No such file" in hotstep.refusal(tmp_path / "missing.json")
    assert "holds no files" in hotstep.refusal(tmp_path)
    assert "--frobnicate" in hotstep.refusal(pipeline(), "--frobnicate")
    assert "--threads" in hotstep.refusal(pipeline(), "--threads", "0")
    assert hotstep.text(tmp_path).startswith("Device-bound")
    assert "one trace at a time" in hotstep.refusal(pipeline(), pipeline())


def test_an_input_is_never_overwritten(hotstep, tmp_path):
    path = hotstep.path(pipeline())
    before = path.read_bytes()
    (tmp_path / "alias").symlink_to(path)
    assert "overwrite" in hotstep.refusal(path, "-o", tmp_path / "alias")
    with path.open("ab") as appended:
        assert "overwrite" in hotstep.refusal(path, stdout=appended)
    assert path.read_bytes() == before


def test_a_full_disk_leaves_no_half_written_output(hotstep, tmp_path):
    path, output = hotstep.path(pipeline()), tmp_path / "out.json"
    assert hotstep.text(path, "--json", "-o", output) == ""
    before = output.read_text()
    assert json.loads(before)["schema"] == 1
    full = limited(resource.RLIMIT_FSIZE, 100)
    assert "cannot write" in hotstep.refusal(path, "-o", output, **full)
    assert output.read_text() == before
    assert sorted(tmp_path.iterdir()) == [output, path]
    with output.open("wb") as redirected:
        assert "cannot write" in hotstep.refusal(path, stdout=redirected, **full)
    assert output.read_text() == ""


def test_a_closed_pipe_is_no_error(hotstep):
    reader, writer = os.pipe()
    os.close(reader)
    done = hotstep.run(pipeline(), stdout=writer)
    os.close(writer)
    assert (done.returncode, done.stderr) == (0, b"")


def test_ctrl_c_leaves_no_output(hotstep, tmp_path):
    with subprocess.Popen(
        [hotstep.command, "-", "-o", tmp_path / "out.txt"],
        stdin=subprocess.PIPE,
        bufsize=0,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        process.stdin.write(b"[" + (EVENT % (1, 1, b"") + b",") * 5000)
        process.send_signal(signal.SIGINT)
        assert process.wait() == -signal.SIGINT
    assert list(tmp_path.iterdir()) == []


def bomb(path, start, filler, megabytes):
    member = gzip.compress(filler * ((1 << 20) // len(filler)))
    path.write_bytes(gzip.compress(start) + member * megabytes)
    return path


@pytest.mark.release_only
@pytest.mark.parametrize(
    ("start", "filler", "flags", "cause"),
    [
        (b'[{"ph": "X", "args": ', b"[", [], "nested more than 256"),
        (b'[{"ph": "X", "name": "', b"a", [], "limit of 64 MiB"),
        (b'{"metadata": "', b"a", [], "limit of 64 MiB"),
        (b"[", EVENT % (1, 1, b"") + b",", ["--max-memory", "50"], "raise it with --max-memory"),
        (b"[", EVENT % (1, 1, b"") + b",", [], "out of memory"),
    ],
    ids=["nesting", "event", "metadata", "flag", "ulimit"],
)
def test_past_a_limit_the_refusal_is_clear(hotstep, tmp_path, start, filler, flags, cause):
    path = bomb(tmp_path / "bomb.gz", start, filler, 20_000)
    assert cause in hotstep.refusal(path, *flags, **limited(resource.RLIMIT_AS, 700 << 20))


def test_spans_may_not_nest_without_end(hotstep, tmp_path):
    (tmp_path / "t.json").write_bytes(b"[%s]" % b",".join(EVENT % (n, 30_000 - 2 * n, b"") for n in range(10_001)))
    assert "nested more than 10,000 deep" in hotstep.refusal(tmp_path / "t.json")


@pytest.mark.release_only
def test_a_trace_over_4_gib_loads(hotstep, tmp_path):
    filler = EVENT % (1, 0, b'"note": "%s"' % (b"x" * 65_000)) + b","
    path = bomb(tmp_path / "large.gz", b"[", filler, 4200)
    with path.open("ab") as file:
        file.write(gzip.compress(EVENT % (5, 1, b'"x": inf') + b"]"))
    report = hotstep.json(path)
    assert report["trace"]["events"] == 16 * 4200 + 1
    assert "first at byte 4,37" in report["warnings"][0]["message"]
