"""Property: however a run's events are dropped, moved, stretched or mislabelled, the report's parts add up."""

import copy
import os

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from programs import blocks, both, busy, peek, pipeline, training


def overlapped(run):
    run.stream_wait_event(9, run.record_event())
    run.launch("ncclKernel_AllReduce", 900, stream=9)
    run.launch_graph([20] * 4)
    run.synchronize_event(run.record_event(9))


RUNS = [
    pipeline(
        steps=3, labels=True, model=lambda run, step: blocks(run, 6, 4), tail=both(peek(), busy("a.py(1): f", 2500))
    ),
    training(steps=2, load=9000, backward=overlapped, sync_events=True),
]
AMOUNTS = st.sampled_from([-1e7, -5e4, -900, -30, -2, -0.001, 0.001, 2, 30, 900, 5e4, 1e7, 1e13])
CHANGES = st.one_of(
    st.tuples(st.sampled_from(["ts", "dur"]), AMOUNTS),
    st.tuples(st.sampled_from(["name", "cat", "tid", "pid", "args", "ts", "dur"]), st.integers(0, 999).map(str)),
    st.just(("drop", None)),
)


@settings(
    max_examples=int(os.environ.get("PERTURBED_EXAMPLES", "300")),
    derandomize=True,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(
    st.sampled_from(RUNS), st.lists(st.tuples(st.integers(0, 999), st.sampled_from([1, 1, 5, 60]), CHANGES), max_size=8)
)
def test_the_parts_add_up(hotstep, original, changes):
    run = copy.deepcopy(original)
    for first, count, (key, value) in changes:
        for event in run.events[first % len(run.events) :][:count]:
            if key == "drop":
                event["ph"] = "M"
            elif isinstance(value, str):  # Another event's value.
                event[key] = run.events[int(value) % len(run.events)][key]
            else:
                event[key] += value
    run.events.append(original.events[0])

    trace = hotstep.trace(run)
    close = {"abs": 0.01, "rel": 1e-12}
    assert sum(phase["host_us"] for phase in trace["phases"]) == pytest.approx(trace["wall_us"], **close)
    assert sum(part["idle_us"] for part in trace["idle"]) == pytest.approx(trace["device"]["idle_us"] or 0, **close)
    assert all(part["idle_us"] > 0 for part in trace["idle"])
    assert all(step["wall_us"] >= 0 and step["host_us"] >= 0 for step in trace["steps"])
    if replay := trace["replay"]:
        path = replay["critical_path"]["parts"]
        assert sum(part["time_us"] for part in path) == pytest.approx(replay["replayed_us"], **close)
