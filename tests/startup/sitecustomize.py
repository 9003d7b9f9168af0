"""Makes every process that the tests start follow OGIVE_INSTRUCTION_SET.

Python imports this file at startup, because conftest.py puts its folder on PYTHONPATH. It waits
for the process to import ogive, since some tests watch what that import does.
"""

import os
import sys
from importlib.machinery import ExtensionFileLoader, PathFinder


class ForcingLoader(ExtensionFileLoader):
    def exec_module(self, module):
        super().exec_module(module)
        module.use_instruction_set(os.environ["OGIVE_INSTRUCTION_SET"])


class CoreFinder:
    @staticmethod
    def find_spec(name, path, target=None):
        if name != "ogive._core":
            return None
        spec = PathFinder.find_spec(name, path, target)
        spec.loader = ForcingLoader(name, spec.origin)
        return spec


sys.meta_path.insert(0, CoreFinder)
