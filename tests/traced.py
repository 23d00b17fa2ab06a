"""The simulator with a tracer that costs time."""

import random
from contextlib import contextmanager

from programs import calls, pipeline_call
from simulation import Run

GENERATED = "/tmp/torchinductor_ada/cq/cq" + "a" * 50 + ".py(40): call"
RENAMED_CACHE = "cache/cq/cq" + "b" * 50 + ".py(40): call"


class Traced(Run):
    """Costs are microseconds before each event. A call from a long function also pays for each line above it."""

    def __init__(self, *, python=0.0, operator=0.0, line=0.0, **options):
        super().__init__(**options)
        self.costs = {"python_function": python, "cpu_op": operator}
        self.per_line = line
        self.jitter = random.Random(1)

    @contextmanager
    def span(self, category, name, **args):
        cost = self.costs.get(category, 0) * self.jitter.uniform(0.9, 1.1)
        is_builtin = name.startswith("<built-in")
        # A tracer stamps a built-in a little way into its own work.
        inside = cost / 4.5 if is_builtin else 0
        self.work(cost - inside)
        event = self._add(category, name, self.now, 0, 500, self.tid, args)
        start = self.now
        self.work(inside + 0.002)
        yield
        self.work(0.002)
        event["dur"] = round(self.now - start, 3)

    def builtin(self, name="len", work=0.0, **args):
        with self.frame(f"<built-in function {name}>", **args):
            self.work(work)


def linear(run, kernel):
    with run.op("aten::linear"), run.op("aten::t"), run.op("aten::as_strided"):
        run.work(0.1)
    run.compute("aten::mm", kernel)


def long_function(name=GENERATED, lines=300, kernel=40, first_line=None, growth=0.0):
    def model(run, step):
        with run.frame(name):
            for line in range(lines):
                run.work(line * (run.per_line * run.jitter.uniform(0.97, 1.03) + growth))
                where = {"CallFrom": f"model.py:{first_line + (0 if growth else line)}"} if first_line else {}
                run.builtin("assert_size_stride", **where)
                linear(run, kernel)

    return model


def walk(count):
    return calls(
        "app.py(3): find_hooks", lambda run: [run.builtin("hasattr", 0.3 if at % 6 else 0) for at in range(count)]
    )


def record(costs, **program):
    run = Traced(**costs)
    pipeline_call(run, **program)
    return run.finish()


STACKS = {"python": 0.9, "operator": 1.0}
RAMP = STACKS | {"line": 0.5}
