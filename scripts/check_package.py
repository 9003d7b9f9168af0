"""Installs ogive into a fresh environment outside the checkout, and runs the README's example.

python scripts/check_package.py wheel sdist git   build these, with maturin on the path
python scripts/check_package.py lowest            the wheel on the lowest dependencies, with tests
python scripts/check_package.py FOLDER            the wheel that is in that folder
"""

import os
import re
import subprocess
import sys
import tempfile
import tomllib
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
INSTALLED = """
from importlib.resources import files
assert files("ogive").is_relative_to(__import__("sys").prefix)
assert all(files("ogive").joinpath(name).is_file() for name in ("py.typed", "_core.pyi"))
"""


def requirement(kind: str, folder: Path) -> str:
    if kind == "git":
        return f"git+{ROOT.as_uri()}#egg=ogive[plots]"
    if kind in ("wheel", "lowest", "sdist"):
        command = ["sdist"] if kind == "sdist" else ["build", "--release", "--quiet"]
        subprocess.run(["maturin", *command, "--out", folder], cwd=ROOT, check=True)
    else:
        folder = Path(kind).resolve()
    (package,) = folder.glob("ogive-*")
    return f"{package}[plots]"


def check(kind: str, folder: Path) -> None:
    venv.create(folder / "env", with_pip=True)
    python = folder / "env" / ("Scripts" if os.name == "nt" else "bin") / "python"

    def run(*arguments: object) -> None:
        subprocess.run([python, "-I", *map(str, arguments)], cwd=folder, check=True)

    wanted = [requirement(kind, folder / "dist"), "pandas"]
    if kind == "lowest":
        wanted += [each.replace(">=", "==") for each in PROJECT["project"]["dependencies"]]
        wanted += PROJECT["dependency-groups"]["dev"]
    run("-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--no-compile", *wanted)
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    run(
        "-X",
        "utf8",
        "-c",
        "".join([INSTALLED, *re.findall(r"```python\n(.*?)```", readme, re.DOTALL)]),
    )
    if kind == "lowest":
        run(
            "-m",
            "pytest",
            "--quiet",
            "-n2",
            "--dist=loadfile",
            "-p",
            "no:cacheprovider",
            ROOT / "tests",
        )
    print(f"{kind}: installed, and the README's example ran")


if __name__ == "__main__":
    for kind in sys.argv[1:] or ["wheel"]:
        with tempfile.TemporaryDirectory() as folder:
            check(kind, Path(folder))
