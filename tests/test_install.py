"""Installs hotstep in each way that the docs give, outside the checkout and without torch: `make install-check`."""

import os
import re
import shutil
import subprocess
import sys
import tarfile
from importlib.metadata import version
from pathlib import Path

import pytest
from programs import peek, pipeline

pytestmark = [pytest.mark.install, pytest.mark.release_only]
ROOT = Path(__file__).resolve().parents[1]
CACHED = "ccache" if shutil.which("ccache") else ""
# The builds from source are not optimised, and share a cache, so that they cost about as much as half of one.
QUICK = {"CMAKE_BUILD_TYPE": "None", "CMAKE_CXX_COMPILER_LAUNCHER": CACHED, "CXX": os.environ.get("CXX", "c++")}
LOAD = """
import importlib.util, hotstep
assert not importlib.util.find_spec("torch")
result = hotstep.load("trace.json")
print(result.findings[0].rule, result.table()[0].calls > 0)
"""
CONSUMER = """#include <hotstep/hotstep.h>
#include <iostream>
int main() { std::cout << hotstep::report_text({"trace.json"}); }
"""


@pytest.fixture(scope="module")
def place(tmp_path_factory):
    pipeline(tail=peek(then=2000)).write((folder := tmp_path_factory.mktemp("install")) / "trace.json")
    return folder


def output(*command, cwd, status=0):
    quick = QUICK | {"SKBUILD_CMAKE_BUILD_TYPE": "None", "CCACHE_BASEDIR": str(cwd), "TMPDIR": str(cwd)}
    environment = os.environ | ({} if cwd == ROOT else quick)
    done = subprocess.run(command, cwd=cwd, env=environment, text=True, capture_output=True)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


@pytest.fixture(scope="module")
def sdist(place):
    build = f"from scikit_build_core.build import build_sdist; build_sdist({str(place)!r})"
    output(sys.executable, "-c", build, cwd=ROOT)
    (archive,) = place.glob("*.tar.gz")
    return archive


@pytest.fixture(scope="module")
def sources(place, sdist):
    with tarfile.open(sdist) as archive:
        archive.extractall(place, filter="data")
    folder = place / sdist.name.removesuffix(".tar.gz")
    (folder / "PKG-INFO").unlink()
    return folder


def install_and_use(place, name, requirement):
    output(sys.executable, "-m", "venv", name, cwd=place)
    programs = place / name / "bin"
    output(programs / "pip", "install", "-q", "--config-settings=build-dir=build/pip", requirement, cwd=place)
    command = programs / "hotstep"
    assert output(command, "--version", cwd=place).split() == ["hotstep", version("hotstep")]
    assert "[sync-in-loop]" in output(command, "trace.json", "--html", f"{name}.html", cwd=place)
    assert "peek" in (place / f"{name}.html").read_text()
    assert output(programs / "python", "-c", LOAD, cwd=place).split() == ["sync-in-loop", "True"]
    assert "hotstep[torch]" in output(command, "run", "-m", "this", cwd=place, status=2)
    return place / name


def test_the_wheel_needs_only_a_bare_system(place):
    output("make", "wheel", f"DIST={place}", cwd=ROOT)
    prefix = install_and_use(place, "wheel", *place.glob("*.whl"))
    for program in ("bin/hotstep", "lib/hotstep/libhotstep.so") if sys.platform == "linux" else ():
        needed = dict(re.findall(r"lib([\w+]+)\.so\S* => (\S+)", output("ldd", prefix / program, cwd=place)))
        outside = {name for name, path in needed.items() if not path.startswith(str(prefix))}
        assert {"c"} <= outside <= {"c", "m", "z", "stdc++", "gcc_s", "pthread"}


def test_the_sdist(place, sdist):
    install_and_use(place, "sdist", sdist)


def test_a_git_url(place, sources):
    for step in ("init", "add -A", "-c user.name=test -c user.email=test@example.invalid commit -m test"):
        output("git", "-C", sources, *step.split(), cwd=place)
    install_and_use(place, "git", f"git+{sources.as_uri()}")


def test_cmake_installs_the_command_and_a_package(place, sources):
    def build(source, *flags):
        output("cmake", "-G", "Ninja", "-S", source, "-B", source / "build/cmake", *flags, cwd=place)
        output("cmake", "--build", source / "build/cmake", cwd=place)
        return source / "build/cmake"

    output("cmake", "--install", build(sources), "--prefix", prefix := place / "prefix", cwd=place)
    (consumer := place / "consumer").mkdir()
    (consumer / "main.cpp").write_text(CONSUMER)
    recipe = (ROOT / "docs/install.md").read_text().split("```cmake")[1].split("```")[0]
    head = "cmake_minimum_required(VERSION 3.25)\nproject(app CXX)\nadd_executable(app main.cpp)"
    (consumer / "CMakeLists.txt").write_text(head + recipe)
    app = build(consumer, f"-DCMAKE_PREFIX_PATH={prefix}") / "app"
    assert output(app, cwd=place) == output(prefix / "bin/hotstep", "trace.json", cwd=place)
