"""Writes a large trace in the profiler's own layout, by repeating one simulated pipeline call."""

import json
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


def simulate_call() -> Run:
    run = Run()
    with run.frame("diffusers/pipelines/pipeline_demo.py(200): __call__"):
        for _ in range(8):
            with run.frame("nn.Module: DemoTransformer2DModel_0"):
                for index in range(BLOCKS):
                    simulate_block(run, index)
            with run.frame("diffusers/schedulers/scheduling_demo.py(120): step"):
                run.item()
                run.compute("aten::add", 8)
    return run.finish()


def templates(event: Event) -> list[str]:
    """The event and its flow, as text with `@t` for the time and `@c` for the correlation id."""
    args = dict(event["args"])
    if event["cat"] == "python_function":
        args |= {"Python parent id": 1041, "Python id": 1042, "Ev Idx": 1043}
    if "correlation" in args:
        args |= {"External id": "@c", "correlation": "@c"}
    head = json.dumps({key: event[key] for key in ("ph", "cat", "name", "pid", "tid")})[1:-1]
    body = json.dumps(args)[1:-1].replace('"@c"', "@c")
    texts = [f'  {{\n    {head},\n    "ts": @t, "dur": {event["dur"]:.3f},\n    "args": {{\n      {body}\n    }}\n  }}']
    if "correlation" in args:
        flow = f'"ph": "f", "id": @c, "pid": {event["pid"]}, "tid": {event["tid"]}, "ts": @t'
        texts.append(f'  {{\n    {flow},\n    "cat": "ac2g", "name": "ac2g", "bp": "e"\n  }}')
    return texts


def write(path: Path, size: int) -> None:
    run = simulate_call()
    rows = [
        (text, event["ts"], event["args"].get("correlation", 0)) for event in run.events for text in templates(event)
    ]
    with path.open("w") as file:
        file.write('{"schemaVersion": 1, "distributedInfo": {"rank": 0}, "traceEvents": [\n')
        copy = 0
        while file.tell() < size:
            later, higher = copy * (run.now + 100), copy * len(rows)
            texts = (text.replace("@t", f"{ts + later:.3f}").replace("@c", str(id_ + higher)) for text, ts, id_ in rows)
            file.write((",\n" if copy else "") + ",\n".join(texts))
            copy += 1
        file.write("\n]}\n")
