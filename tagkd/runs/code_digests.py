"""A checksum of a user's Python code, with all the helpers, classes and constants that it reaches.

Pickle alone would store a function's name, and cloudpickle its file and line too, which differ in
each run of a notebook. So joblib's hasher walks the objects, and is told what code consists of.
"""

import contextlib
import dis
import functools
import importlib
import pathlib
import pickle
import site
import sys
import sysconfig
import types
from collections.abc import Collection, Iterable, Iterator
from typing import Any

import joblib.hashing

from tagkd.core.errors import UserError, first_line

_LIBRARY_FOLDERS = (
    str(pathlib.Path(__file__).parents[1]),
    sysconfig.get_path("stdlib"),
    site.getusersitepackages(),
    *site.getsitepackages(),
)


def code_digest(value: object, own_modules: Collection[str] = ()) -> str:
    """The same in each process, until the code or a value that it reads is changed.

    Installed libraries count by name alone, except for the packages of `own_modules`.
    """
    packages = {module.partition(".")[0] for module in own_modules} - {"tagkd"}
    return _Hasher(packages - sys.stdlib_module_names).hash(value)


def users_digest(what: str, value: object, functions: Iterable[object]) -> str:
    """That of a `value` which a user has registered, and whose `functions` may be installed."""
    modules = [getattr(function, "__module__", None) or "" for function in functions]
    try:
        return code_digest(value, modules)
    except Exception as error:  # Pickling the user's own objects may raise anything.
        cause = first_line(error.__cause__ or error)
        raise UserError(
            f"cannot tell whether {what} has changed ({cause}); "
            "make that object inside the function that uses it"
        ) from error


class _Hasher(joblib.hashing.NumpyHasher):
    def __init__(self, own_packages: Collection[str]):
        super().__init__(hash_name="sha256")
        self._own_packages = own_packages

    def save(self, value: Any) -> None:
        try:
            super().save(value)
        except TypeError as error:  # Within a dict, joblib would go on without the object.
            raise pickle.PicklingError(error) from error

    def reducer_override(self, value: Any) -> Any:
        """Parts are given as an object's state, which may refer back to the object."""
        parts = self._parts(value)
        return NotImplemented if parts is None else (list, (), [type(value).__name__, parts])

    def _parts(self, value: Any) -> Any:
        """What stands for `value`, or None where pickle's own account of it will do."""
        match value:
            case types.FunctionType():
                return self._of_function(value)
            case types.CodeType():
                names = [value.co_names, value.co_varnames]
                return [value.co_code, value.co_exceptiontable, list(value.co_consts), repr(names)]
            case types.ModuleType():
                return value.__name__
            case type() if self._is_own(value.__module__) or "<locals>" in value.__qualname__:
                return [value.__name__, list(value.__bases__), _members(value)]
            case property():
                return [value.fget, value.fset]
            case functools.cached_property():
                return value.func
            case staticmethod() | classmethod():
                return value.__func__
            case set() | frozenset():
                return sorted(_Hasher(self._own_packages).hash(member) for member in value)
            case types.MappingProxyType():
                return dict(value)
            case _ if callable(value) and "__wrapped__" in getattr(value, "__dict__", ()):
                # Such as `jax.jit`, `functools.cache`, and `jax.custom_vjp` with its rules.
                return {k: v for k, v in vars(value).items() if isinstance(v, types.FunctionType)}
        return None

    def _is_own(self, module: str) -> bool:
        package = module.partition(".")[0]
        if package == "__main__" or package in self._own_packages:
            return True
        if package in sys.stdlib_module_names:
            return False
        files = [getattr(sys.modules.get(name), "__file__", None) for name in (module, package)]
        file = next(filter(None, files), None)  # A notebook has none.
        return not file or not any(map(pathlib.Path(file).is_relative_to, _LIBRARY_FOLDERS))

    def _of_function(self, function: types.FunctionType) -> list[Any]:
        """A library's function may be a wrapper, whose closure holds the user's."""
        code = function.__code__
        module = function.__globals__.get("__name__", "__main__")
        closure = [cell.cell_contents for cell in function.__closure__ or ()]
        given = [closure, function.__defaults__, function.__kwdefaults__]
        if not self._is_own(module):
            is_wrapper = "<locals>" in code.co_qualname
            return [module, code.co_qualname, given if is_wrapper else None]
        instructions = list(_instructions(code))
        names = {x.argval for x in instructions if x.opcode in dis.hasname}
        loaded = {x.argval for x in instructions if x.opname in ("LOAD_GLOBAL", "LOAD_NAME")}
        read = {name: function.__globals__[name] for name in loaded & function.__globals__.keys()}
        imported = _imports(instructions, function.__globals__.get("__package__"))
        return [code, given, read, self._attributes([*read.values(), *closure, *imported], names)]

    def _attributes(self, values: list[Any], names: set[str]) -> dict[str, Any]:
        """What has one of `names` in the user's modules among `values`, and in those within."""
        found = {}
        waiting = list(values)
        while waiting:
            module = waiting.pop()
            if isinstance(module, types.ModuleType) and self._is_own(module.__name__):
                for name in names & vars(module).keys():
                    if (key := f"{module.__name__}.{name}") not in found:
                        found[key] = vars(module)[name]
                        waiting.append(found[key])
        return found


def _members(kind: type) -> dict[str, Any]:
    """A class's methods and constants, without Python's bookkeeping."""
    members = {}
    for name, value in vars(kind).items():
        is_bookkeeping = name == "_abc_impl" or (name.startswith("__") and not callable(value))
        if not is_bookkeeping:
            members[name] = value
    return members


def _instructions(code: types.CodeType) -> Iterator[dis.Instruction]:
    """Those of `code`, and of the functions and classes that it defines."""
    yield from (x for x in dis.get_instructions(code) if x.opname != "EXTENDED_ARG")
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _instructions(constant)


def _imports(instructions: list[dis.Instruction], package: str | None) -> list[types.ModuleType]:
    """The modules that a function imports when it is called."""
    modules = []
    for index, instruction in enumerate(instructions):
        if instruction.opname == "IMPORT_NAME":
            level, members = (x.argval for x in instructions[index - 2 : index])
            scope = {"__package__": package}
            with contextlib.suppress(ImportError):  # It may be an optional one.
                modules.append(
                    importlib.__import__(instruction.argval, scope, {}, members or (), level)
                )
    return modules
