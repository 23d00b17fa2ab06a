"""Programs for the simulator. Each hook takes the run and the step's index."""

from contextlib import nullcontext

from simulation import Run


def nothing(run, step):
    pass


def blocks(run, count=20, kernel=400):
    for index in range(count):
        with run.frame(f"nn.Module: Block_{index}"), run.frame("net/block.py(40): forward"):
            run.compute("aten::addmm", kernel)
            run.compute("aten::gelu", kernel / 4)


def pipeline_call(
    run,
    *,
    steps=4,
    labels=False,
    denoiser_calls=1,
    schedulers=1,
    model=lambda run, step: blocks(run),
    before=nothing,
    head=nothing,
    in_scheduler=nothing,
    tail=nothing,
    after=nothing,
):
    def label(name):
        return run.label(name) if labels else nullcontext()

    with label("pipeline_call"), run.frame("net/pipeline_demo.py(100): __call__"):
        with label("encode_prompt"), run.frame("net/pipeline_demo.py(50): encode_prompt"):
            run.compute("aten::embedding", 300)
        before(run, None)
        for step in range(steps):
            head(run, step)
            for _ in range(denoiser_calls):
                with label("transformer_forward"), run.frame("nn.Module: Velocity_0"):
                    model(run, step)
            for _ in range(schedulers):
                with label("scheduler_step"), run.frame("net/scheduling_euler.py(70): step"):
                    in_scheduler(run, step)
                    run.compute("aten::add", 10)
            tail(run, step)
        with label("vae_decode"), run.frame("net/autoencoder.py(30): decode"):
            run.compute("aten::conv2d", 2000)
        after(run, None)


def pipeline(*, stacks=True, seed=0, **options):
    """By default a sound, device-bound run: 10 ms of kernels a step, which the host queues in 0.4 ms."""
    run = Run(stacks=stacks, seed=seed)
    pipeline_call(run, labels=options.pop("labels", not stacks), **options)
    return run.finish()


def calls(frame, action):
    def hook(run, step):
        with run.frame(frame):
            action(run)

    return hook


def training(*, steps=4, load=0, stacks=True, backward=lambda run: blocks(run), end=nothing, sync_events=False):
    run = Run(stacks=stacks, sync_events=sync_events)
    with run.frame("train.py(1): <module>"):
        for step in range(steps):
            with run.label(f"ProfilerStep#{step}"):
                with run.label("enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__"):
                    run.work(load)
                blocks(run)
                with run.autograd_thread(), run.op("autograd::engine::evaluate_function: MmBackward0"):
                    backward(run)
                with run.label("Optimizer.step#SGD.step"):
                    run.compute("aten::_foreach_add_", 100)
                end(run, step)
    return run.finish()


def peek(frame="app.py(5): peek", *, then=0, blocking=True):
    """A hook that reads a scalar from the device, and then works on the host for `then` us."""
    return calls(frame, lambda run: (run.item(blocking=blocking), run.work(then)))


def busy(frame, duration):
    return calls(frame, lambda run: run.work(duration))


def both(*hooks):
    return lambda run, step: [hook(run, step) for hook in hooks]


TRANSFER, LAG, STEPS = 2000, 5000, 3


def rank_run(rank, world=4, late=2, start=0, tail=nothing):
    """Rank `late` computes for longer, so the others wait for it inside each all-reduce."""
    run = Run(seed=rank)
    run.metadata["distributedInfo"] = {"rank": rank, "world_size": world}
    run.work(start)
    for step in range(STEPS):
        with run.label(f"ProfilerStep#{step}"):
            run.compute("aten::mm", 10_000 + LAG * (rank == late))
            run.launch("ncclDevKernel_AllReduce_Sum_f32_RING_LL", TRANSFER + LAG * (rank != late))
            run.events[-1]["args"]["Process Group Name"] = "data"
            peek(then=1000)(run, step)
            tail(run, step)
    return run.finish()
