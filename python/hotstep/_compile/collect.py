"""Runs something that compiles, once for each state of the cache, and writes a manifest for each. No torch here."""

import json
import tempfile
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from hotstep._capture.errors import say
from hotstep._capture.folder import RunFolder
from hotstep._capture.options import Options
from hotstep._compile.caches import environment_with_caches_in
from hotstep._compile.probe import PROFILE, RESULTS
from hotstep._compile.stderr import copied_to

ARTIFACTS = ("graph_breaks", "recompiles", "perf_hints")
# These would change the prefix that the report reads, or take the structured log elsewhere.
DIVERTING = ("TORCH_LOGS_FORMAT", "TORCH_DTRACE")
STDERR, STRUCTURED = "stderr.log", "structured"
CUT_OFF = "Tracing times and the cProfile are missing: the process ended before it could save them."


@dataclass(frozen=True)
class Plan:
    cache: str  # cold, warm or both.
    cprofile: bool


@dataclass(frozen=True)
class Launch:
    """How to start the process that compiles."""

    environment: dict[str, str]
    stderr: int
    probe: str  # The arguments of `probing`, as JSON.


@dataclass
class Outcome:
    status: int = 0
    sections: dict[str, Any] = field(default_factory=dict)  # More for the manifest.
    sizes: list[dict[str, Any]] = field(default_factory=list)


Attempt = Callable[[Launch], Outcome]


def collect(attempt: Attempt, variant: str, options: Options, plan: Plan) -> tuple[list[Path], int]:
    """Returns the manifests that there is something to report on, and the exit status."""
    states = ["cold"] if plan.cache == "cold" else ["cold", "warm"]
    folders = {
        state: RunFolder(replace(options, name=f"{options.name}_{state}"), uuid.uuid4().hex, own_manifest=True)
        for state in states
    }
    for folder in folders.values():
        folder.prepare()
    manifests: list[Path] = []
    with tempfile.TemporaryDirectory(prefix="hotstep-", ignore_cleanup_errors=True) as caches:
        environment = environment_with_caches_in(Path(caches))
        for state, folder in folders.items():
            primes = plan.cache == "warm" and state == "cold"
            say(f"{options.name}: " + ("filling a private cache" if primes else f"compiling with a {state} cache"))
            with tempfile.TemporaryDirectory(dir=folder.path, prefix=".draft-") as name:
                drafts = Path(name)
                outcome = _run(attempt, environment, drafts, cprofile=plan.cprofile and not primes)
                results = _results_in(drafts)
                has_compiled = bool(_structured_logs(drafts) or results["handlers"] or results["user_functions"])
                # A priming run that went wrong is kept, as the cold run that it was.
                if not primes or outcome.status or not has_compiled:
                    _publish(folder, drafts, outcome, {"variant": variant, "cache": state}, results)
                    manifests += [folder.manifest] * has_compiled
            if not has_compiled:
                say("nothing was compiled" + ("" if outcome.status else "; no call reached code under torch.compile"))
            if outcome.status or not has_compiled:
                return manifests, outcome.status or 2
    return manifests, 0


def _run(attempt: Attempt, environment: dict[str, str], drafts: Path, *, cprofile: bool) -> Outcome:
    asked = [name.strip() for name in environment.get("TORCH_LOGS", "").split(",") if name.strip()]
    added = [name for name in ARTIFACTS if name not in {one.lstrip("+") for one in asked}]
    # At the debug level, Dynamo prints its breaks and recompiles unasked.
    hidden = [name for name in added if name == "perf_hints" or {"+dynamo", "+all"}.isdisjoint(asked)]
    environment = {name: value for name, value in environment.items() if name not in DIVERTING}
    environment |= {"TORCH_LOGS": ",".join([*asked, *added]), "TORCH_TRACE": str(drafts / STRUCTURED)}
    with copied_to(drafts / STDERR, hidden) as stderr:
        return attempt(Launch(environment, stderr, json.dumps({"folder": str(drafts), "cprofile": cprofile})))


def _results_in(drafts: Path) -> dict[str, Any]:
    try:
        return dict(json.loads((drafts / RESULTS).read_bytes()))
    except (OSError, ValueError):
        return {"handlers": None, "user_functions": None, "unavailable": [CUT_OFF]}


def _structured_logs(drafts: Path) -> list[Path]:
    """One for each process that compiled, the longest first."""
    return sorted((drafts / STRUCTURED).glob("*.log"), key=lambda log: -log.stat().st_size)


def _publish(folder: RunFolder, drafts: Path, outcome: Outcome, kind: dict[str, str], results: dict[str, Any]) -> None:
    logs = _structured_logs(drafts)
    endings = {".trace.log" if number == 1 else f".trace.{number}.log": log for number, log in enumerate(logs, 1)}
    endings |= {".stderr.log": drafts / STDERR, ".prof": drafts / PROFILE}
    files = {folder.file_name(ending): file for ending, file in endings.items() if file.exists()}
    if not logs and (results["handlers"] or results["user_functions"]):
        results["unavailable"].append("The structured log is missing: torch wrote none where TORCH_TRACE pointed.")
    process = {key: results.pop(key) for key in ("device", "versions") if key in results}
    profile = {**kind, "complete": not outcome.status, "files": list(files), **results, "sizes": outcome.sizes}
    folder.sections = process | outcome.sections | {"compile_profile": profile}
    folder.write(files)
