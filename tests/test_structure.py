"""Imports go one way, as `docs/architecture.md` says."""

import ast
import re
from collections import defaultdict
from graphlib import TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).parent.parent


def test_the_rust_modules_use_only_those_above_them_in_the_map():
    page = (ROOT / "docs/architecture.md").read_text(encoding="utf-8")
    cells = re.findall(
        r"^\| (`.*?) \|", page.partition("| In `src/`")[2].partition("\n\n")[0], re.M
    )
    order = re.findall(r"`(\w+)", " ".join(cells))
    assert {*order, "lib"} == {path.stem for path in (ROOT / "src").iterdir()}
    for path in (ROOT / "src").rglob("*.rs"):
        own = Path(path.relative_to(ROOT / "src").parts[0]).stem
        source = path.read_text(encoding="utf-8").partition("#[cfg(test)]")[0]
        for used in set(re.findall(r"crate::(\w+)", source)) & set(order):
            assert order.index(used) <= order.index(own), f"{path} uses {used}"


def test_the_python_modules_have_no_cycle():
    def name(path):
        return ".".join(path.relative_to(ROOT / "python").with_suffix("").parts).removesuffix(
            ".__init__"
        )

    modules = {name(path): path for path in (ROOT / "python/ogive").rglob("*.py")}
    imports = defaultdict(set)
    for module, path in modules.items():
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            for alias in node.names if isinstance(node, ast.ImportFrom) else ():
                whole = f"{node.module}.{alias.name}"
                imports[module] |= {
                    whole if whole in modules or alias.name == "_core" else node.module
                } & {*modules}
    assert "ogive._estimators.parameters" in imports["ogive._estimators.neural"]
    TopologicalSorter(imports).prepare()
