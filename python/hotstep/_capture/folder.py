"""A run folder: traces and a manifest. docs/capture.md has the format, which is a promise to users."""

import itertools
import json
import os
import platform
import sys
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import asdict
from datetime import datetime, timezone
from importlib.metadata import version
from pathlib import Path
from typing import Any

from hotstep._capture.errors import CaptureError, say
from hotstep._capture.options import Options

FORMAT = "hotstep-run"
VERSION = 1
RANK_VARIABLES = {"RANK": "WORLD_SIZE", "OMPI_COMM_WORLD_RANK": "OMPI_COMM_WORLD_SIZE", "SLURM_PROCID": "SLURM_NTASKS"}


def current_rank() -> int | None:
    """None for a process that runs alone."""
    distributed = sys.modules.get("torch.distributed")
    if distributed is not None and distributed.is_available() and distributed.is_initialized():
        return distributed.get_rank() if distributed.get_world_size() > 1 else None
    for rank, size in RANK_VARIABLES.items():
        if os.environ.get(rank, "").isdigit():
            return None if os.environ.get(size) == "1" else int(os.environ[rank])
    return None


def loaded_versions() -> dict[str, str]:
    loaded = {
        name: sys.modules[name] for name in ("torch", "diffusers", "transformers", "triton") if sys.modules.get(name)
    }
    found = {name: str(module.__version__) for name, module in loaded.items() if hasattr(module, "__version__")}
    return {"hotstep": version("hotstep"), "python": platform.python_version(), **found}


def _read_manifest(path: Path) -> dict[str, Any] | None:
    try:
        manifest = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return None
    return manifest if isinstance(manifest, dict) and manifest.get("format") == FORMAT else None


class RunFolder:
    def __init__(self, options: Options, run_id: str, *, own_manifest: bool = False) -> None:
        """With its own manifest, a run shares the folder with runs of other names."""
        self.path = Path(options.output_dir).expanduser().absolute()
        self.sections: dict[str, Any] = {}  # More for the manifest.
        self.is_written = False
        self._manifest_name = f"manifest.{options.name}" if own_manifest else "manifest"
        self._options = options
        self._run_id = run_id
        self._rank: int | None = None
        self._traces: dict[str, dict[str, Any]] = {}

    @property
    def traces(self) -> list[Path]:
        """Where they are now: a later run in the same folder moves them aside."""
        places = (self.path, *self.path.glob("earlier/*")) if self._traces else ()
        ours = (one for one in places if (_read_manifest(one / self.manifest.name) or {}).get("id") == self._run_id)
        place = next(ours, self.path)
        return [place / name for name in self._traces]

    def prepare(self) -> None:
        """Fails before the run, rather than after it."""
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=self.path).close()
        except OSError as error:
            raise CaptureError(f"cannot write to the run folder {self.path}: {error.strerror}") from None
        self._note_rank()
        if self.manifest.exists() and _read_manifest(self.manifest) is None:
            raise CaptureError(f"{self.manifest} is not hotstep's; choose another output_dir")

    def saved_trace(self) -> Path | None:
        """The trace to report on, as another process with the same run id left it."""
        for manifest in map(_read_manifest, sorted(self.path.glob("manifest*.json"))):
            if manifest is not None and manifest.get("id") == self._run_id:
                complete = [trace for trace in manifest["traces"] if trace["complete"]]
                return self.path / str((complete or manifest["traces"])[-1]["file"])
        return None

    def add(self, export: Callable[[str], object], suffix: str, facts: dict[str, Any], device: dict[str, Any]) -> Path:
        """Writes a trace, and then the manifest that lists it. It replaces those of this run's earlier calls."""
        self._note_rank()
        name = f"{self._options.name}{suffix}{self._rank_suffix}.json.gz"

        def outdates(entry: dict[str, Any]) -> bool:
            return bool(facts["complete"] and entry["complete"] and entry.get("call") != facts.get("call"))

        traces = {key: entry for key, entry in self._traces.items() if key != name and not outdates(entry)}
        self._publish(traces | {name: {"file": name, **facts}}, device, {name: export})
        return self.path / name

    def file_name(self, ending: str) -> str:
        """For a file of this run and rank that is not a trace."""
        return f"{self._options.name}{self._rank_suffix}{ending}"

    def write(self, files: Mapping[str, Path] | None = None) -> None:
        """Writes the manifest after a change to `sections`. It first moves in the `files` that those name."""
        self._publish(self._traces, {}, {name: file.replace for name, file in (files or {}).items()})

    def _publish(
        self, traces: dict[str, dict[str, Any]], device: dict[str, Any], new: dict[str, Callable[[str], object]]
    ) -> None:
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=self.path, prefix=".draft-") as drafts:
                for name, export in new.items():
                    export(str(Path(drafts, name)))
                manifest = Path(drafts, "manifest")
                manifest.write_text(json.dumps(self._describe(list(traces.values()), device), indent=2) + "\n")
                self._move_earlier_run_aside(set(new))
                for name in new:
                    Path(drafts, name).replace(self.path / name)
                manifest.replace(self.manifest)
            for outdated in self._traces.keys() - traces.keys():
                (self.path / outdated).unlink(missing_ok=True)
        except OSError as error:
            raise CaptureError(
                f"cannot write {self.path / next(iter(new), self.manifest)}: {error.strerror}"
            ) from error
        self._traces = traces
        self.is_written = True

    def _note_rank(self) -> None:
        """The process group may start after the recording does, and may be gone before it ends."""
        if self._rank is None and not self._traces:
            self._rank = current_rank()

    @property
    def _rank_suffix(self) -> str:
        return "" if self._rank is None else f".rank{self._rank}"

    @property
    def manifest(self) -> Path:
        return self.path / f"{self._manifest_name}{self._rank_suffix}.json"

    def _describe(self, traces: list[dict[str, Any]], device: dict[str, Any]) -> dict[str, Any]:
        return {
            "format": FORMAT,
            "version": VERSION,
            "id": self._run_id,
            "written": datetime.now(timezone.utc).isoformat(timespec="milliseconds"),
            "rank": self._rank,
            "device": device,
            "versions": loaded_versions(),
            "options": {key: value for key, value in asdict(self._options).items() if key != "output_dir"},
            "traces": traces,
            **self.sections,
        }

    def _move_earlier_run_aside(self, new: set[str]) -> None:
        earlier = _read_manifest(self.manifest)
        ours = earlier is not None and earlier.get("id") == self._run_id
        names = new - self._traces.keys() if ours else set(new)
        if earlier is not None and not ours:
            names |= {self.manifest.name, *(Path(trace["file"]).name for trace in earlier.get("traces", []))}
            names |= {Path(file).name for file in earlier.get("compile_profile", {}).get("files", [])}
        files = [self.path / one for one in sorted(names) if (self.path / one).exists()]
        if not files:
            return
        places = (self.path / "earlier" / str(number) for number in itertools.count(1))
        place = next(one for one in places if not any((one / name).exists() for name in names | {self.manifest.name}))
        place.mkdir(parents=True, exist_ok=True)
        for file in files:
            file.replace(place / file.name)
        say(f"the earlier run in this folder was moved to {place}")
