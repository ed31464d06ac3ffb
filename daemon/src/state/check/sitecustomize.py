"""Makes Python import the work that Tommy is checking, whichever interpreter the check starts.

An editable install points at the user's checkout, and a plain install is a copy of it as it once was.
"""

import os
import sys
from _thread import get_ident
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType

WORK = os.path.realpath(os.environ.get("TOMMY_CHECK_WORK", "."))
CHECKOUT = os.path.realpath(os.environ.get("TOMMY_CHECK_CHECKOUT", "."))
HERE = os.path.dirname(os.path.abspath(__file__))
MANIFESTS = ("pyproject.toml", "setup.py", "setup.cfg")


def is_inside(path: str, folder: str) -> bool:
    return (path + os.sep).startswith(folder + os.sep)


def is_installed(path: str) -> bool:
    return "site-packages" in path or "dist-packages" in path


def in_work(path: str) -> "str | None":
    """Where the work has this source of the checkout's, or None if it is no such source."""
    real = os.path.realpath(path)
    prefixes = [os.path.realpath(prefix) for prefix in (sys.prefix, sys.base_prefix)]
    is_pythons_own = any(is_inside(real, prefix) and not is_inside(CHECKOUT, prefix) for prefix in prefixes)
    if not is_inside(real, CHECKOUT) or is_inside(real, WORK) or is_installed(real) or is_pythons_own:
        return None
    return WORK + real[len(CHECKOUT) :]


def differs(ours: str, theirs: str) -> bool:
    """Whether a module or package of the work has Python code that another copy of it lacks."""
    import filecmp

    pairs = [(ours, theirs)]
    if os.path.basename(ours) == "__init__.py":
        top = os.path.dirname(ours)
        files = [os.path.join(folder, name) for folder, _, names in os.walk(top) for name in names]
        pairs = [(file, os.path.dirname(theirs) + file[len(top) :]) for file in files if file.endswith(".py")]
    # An install may leave files out, such as the package's tests.
    return any(os.path.exists(other) and not filecmp.cmp(file, other, shallow=False) for file, other in pairs)


def own_version(name: str, origin: str) -> "str | None":
    """The work's own package of this name, if the one that was found is another copy with other code."""
    if not is_installed(origin) and (is_inside(os.path.realpath(origin), WORK) or is_inside(origin, STANDARD_LIBRARY)):
        return None
    for project in PROJECTS:
        for parts in (("src", name, "__init__.py"), ("src", name + ".py"), (name, "__init__.py")):
            ours = os.path.join(project, *parts)
            if os.path.isfile(ours) and differs(ours, origin):
                return ours
    return None


class WorkFinder:
    """Asks the other finders, and moves what they find."""

    def __init__(self) -> None:
        self.asking: set[tuple[int, str]] = set()

    def find_spec(
        self, name: str, path: "Sequence[str] | None" = None, target: "ModuleType | None" = None
    ) -> "ModuleSpec | None":
        # Another finder may ask all the others too.
        question = (get_ident(), name)
        if question in self.asking:
            return None
        self.asking.add(question)
        try:
            finders = [finder for finder in sys.meta_path if hasattr(finder, "find_spec")]
            spec = next(filter(None, (finder.find_spec(name, path, target) for finder in finders)), None)
        finally:
            self.asking.discard(question)
        if spec is None or spec.origin is None or not spec.has_location:
            return spec
        moved = in_work(spec.origin) or (own_version(name, spec.origin) if path is None else None)
        if moved is None:
            return spec
        if not os.path.exists(moved):
            raise ModuleNotFoundError("No module named " + repr(name) + ": the work has no " + moved, name=name)
        from importlib.util import spec_from_file_location

        return spec_from_file_location(name, moved)


def run_the_next_sitecustomize() -> None:
    """This file hides the one that the user or their system may have."""
    spec = PathFinder.find_spec("sitecustomize", [path for path in sys.path if os.path.abspath(path) != HERE])
    if spec is not None and spec.loader is not None:
        from importlib.util import module_from_spec

        sys.modules["sitecustomize"] = module_from_spec(spec)
        spec.loader.exec_module(sys.modules["sitecustomize"])


if "TOMMY_CHECK_WORK" in os.environ:
    STANDARD_LIBRARY = os.path.dirname(os.__file__)
    PROJECTS = [
        folder
        for folder in dict.fromkeys((os.getcwd(), WORK))
        if is_inside(folder, WORK) and any(os.path.exists(os.path.join(folder, name)) for name in MANIFESTS)
    ]
    # A Python that has nothing to move is left exactly as it is.
    if WORK != CHECKOUT or PROJECTS:
        sys.path[:] = [(os.path.isabs(path) and in_work(path)) or path for path in sys.path]
        sys.meta_path.insert(0, WorkFinder())
    if os.path.exists(os.environ.get("TOMMY_CHECK_MARK", "")):
        with open(os.environ["TOMMY_CHECK_MARK"], "w") as mark:
            mark.write("guided")
    run_the_next_sitecustomize()
