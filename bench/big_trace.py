"""Writes a large trace by repeating one simulated run."""

import json
from collections.abc import Callable
from pathlib import Path

from simulation import Event, Run

BLOCKS = 120


def simulate_block(run: Run, index: int) -> None:
    shapes = {"Input type": ["c10::BFloat16"] * 2, "Input Dims": [[2, 4096, 1536], [1536, 1536]]}
    with run.frame(f"nn.Module: Block_{index}"), run.frame("diffusers/models/attention.py(660): forward"):
        for op, duration in (("aten::linear", 90), ("aten::gelu", 12), ("aten::linear", 90), ("aten::add", 8)):
            for _ in range(7):
                with run.frame("torch/nn/modules/module.py(1951): __getattr__"):
                    run.work(1)
                with run.frame("<built-in method get of dict object at 0x7f3a5c0d1e80>"):
                    run.work(1)
            with run.op(op, **shapes):
                run.call("cudaDeviceGetAttribute")
                run.launch(
                    f"void at::native::{op[6:]}_kernel<4, c10::BFloat16, std::array<char*, 2ul> >(int)", duration
                )


def simulate_call(blocks: int = BLOCKS) -> Run:
    run = Run()
    with run.frame("diffusers/pipelines/pipeline_demo.py(200): __call__"):
        for _ in range(8):
            with run.frame("nn.Module: DemoTransformer2DModel_0"):
                for index in range(blocks):
                    simulate_block(run, index)
            with run.frame("diffusers/schedulers/scheduling_demo.py(120): step"):
                run.item()
                run.compute("aten::add", 8)
    return run.finish()


def simulate_graphs() -> Run:
    """Nearly all kernels."""
    run = Run(stacks=False)
    for step in range(4):
        with run.label(f"ProfilerStep#{step}"):
            run.launch_graph([5 + index % 40 for index in range(5000)])
            run.item()
    return run.finish()


def simulate_training(steps: int = 4, blocks: int = 200) -> Run:
    run = Run()
    with run.frame("train.py(1): <module>"):
        for step in range(steps):
            with run.label(f"ProfilerStep#{step}"):
                for index in range(blocks):
                    simulate_block(run, index)
                    if index % 10 == 0:
                        run.launch("ncclDevKernel_AllReduce_Sum_f32_RING_LL", 50)
                with run.frame("train.py(30): log"):
                    run.item()
                    run.work(300)
    return run.finish()


def simulate_short_steps() -> Run:
    return simulate_training(steps=100, blocks=1)


def as_exported(event: Event) -> str:
    lines = [
        json.dumps({key: value for key, value in event.items() if (key in ("ts", "dur")) == timed and key != "args"})
        for timed in (False, True)
    ]
    args = f',\n    "args": {{\n      {json.dumps(event["args"])[1:-1]}\n    }}' if "args" in event else ""
    return f"  {{\n    {lines[0][1:-1]},\n    {lines[1][1:-1]}{args}\n  }}"


LAYOUTS: dict[str, tuple[Callable[[Event], str], str]] = {
    "exported": (as_exported, ",\n"),
    "compact": (json.dumps, ", "),
    "indented": (lambda event: json.dumps(event, indent=2), ",\n"),
}


def in_full(event: Event) -> list[Event]:
    """The event with the profiler's other arguments, and its flow. `@t` is the time, and `@c` the correlation id."""
    args = dict(event["args"])
    if event["cat"] == "python_function":
        args |= {"Python parent id": 1041, "Python id": 1042, "Ev Idx": 1043}
    if "correlation" not in args:
        return [event | {"ts": "@t", "args": args}]
    flow = {"ph": "f", "id": "@c", "pid": event["pid"], "tid": event["tid"], "ts": "@t", "cat": "ac2g", "name": "ac2g"}
    return [event | {"ts": "@t", "args": args | {"External id": "@c", "correlation": "@c"}}, flow | {"bp": "e"}]


def write(path: Path, size: int, run: Run | None = None, layout: str = "exported") -> None:
    run = run or simulate_call()
    render, comma = LAYOUTS[layout]
    rows = [
        (render(one), event["ts"], event["args"].get("correlation", 0))
        for event in run.events
        for one in in_full(event)
    ]
    with path.open("w") as file:
        file.write('{"schemaVersion": 1, "traceEvents": [\n')
        copy = 0
        while file.tell() < size:
            later, higher = copy * (run.now + 100), copy * len(rows)
            texts = (
                text.replace('"@t"', f"{start + later:.3f}").replace('"@c"', str(number + higher))
                for text, start, number in rows
            )
            file.write((comma if copy else "") + comma.join(texts))
            copy += 1
        file.write("\n]}\n")
