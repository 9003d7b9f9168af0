"""Optional libraries, imported on first use."""

from importlib import import_module
from typing import Any

_EXTRAS = {
    **dict.fromkeys(("matplotlib", "jinja2"), "plots"),
    **dict.fromkeys(("onnx", "xlsxwriter"), "export"),
    **dict.fromkeys(("dask", "distributed", "pandas"), "dask"),
}


def extra(module: str) -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        name = _EXTRAS[module.partition(".")[0]]
        raise ImportError(
            f"this needs {error.name}: install ogive with its extra, as 'ogive[{name}]'"
        ) from error
