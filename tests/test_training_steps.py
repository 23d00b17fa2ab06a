"""The steps of training and of transformers' generate, in traces with no ProfilerStep."""

from contextlib import nullcontext

import pytest
from programs import blocks, training
from simulation import Run

STEPS = 5


def learn(run, *optimizers, passes=1):
    for _ in range(passes):
        blocks(run, 6)
        with run.autograd_thread(), run.op("autograd::engine::evaluate_function: MmBackward0"):
            blocks(run, 6)
    for name, tensors in optimizers:
        with run.label(f"Optimizer.step#{name}.step"):
            for _ in range(tensors):
                run.compute("aten::add_", 10)
        with run.label(f"Optimizer.zero_grad#{name}.zero_grad"):
            run.work(5)


ITERATIONS = {
    "one optimizer": (lambda run: learn(run, ("Adam", 2)), 26),
    "accumulation": (lambda run: learn(run, ("Adam", 2), passes=3), 74),
    "two optimizers": (lambda run: learn(run, ("Muon", 2), ("Adam", 3)), 29),
    "two of a kind": (lambda run: learn(run, ("Adam", 2), ("Adam", 2)), 28),
    "in turns": (lambda run: (learn(run, ("SGD", 2)), learn(run, ("Adam", 2))), 52),
    "two of a kind in turns": (lambda run: (learn(run, ("Adam", 2)), learn(run, ("Adam", 3))), 53),
}


@pytest.mark.parametrize("kind", ITERATIONS)
@pytest.mark.parametrize("stacks", [False, True])
def test_an_optimizer_ends_a_step(hotstep, kind, stacks):
    iteration, kernels = ITERATIONS[kind]
    run = Run(stacks=stacks)
    for _ in range(40):
        run.compute("aten::normal_", 50)
    run.work(1000)
    for _ in range(STEPS):
        iteration(run)
    run.compute("aten::clone", 50)
    trace = hotstep.trace(run.finish())
    assert (trace["steps_found_by"], [step["kernels"] for step in trace["steps"]]) == (
        "optimizer-step",
        [kernels] * STEPS,
    )


def test_the_profilers_steps_come_first(hotstep):
    assert hotstep.trace(training())["steps_found_by"] == "profiler-step"


def generate(run, tokens, labels):
    def label(name):
        return run.label(name) if labels else nullcontext()

    with label("generate"), run.frame("transformers/generation/utils.py(2000): generate"):
        with run.frame("nn.Module: T5Stack_0"):
            blocks(run, 9)
        with run.frame("transformers/generation/utils.py(2700): _sample"):
            for _ in range(tokens):
                run.compute("aten::cumsum", 5)
                with label("generate_step"), run.frame("nn.Module: T5ForConditionalGeneration_0"):
                    blocks(run, 4)
                run.compute("aten::argmax", 5)


@pytest.mark.parametrize("labels", [False, True])
def test_each_token_is_a_step(hotstep, labels):
    run = Run(stacks=not labels)
    generate(run, 3, labels)
    generate(run, 4, labels)
    trace = hotstep.trace(run.finish())
    assert (trace["steps_found_by"], [step["kernels"] for step in trace["steps"]]) == ("generate-step", [10] * 7)
    assert [step["loop"] for step in trace["steps"]] == [0] * 3 + [1] * 4


def test_training_that_generates_is_training(hotstep):
    run = Run()
    for _ in range(STEPS):
        generate(run, 3, labels=True)
        learn(run, ("Adam", 2))
    trace = hotstep.trace(run.finish())
    assert (trace["steps_found_by"], len(trace["steps"])) == ("optimizer-step", STEPS)
