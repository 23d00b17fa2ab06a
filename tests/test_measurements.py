import pytest
from programs import blocks, calls, pipeline, training
from simulation import Run


def health(trace):
    return {line["check"]: line["status"] for line in trace["health"]}


def test_device_time_is_a_union_with_its_overlap(hotstep):
    run = Run()
    run.launch("gemm", 1000)
    run.work(596)
    run.launch("ncclDevKernel_AllReduce", 1000, stream=9)
    run.launch("gemm", 100, device=1)
    trace = hotstep.trace(run.finish())
    device = trace["device"]
    assert device["busy_us"] == pytest.approx(1600, abs=3)
    assert (device["compute_us"], device["communication_us"]) == (1000, 1000)
    assert device["exposed_communication_us"] == pytest.approx(600, abs=3)
    assert [(one["device"], one["id"], one["busy_us"]) for one in trace["streams"]] == [
        ("0", "7", 1000),
        ("0", "9", 1000),
        ("1", "7", 100),
    ]
    assert trace["devices"][1]["idle_us"] == pytest.approx(trace["wall_us"] - 100)


def test_idle_time_goes_to_what_the_host_was_doing_and_adds_up(hotstep):
    def stall(run):
        run.item()
        with run.frame("json/encoder.py(5): encode"):
            run.work(3000)

    trace = hotstep.trace(pipeline(in_scheduler=calls("app/log.py(8): report", stall)))
    top = trace["idle"][0]
    assert (top["cause"], top["phase"], top["site"]["function"]) == ("host", "scheduler", "report")
    assert top["idle_us"] == pytest.approx(12_000, rel=0.01)
    assert sum(part["idle_us"] for part in trace["idle"]) == pytest.approx(trace["device"]["idle_us"], abs=0.001)


def test_a_copy_and_its_synchronize_are_one_sync(hotstep):
    (sync,) = hotstep.trace(pipeline(tail=calls("app.py(5): peek", Run.item)))["syncs"]
    assert (sync["op"], sync["count"], sync["explicit"], sync["direction"]) == ("aten::item", 4, False, "to-host")
    assert sync["site"] == {"file": "app.py", "line": 5, "function": "peek", "exact": False}
    assert sync["blocked_us"] == pytest.approx(4 * 9700, rel=0.02)


@pytest.mark.parametrize("stacks", [True, False])
def test_only_the_profilers_own_closing_sync_is_left_out(hotstep, stacks):
    assert hotstep.trace(pipeline(stacks=stacks))["syncs"] == []
    (sync,) = hotstep.trace(pipeline(stacks=stacks, after=calls("app.py(5): time_it", Run.synchronize)))["syncs"]
    assert (sync["op"], sync["explicit"], sync["in_loop"]) == ("cudaDeviceSynchronize", True, False)
    assert (sync["site"] is None) == (not stacks)


def test_look_alikes_are_no_syncs(hotstep):
    def harmless(run, step):
        run.to("HtoD (Pinned -> Device)", 4096, blocking=False)
        run.stream_wait_event(9, run.record_event())
        with run.op("aten::item"):  # On a host tensor.
            run.work(2)
        run.call("cudaMalloc", 500)

    assert hotstep.trace(pipeline(tail=harmless))["syncs"] == []


def test_a_free_that_drains_the_device_is_a_sync(hotstep):
    run = Run()
    run.compute("aten::mm", 5000)
    run.call("cudaFree", 5100)
    run.compute("aten::mm", 50)
    assert [sync["op"] for sync in hotstep.trace(run.finish())["syncs"]] == ["cudaFree"]


def test_latency_is_told_apart_from_time_in_the_queue(hotstep):
    starved = hotstep.trace(pipeline(model=lambda run, step: blocks(run, 200, kernel=1)))["launches"]
    assert 5.5 <= starved["latency"]["median_us"] <= 8
    assert starved["median_queue_depth"] == 0
    ahead = hotstep.trace(pipeline())["launches"]
    assert ahead["latency"]["count"] == 1
    assert ahead["queued"]["median_us"] > 10_000
    assert ahead["held_by_full_queue"] == 0


def test_a_full_queue_is_waiting_not_host_work(hotstep):
    trace = hotstep.trace(pipeline(model=lambda run, step: blocks(run, 400)))
    assert trace["launches"]["max_queue_depth"] == 1023
    assert trace["launches"]["held_by_full_queue"] > 2000
    last = trace["steps"][-1]
    assert last["host_us"] - last["blocked_us"] == pytest.approx(800 * 10, rel=0.1)


@pytest.mark.parametrize(
    ("kept", "growth", "status"),
    [([0] * 5, 0, "pass"), ([8, 8, 0, 0, 0], 0, "pass"), ([8] * 5, 8 << 20, "fail"), ([8, 8], None, "not recorded")],
)
def test_memory_levels_and_their_trend(hotstep, kept, growth, status):
    def allocate(run, step):
        with run.frame("app.py(5): scratch"):
            run.allocate(100 << 20)
        run.allocate((kept[step] - 100) << 20)

    trace = hotstep.trace(pipeline(steps=len(kept), in_scheduler=allocate))
    (memory,) = trace["memory"]
    assert memory["step_end_bytes"][-1] == (1 << 30) + (sum(kept) << 20)
    assert memory["peak_bytes"] == (1 << 30) + (sum(kept[:-1]) + 100 << 20)
    assert memory["allocations"][0]["site"]["function"] == "scratch"
    assert (memory["growth_per_step_bytes"], health(trace)["memory"]) == (growth, status)


def test_a_sound_run_passes_and_names_the_option_for_what_it_lacks(hotstep):
    trace = hotstep.trace(pipeline())
    assert trace["verdict"]["kind"] == "device-bound"
    assert list(health(trace).values()) == ["pass"] * 5 + ["not recorded"]
    assert "profile_memory=True" in trace["health"][-1]["detail"]


def test_a_slow_scheduler_with_a_sync_fails_three_checks(hotstep):
    trace = hotstep.trace(pipeline(in_scheduler=lambda run, step: (run.item(), run.work(6000))))
    assert trace["verdict"]["kind"] == "host-bound"
    assert [check for check, status in health(trace).items() if status == "fail"] == ["gaps", "syncs", "scheduler"]


def test_waiting_for_the_denoiser_is_not_the_schedulers_time(hotstep):
    assert health(hotstep.trace(pipeline(in_scheduler=lambda run, step: run.item())))["scheduler"] == "pass"


def test_many_small_eager_kernels_fail_only_when_they_starve_the_device(hotstep):
    for kernel, status in ((1, "fail"), (400, "warn")):
        run = pipeline(model=lambda run, step, kernel=kernel: blocks(run, 300, kernel))
        assert health(hotstep.trace(run))["kernels"] == status


def test_slow_launches_fail_when_the_host_trails(hotstep):
    run = pipeline(model=lambda run, step: [(run.work(50), run.compute("aten::add", 2)) for _ in range(200)])
    for event in run.events:
        event["ts"] += 20 * (event["cat"] == "kernel")
    assert health(hotstep.trace(run))["launch-latency"] == "fail"


def test_a_slow_loader_makes_the_run_input_bound(hotstep):
    assert hotstep.trace(training(load=60_000))["verdict"]["kind"] == "input-bound"
