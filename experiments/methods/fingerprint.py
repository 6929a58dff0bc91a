"""A digest of all that a solver, a kernel or an estimator would take with it to a worker.

What a worker imports by name counts by its files. What was defined in a script, a notebook or a
plug-in is sent by value, and counts by its compiled code and by every value that it can reach.
Pickles will not serve, since equal objects can have different ones.
"""

import copyreg
import dis
import functools
import hashlib
import inspect
import os
import sys
import uuid
from collections.abc import Iterator
from pathlib import Path
from types import CodeType, FunctionType, MappingProxyType, MemberDescriptorType, ModuleType
from typing import Any, NamedTuple

import cloudpickle
import numpy as np
from numba.core.dispatcher import Dispatcher

from .imported import KNOWN, imported_code

ATOMS = (type(None), type(...), bool, int, float, complex, str, bytes, range)
MADE_AT_RUN_TIME = 1 << 9  # the flag that Python calls Py_TPFLAGS_HEAPTYPE
CACHED = type(functools.cache(len))
# Python writes these into a class by itself, and they say nothing of what it does.
INCIDENTAL = {
    *("__dict__", "__weakref__", "__slotnames__", "__firstlineno__", "__doc__", "_abc_impl"),
    *("__dataclass_fields__", "__annotations__", "__annotate_func__", "__annotations_cache__"),
}
# Code that uses one of these names may take any of its texts for a module, a variable or a file.
IMPORTING, LOOKING_UP = {"import_module", "find_spec", "__import__"}, {"environ", "getenv"}
READING = ("read", "load", "genfromtxt", "fromfile", "CDLL", "LoadLibrary")


class Fingerprint(NamedTuple):
    digest: str
    is_users: bool  # does it hold any code but marginlab's and that of the libraries it runs on?
    is_known: bool = True


def fingerprint(thing: Any) -> Fingerprint:
    """Equal digests mean that nothing has changed. What cannot be read gets a new one each time."""
    walk = _Walk()
    try:
        digest = walk.digest(thing) + walk.surroundings()
    except Exception:
        return Fingerprint(uuid.uuid4().hex, True, False)
    libraries = imported_code(frozenset(walk.modules))
    return Fingerprint(_hash(digest, libraries), bool(walk.by_value or libraries))


def _hash(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode(errors="backslashreplace")).hexdigest()


class _Walk:
    def __init__(self) -> None:
        self.seen: dict[int, tuple[Any, str]] = {}  # each object is held, so that its id stays its
        self.modules: set[str] = set()
        self.names: set[str] = set()
        self.texts: set[str] = set()
        self.by_value, self.depth = False, 0

    def digest(self, value: Any) -> str:
        if type(value) in ATOMS:
            if type(value) is str:
                self.texts.add(value)
            return repr(value)
        if id(value) not in self.seen:
            self.seen[id(value)], self.depth = (value, f"cycle {self.depth}"), self.depth + 1
            parts = [self.digest(part) for part in self._parts(value)]
            parts = sorted(parts) if isinstance(value, set | frozenset) else parts
            self.seen[id(value)] = value, _hash(type(value).__name__, *parts)
            self.depth -= 1
        return self.seen[id(value)][1]

    def surroundings(self) -> str:
        """Return what the texts in the code stand for, and note the modules among them."""
        found: list[str] = []
        for text in sorted(self.texts):
            if self.names & IMPORTING:
                self.modules.add(text)
            if self.names & LOOKING_UP and text.isidentifier():
                found.append(repr(os.environ.get(text)))
            if os.path.isfile(text) and any(name.startswith(READING) for name in self.names):
                with open(text, "rb") as file:
                    found.append(hashlib.file_digest(file, "sha256").hexdigest())
        return _hash(*found)

    def _parts(self, value: Any) -> Iterator[Any]:
        """Yield the values that make this one what it is."""
        if type(value) in (list, tuple, set, frozenset):
            yield from value
        elif type(value) in (dict, MappingProxyType):
            yield from value.items()
        elif type(value) is np.ndarray and not value.dtype.hasobject:
            yield from (str(value.dtype), value.shape, hashlib.sha256(value.tobytes()).hexdigest())
        elif value is np.random.mtrand._rand:  # each process seeds its own
            yield "NumPy's global generator"
        elif isinstance(value, Path):
            yield str(value)
        elif isinstance(value, CodeType):
            yield from self._code(value)
        elif (name := _importable_as(value)) is not None:
            self.modules.add(name.partition(":")[0])
            yield name.encode()
        elif isinstance(value, ModuleType | type | FunctionType):
            self.by_value = True
            yield from _definition(value)
        elif isinstance(value, Dispatcher):
            yield from (value.py_func, value.targetoptions, repr(value.locals))
            yield None if value._can_compile else repr(value.signatures)
        elif isinstance(value, property):
            yield from (value.fget, value.fset, value.fdel)
        elif isinstance(value, MemberDescriptorType):  # of `__slots__`
            yield value.__name__
        elif isinstance(value, staticmethod | classmethod | CACHED):
            yield from (type(value), value.__wrapped__)
        else:
            yield from _reduced(value)

    def _code(self, code: CodeType) -> Iterator[Any]:
        self.names |= {*code.co_names}
        steps = dis.get_instructions(code)
        self.modules |= {step.argval for step in steps if step.opname == "IMPORT_NAME"}
        yield from (code.co_code, code.co_exceptiontable, code.co_consts, code.co_flags)
        yield from (code.co_argcount, code.co_kwonlyargcount)
        yield " ".join([*code.co_names, *code.co_varnames]).encode()


def _importable_as(value: Any) -> str | None:
    """Return the name by which a worker would import a module, class or function, if it would."""
    if isinstance(value, ModuleType):
        home, name = value.__name__, ""
    elif isinstance(value, type | FunctionType):
        home, name = value.__module__ or "", value.__qualname__
    else:
        return None
    module, package = sys.modules.get(home), home.partition(".")[0]
    by_value = {"__main__", *cloudpickle.list_registry_pickle_by_value()}
    if module is None or {home, package} & by_value:
        return None
    found: Any = module
    for part in filter(None, name.split(".")):
        found = getattr(found, part, None)
    is_built_in = isinstance(value, type) and not value.__flags__ & MADE_AT_RUN_TIME
    has_source = package in KNOWN or getattr(module, "__file__", None)
    return f"{home}:{name}" if is_built_in or (found is value and has_source) else None


def _definition(value: Any) -> Iterator[Any]:
    """Yield what a function, a class or a module is made of."""
    if isinstance(value, FunctionType):
        used = sorted({*_global_names(value.__code__)} & value.__globals__.keys())
        yield from (value.__code__, value.__defaults__, value.__kwdefaults__, vars(value))
        yield {name: value.__globals__[name] for name in used}
        yield [cell.cell_contents for cell in value.__closure__ or ()]
    elif isinstance(value, type):
        yield from (value.__name__, value.__bases__, type(value))
        yield {name: member for name, member in vars(value).items() if name not in INCIDENTAL}
    else:
        yield {name: member for name, member in vars(value).items() if not name.startswith("__")}


def _global_names(code: CodeType) -> Iterator[str]:
    steps = dis.get_instructions(code)
    yield from (step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME"))
    for inner in filter(inspect.iscode, code.co_consts):
        yield from _global_names(inner)


def _reduced(value: Any) -> Iterator[Any]:
    """Yield what pickle would build the object from again."""
    if isinstance(value, functools.cached_property):  # it may hold a lock
        yield value.func
        return
    reduce = copyreg.dispatch_table.get(type(value))
    recipe = reduce(value) if reduce else value.__reduce_ex__(4)
    if isinstance(recipe, str):  # the name of something that is imported
        yield from (recipe.encode(), sys.modules.get(getattr(value, "__module__", "")))
    else:
        yield from (list(part) if isinstance(part, Iterator) else part for part in recipe)
