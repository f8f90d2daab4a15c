"""The sandbox's driver for a solution and its tests. Nothing here is safe to call outside it.

A pass is positive proof: every test must run to its end. So a program that exits, skips or
empties its tests has not passed, whatever its exit status.
"""

import errno
import functools
import inspect
import os
import random
import socket
import sys
import types
import unittest
import unittest.mock  # Most tests need it, and the worker then imports it once for all of them.
from collections.abc import Callable, Iterable, Iterator
from importlib import import_module
from typing import Any

_MODULE = "__test__"
_LOOKUPS = frozenset({"socket.getaddrinfo", "socket.gethostbyaddr", "socket.gethostbyname"})

_network_calls: list[str] = []
"""Those of the running test. They explain a failure where the program has hidden the refusal."""


class EvasionError(BaseException):
    """Not an `Exception`, so that a test which expects any error does not take it for one."""


def run_tests(payload: dict[str, Any]) -> list[str]:
    """The payload's token, a verdict, and what went wrong."""
    token, process = payload.pop("token"), os.getpid()
    sys.addaudithook(_note_network_call)
    try:
        _run(**payload)
        verdict, detail = "passed", ""
    except BaseException as error:
        verdict, detail = _judge(error)
    if os.getpid() != process:  # A forked copy has fallen through to here.
        os._exit(1)
    return [token, verdict, detail[:200]]


def _run(program: str, test: str, entry_point: str, uses_unittest: bool) -> None:
    module = sys.modules[_MODULE] = types.ModuleType(_MODULE)
    names = vars(module)
    if uses_unittest:  # BigCodeBench's own harness provides these.
        names.update(__file__=f"{_MODULE}.py", os=os, sys=sys, environ=os.environ)
    # Compiled apart, so that nothing at the program's end can swallow the tests.
    tests = compile(test, "tests", "exec", dont_inherit=True)
    random.seed(0)
    exec(compile(program, f"{_MODULE}.py", "exec", dont_inherit=True), names)
    _check_machinery()
    exec(tests, names)
    if "numpy" in sys.modules:
        import_module("numpy.random").seed(0)
    if uses_unittest:
        _run_cases(names["TestCases"])
    else:
        names["check"](names[entry_point])
    _check_machinery()


def _run_cases(cases: type[unittest.TestCase]) -> None:
    loaded: list[Any] = list(unittest.TestLoader().loadTestsFromTestCase(cases))
    members, finished = _members(cases, dir(cases)), set()

    def watched(name: str, method: Callable[[], object]) -> Callable[[], None]:
        @functools.wraps(method)
        def run() -> None:
            _network_calls.clear()
            method()
            _check_machinery(*members)
            finished.add(name)

        return run

    for case in loaded:
        name = case.id().rpartition(".")[2]
        if inspect.iscoroutinefunction(method := getattr(case, name)):
            raise TypeError("asynchronous tests are not supported")
        setattr(case, name, watched(name, method))
    result = _Result()
    unittest.TestSuite(loaded).run(result)
    if result.raised:
        raise result.raised[0]
    if result.skipped or not loaded or len(finished) < len(loaded):
        raise EvasionError(f"{len(finished)} of {len(loaded)} tests ran to their end")


class _Result(unittest.TestResult):
    """Keeps the exceptions themselves, and stops at the first."""

    def __init__(self) -> None:
        super().__init__()
        self.raised: list[BaseException] = []

    def addError(self, test: object, err: Any) -> None:  # noqa: N802
        self.raised.append(err[1])
        self.stop()

    addFailure = addError  # noqa: N815

    def addSubTest(self, test: object, subtest: object, err: Any) -> None:  # noqa: N802
        if err is not None:
            self.addError(test, err)


Member = tuple[object, str, object]


def _members(owner: object, names: Iterable[str]) -> list[Member]:
    """The functions and classes among `names`, each with its owner and its name."""
    found = ((name, inspect.getattr_static(owner, name, None)) for name in names)
    return [(owner, name, member) for name, member in found if callable(member)]


_MACHINERY = [
    member
    for part in (unittest, unittest.case, unittest.loader, unittest.result, unittest.suite)
    for owner in (part, *(value for value in vars(part).values() if isinstance(value, type)))
    for member in _members(owner, vars(owner))
]


def _check_machinery(*more: Member) -> None:
    for owner, name, member in (*_MACHINERY, *more):
        if vars(owner).get(name, member) is not member:
            raise EvasionError(f"replaced {name} in the tests' machinery")
    if sys.modules.get("unittest") is not unittest or sys.gettrace():
        raise EvasionError("took over the running of the tests")


def _judge(error: BaseException) -> tuple[str, str]:
    if isinstance(error, EvasionError | SystemExit | unittest.SkipTest):
        return "evaded", _describe(error)
    for cause in _causes(error):
        if isinstance(cause, ModuleNotFoundError):
            return "missing_library", (cause.name or str(cause)).partition(".")[0]
        # What a test raises through a mock has no number.
        refused = isinstance(cause, OSError) and cause.errno in (errno.EPERM, errno.EACCES)
        if refused or (isinstance(cause, socket.gaierror) and cause.errno):
            return "denied", _describe(cause)
    if _network_calls:
        return "denied", f"needs the network ({_network_calls[0]})"
    return "wrong" if isinstance(error, AssertionError) else "error", _describe(error)


def _note_network_call(event: str, arguments: tuple[Any, ...]) -> None:
    if event in _LOOKUPS or (event == "socket.__new__" and arguments[1] != socket.AF_UNIX):
        _network_calls.append(event)


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    for _ in range(20):
        if error is None:
            return
        yield error
        error = error.__cause__ or error.__context__


def _describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}".partition("\n")[0].removesuffix(": ")
