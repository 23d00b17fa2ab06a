"""The order of a pipeline's calls in a compile profile. It imports no torch."""

from dataclasses import dataclass
from pathlib import Path

from hotstep._capture.errors import CaptureError, say
from hotstep._capture.options import Options
from hotstep._compile.collect import Launch, Outcome, Plan, collect
from hotstep._pipelines import measure
from hotstep._pipelines.set_up import SetUp
from hotstep._pipelines.worker import Worker

Size = tuple[int, int]  # Height and width.


@dataclass(frozen=True)
class CompileProfile:
    set_up: SetUp
    later_sizes: list[Size]
    warmups: int
    runs: int

    @property
    def variant(self) -> str:
        return "regional" if self.set_up.compile_regional else "full"

    @property
    def label(self) -> str:
        return f"{self.set_up.title}_{self.variant}"

    def run(self, plan: Plan, output_dir: str) -> tuple[list[Path], int]:
        return collect(self._attempt, self.variant, Options(name=self.label, output_dir=output_dir), plan)

    def _attempt(self, launch: Launch) -> Outcome:
        outcome = Outcome()
        try:
            with Worker(self.set_up, launch) as worker:
                self._measure(worker, outcome)
        except CaptureError as error:
            say(f"{self.label} failed: {error}")
            outcome.status = 2
        return outcome

    def _measure(self, worker: Worker, outcome: Outcome) -> None:
        def note_size(size: str, seconds: float) -> None:
            compiles = worker.ask("compiles") - sum(one["compiles"] for one in outcome.sizes)
            outcome.sizes.append({"size": size, "first_call_s": seconds, "compiles": compiles})

        section = measure.warm_up(worker, self.set_up, max(1, self.warmups))
        outcome.sections = measure.top_level(section)
        # These come before any other size, whose dynamic code would take the place of the first size's.
        section["calls_s"] = [worker.ask("time_call") for _ in range(self.runs)]
        measure.end_timing(worker, section)
        if {"height", "width"} <= section["call"].keys():
            note_size("{height}x{width}".format_map(section["call"]), section["first_call_s"])
        section["eager_calls_s"] = worker.ask("time_eager_calls", count=self.runs)
        for height, width in self.later_sizes:
            say(f"{self.label}: calling it at {height}x{width}")
            worker.ask("resize", height=height, width=width)
            note_size(f"{height}x{width}", worker.ask("time_call"))
        section["components"] = worker.ask("components")
        for component in section["components"]:
            if component["note"] and not any(one["compiled"] for one in section["components"]):
                say(f"{self.label}: {component['name']}: {component['note']}")
