"""Run folders as `hotstep pipeline` leaves them, made from simulated runs."""

import json


def facts(mode="eager", calls=(0.04, 0.04), first=0.05):
    return {
        "name": "demo",
        "mode": mode,
        "class": "DemoPipeline",
        "set_up": {"dtype": "bfloat16"},
        "device": {"type": "cuda"},
        "first_call_s": first,
        "calls_s": list(calls),
        "components": [{"name": "transformer", "asked": False, "compiled": False, "graph": False}],
    }


def write_run(folder, passes, name="demo_eager", **more):
    folder.mkdir(exist_ok=True)
    traces = [
        {"file": run.write(folder / f"{name}.{kind}.json").name, "complete": True, "pass": kind}
        for kind, run in passes.items()
    ]
    manifest = {"format": "hotstep-run", "version": 1, "options": {"name": name}, "traces": traces, "pipeline": facts()}
    (folder / f"manifest.{name}.json").write_text(json.dumps(manifest | more))
    return folder
