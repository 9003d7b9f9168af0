"""Builds ogive, optimised, into .venv and runs one task. Needs only Python and a Rust toolchain.

python make.py example    fit and score a network on a real table
python make.py test       the Rust and Python tests
python make.py lint       formatting, lints and types
python make.py package    install the wheel afresh and try it; or name sdist, git or lowest
python make.py site       build the manual into site/
python make.py bench      ogive beside its peers; or name a script in benches/, and its arguments
"""

import os
import subprocess
import sys
import tomllib
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
TOOLS = ROOT / ".venv" / ("Scripts" if os.name == "nt" else "bin")
PYTHON = str(TOOLS / "python")


def run(*command: str) -> None:
    path = f"{TOOLS}{os.pathsep}{os.environ['PATH']}"
    if status := subprocess.call(command, cwd=ROOT, env=os.environ | {"PATH": path}):
        sys.exit(status)


def install(*groups: str) -> None:
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    wanted = project["build-system"]["requires"] + project["project"]["dependencies"]
    wanted += [name for group in groups for name in project["dependency-groups"][group]]
    if not TOOLS.exists():
        venv.create(TOOLS.parent, with_pip=True)
    pip = (PYTHON, "-m", "pip", "install", "--quiet", "--disable-pip-version-check")
    print("Installing and building; the first time takes a few minutes.", flush=True)
    # Some of the benchmarks' peers need an older NumPy.
    lock = "benches/requirements.lock" if "bench" in groups else "requirements.lock"
    run(*pip, "--constraint", lock, *wanted)
    run(*pip, "--no-build-isolation", "--no-deps", "--editable", ".")


def example() -> None:
    install()
    run(PYTHON, "examples/diabetes.py")


def test(*arguments: str) -> None:
    install("dev")
    run("cargo", "test", "--release", "--locked", "--quiet")
    run(PYTHON, "-m", "pytest", "--numprocesses=2", "--dist=loadfile", *arguments)


def lint() -> None:
    install("dev")
    run("cargo", "fmt", "--check")
    run("cargo", "clippy", "--locked", "--all-targets", "--all-features", "--", "-D", "warnings")
    run(PYTHON, "-m", "ruff", "check")
    run(PYTHON, "-m", "ruff", "format", "--check")
    run(PYTHON, "-m", "mypy")
    run(PYTHON, "-m", "mypy.stubtest", "--mypy-config-file", "pyproject.toml", "ogive._core")


def package(*kinds: str) -> None:
    install()
    run(PYTHON, "scripts/check_package.py", *kinds)


def site() -> None:
    install("site")
    run(PYTHON, "-m", "mkdocs", "build", "--strict", "--quiet")


def bench(script: str = "speed", *arguments: str) -> None:
    install("dev", "bench")
    run(PYTHON, f"benches/{script}.py", *arguments)


if __name__ == "__main__":
    tasks = {task.__name__: task for task in (example, test, lint, package, site, bench)}
    if len(sys.argv) < 2 or sys.argv[1] not in tasks:
        sys.exit(__doc__)
    tasks[sys.argv[1]](*sys.argv[2:])
