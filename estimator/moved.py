"""Keep released import paths working after a module has moved."""

import sys
from collections.abc import Mapping, Sequence
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType


class _Moved(MetaPathFinder, Loader):
    def __init__(self, places: Mapping[str, Sequence[str]]) -> None:
        self._places = places

    def find_spec(self, fullname: str, path: object = None, target: object = None) -> ModuleSpec | None:
        return ModuleSpec(fullname, self) if fullname in self._places else None

    def exec_module(self, module: ModuleType) -> None:
        homes = [import_module(name) for name in self._places[module.__name__]]
        if len(homes) == 1:  # the very module, so that setting a name through the old path still has its effect
            sys.modules[module.__name__] = homes[0]
            return
        for home in homes:
            vars(module).update({name: value for name, value in vars(home).items() if not name.startswith("__")})


def keep_paths(package: str, places: Mapping[str, str]) -> None:
    """Keep old modules importable.

    `places` gives for each the modules that now hold its names, relative to `package`.
    """
    whole = {f"{package}.{old}": [f"{package}.{name}" for name in new.split()] for old, new in places.items()}
    sys.meta_path.append(_Moved(whole))


def moved_module(package: str, name: str, places: Mapping[str, str]) -> ModuleType:
    """Import a moved module for a package's `__getattr__`, so that `estimator.estimates` needs no import of its own."""
    if name not in places:
        raise AttributeError(f"module {package!r} has no attribute {name!r}")
    return import_module(f"{package}.{name}")
