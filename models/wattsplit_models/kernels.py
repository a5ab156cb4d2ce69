"""The one way that kernels are compiled: on first use, and kept on disk where that can be.

A kernel takes positional arguments, from Python or from another kernel. Plain `numba.njit` makes
machine code for every callee, once for each literal argument, and then again inside each caller.
Here a callee is only translated, and is optimised as a part of the kernel that Python calls.
"""

import gc
import hashlib
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, cached_property, update_wrapper
from operator import attrgetter
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import codegen, compiler, ir
from numba.core.compiler_machinery import LoweringPass, register_pass
from numba.core.registry import cpu_target
from numba.core.typed_passes import IRLegalization
from numba.core.types.functions import BaseFunction
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin

Function = TypeVar("Function", bound=Callable[..., Any])

log = logging.getLogger("wattsplit")

_OWN_SOURCE = Path(__file__).read_bytes()
_SET_ITEM = ir.SetItem, ir.StaticSetItem


def kernel(function: Function) -> Function:
    return cast(Function, _Kernel(function, fastmath=False))


def vector_kernel(function: Function) -> Function:
    """Like `kernel`, but sums may be reordered so that they vectorise. NaN keeps its meaning."""
    return cast(Function, _Kernel(function, fastmath={"reassoc", "contract", "nsz", "arcp"}))


class _Kernel:
    def __init__(self, function: Any, fastmath: bool | set[str]) -> None:
        update_wrapper(self, function)
        self.function = function
        self.options = {"fastmath": fastmath, "error_model": "numpy", "no_cfunc_wrapper": True}
        _register_callee(self)

    __call__ = property(attrgetter("dispatcher"))  # a method would cost each call a frame

    @cached_property
    def dispatcher(self) -> Any:
        # numba checks only a kernel's own file, so it would run old callees and constants. It
        # names the cache after the function, so that name gets a digest of them.
        digest = hashlib.sha256(_OWN_SOURCE + repr([*_describe(self, set())]).encode())
        self.function.__qualname__ = f"{self.function.__name__}_{digest.hexdigest()[:12]}"
        options = self.options | {"nogil": True, "pipeline_class": _Compiler}
        try:
            return numba.njit(cache=True, **options)(self.function)
        except RuntimeError:  # numba found no folder to write to
            _say("no folder can keep compiled code; set NUMBA_CACHE_DIR to one, to start sooner")
            return numba.njit(**options)(self.function)


def _describe(value: Any, seen: set[_Kernel]) -> Iterator[object]:
    """All of `value` that ends up in compiled code, in terms that are the same in every process."""
    parts: list[Any] = []
    if isinstance(value, _Kernel):
        function, code = value.function, value.function.__code__
        yield function.__module__, function.__name__, bool(value.options["fastmath"])
        if value not in seen:
            seen.add(value)
            used = _named(function.__globals__, code.co_names)
            modules = [each for each in used if isinstance(each, ModuleType) and each is not np]
            used += [each for module in modules for each in _named(vars(module), code.co_names)]
            parts = [code, *function.__annotations__.values(), *used]
    elif isinstance(value, CodeType):
        yield value.co_code, value.co_names
        parts = [*value.co_consts]
    elif isinstance(value, np.ndarray):
        yield value.dtype.str, value.shape, value.tobytes()
    elif isinstance(value, type) and hasattr(value, "_fields"):  # a NamedTuple
        yield value.__module__, value.__name__, value._fields
        parts = [*value.__annotations__.values()]
    else:
        yield value.__name__ if hasattr(value, "__name__") else value
    for part in parts:
        yield from _describe(part, seen)


def _named(namespace: dict[str, Any], names: tuple[str, ...]) -> list[Any]:
    return [namespace[name] for name in names if name in namespace]


def _register_callee(callee: _Kernel) -> None:
    """Teach numba to type and to emit a call to this kernel."""

    @cache
    def translate(types: tuple[Any, ...]) -> Any:
        typing, target, flags = (
            cpu_target.typing_context,
            cpu_target.target_context,
            compiler.Flags(),
        )
        cpu_target.options.parse_as_flags(flags, callee.options | {"nopython": True})
        flags.no_compile = flags.no_cpython_wrapper = True
        library = _CalleeLibrary(target.codegen(), callee.function.__name__)
        return compiler.compile_extra(
            typing, target, callee.function, types, None, flags, {}, library, _Callee
        )

    class Typing(AbstractTemplate):
        key = callee

        def generic(self, types: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
            return translate(tuple(map(numba.types.unliteral, types))).signature

    @lower_builtin(callee, numba.types.VarArg(numba.types.Any))
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        translated = translate(signature.args)
        context.add_linking_libs([translated.library])
        return context.call_internal(builder, translated.fndesc, signature, values)

    infer_global(callee, numba.types.Function(Typing))


class _CalleeLibrary(codegen.JITCodeLibrary):
    """Code that is only ever linked into its callers. numba has no public switch for this."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _Callee(compiler.CompilerBase):
    def define_pipelines(self) -> list[Any]:
        pipeline = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        pipeline.add_pass_after(_Borrow, IRLegalization)
        pipeline.finalize()
        return [pipeline]


@register_pass(mutates_CFG=False, analysis_only=False)
class _Borrow(LoweringPass):
    """A callee that makes and returns no array only borrows its caller's, so it counts no
    references. Those counts are atomic, and can cost more than its work."""

    _name = f"borrow in {__name__}"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        def is_counted(sort: Any) -> bool:
            manager = state.targetctx.data_model_manager
            return bool(manager[sort].contains_nrt_meminfo())

        def is_view(step: Any, signature: Any) -> bool:
            if getattr(step, "op", "") in ("getitem", "static_getitem"):
                return not is_counted(signature.args[1])
            return getattr(step, "op", "") in ("getiter", "iternext")

        steps = [(step, each) for step, each in state.calltypes.items() if each]
        made = [each.return_type for step, each in steps if not is_view(step, each)]
        copied = [each.args[-1] for step, each in steps if isinstance(step, _SET_ITEM)]
        if not any(map(is_counted, [state.return_type, *made, *copied])):
            state.targetctx = state.targetctx.subtarget(enable_nrt=False)
        return False


class _Compiler(compiler.Compiler):
    """numba comes here only for what its cache lacks."""

    def compile_extra(self, function: Any) -> Any:
        _say("compiling for this processor, which can take a minute the first time")
        with _collector_paused(), _operators_typed_once():
            return _on_roomy_stack(super().compile_extra, function)


@contextmanager
def _collector_paused() -> Iterator[None]:
    """It would walk the compiler's objects again and again."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@contextmanager
def _operators_typed_once() -> Iterator[None]:
    """numba searches its overloads anew for each `+` and `[]`, several times. Its lock is held."""
    search = BaseFunction.get_call_type
    remembered = cache(lambda function, context, types: search(function, context, types, {}))

    def get_call_type(function: Any, context: Any, types: Any, keywords: Any) -> Any:
        if keywords or getattr(function.typing_key, "__module__", None) != "_operator":
            return search(function, context, types, keywords)
        return remembered(function, context, tuple(types))

    BaseFunction.get_call_type = get_call_type
    try:
        yield
    finally:
        BaseFunction.get_call_type = search


def _on_roomy_stack(function: Callable[[Any], Any], argument: Any) -> Any:
    return function(argument)


# CPython maps its frame stack in small chunks, and unmaps each on return, which the compiler's
# recursion pays for in page faults. One huge frame gets a chunk with as much again to spare.
_on_roomy_stack.__code__ = _on_roomy_stack.__code__.replace(co_stacksize=1 << 16)


@cache
def _say(once: str) -> None:
    log.warning(once)
