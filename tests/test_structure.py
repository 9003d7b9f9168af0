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
    for path in set((ROOT / "src").rglob("*.rs")) - set((ROOT / "src").rglob("tests.rs")):
        own = Path(path.relative_to(ROOT / "src").parts[0]).stem
        source = path.read_text(encoding="utf-8").partition("#[cfg(test)]")[0]
        for used in set(re.findall(r"crate::(\w+)", source)) & set(order):
            assert order.index(used) <= order.index(own), f"{path} uses {used}"


def paths_in(tree):
    """The paths in the text of a `use`, whose braces may be nested."""
    tree = re.sub(r"\s+as\s+\w+|\s", "", tree)
    while inner := re.search(r"([\w:]*)\{([^{}]*)\}", tree):
        joined = ",".join(inner[1] + part for part in inner[2].split(",") if part)
        tree = tree[: inner.start()] + joined + tree[inner.end() :]
    return [tuple(path.removesuffix("::self").split("::")) for path in tree.split(",") if path]


def test_the_rust_files_have_no_cycle():
    sources = {}
    for path in (ROOT / "src").rglob("*.rs"):
        parts = path.relative_to(ROOT / "src").with_suffix("").parts
        module = parts[:-1] if parts[-1] in ("mod", "lib") else parts
        sources[module] = path.read_text(encoding="utf-8").partition("#[cfg(test)]\nmod tests {")[0]

    def named(module, visibility):
        """From the crate's root, the paths in a module's `use` lines."""
        for tree in re.findall(rf"^{visibility}use ([^;]+);", sources[module], re.M):
            for path in paths_in(tree):
                steps_up = path.count("super")
                if path[0] == "crate":
                    yield path[1:]
                elif steps_up or (*module, path[0]) in sources:
                    yield module[: len(module) - steps_up] + path[steps_up:]

    handed_on = {
        (*module, path[-1]): path for module in sources for path in named(module, r"pub\S* ")
    }

    def home(path):
        """The file that defines it."""
        while path in handed_on:
            path = handed_on[path]
        while path not in sources:
            path = path[:-1]
        return path

    imports = {module: set(map(home, named(module, ""))) - {module} for module in sources}
    assert ("heads", "list") in imports["model", "fitted"]
    TopologicalSorter(imports).prepare()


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
