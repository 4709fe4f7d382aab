"""From `kernel[grid](...)` to the code that runs, for a `triton.jit` function."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from functools import cache, partial
from importlib import import_module
from types import SimpleNamespace
from typing import Any

import numpy as np

from lanewise.errors import Dim3, Error, LaunchError
from lanewise.passes.tiles.lowering import LANES
from lanewise.runtime.compiled import Compiled
from lanewise.runtime.options import current_options
from lanewise.runtime.triton import LISTENER, internals
from lanewise.runtime.triton.internals import Benchmarker, Call, Function, Keywords
from lanewise.runtime.triton.on_cpu import OnCpu
from lanewise.runtime.triton.on_gpu import OnGpu, describe_named
from lanewise.runtime.triton.repeats import Key, Repeats, survey
from lanewise.runtime.triton.tensors import any_on_gpu, leaves_of, shown
from lanewise.runtime.variants import compiling

_SECONDS_TO_TUNE = 0.02
"""For each configuration, on the CPU."""


class Adopted:
    """Has the attributes of the kernel that it stands for, such as `best_config`."""

    def __init__(self, kernel: Any) -> None:
        self._outermost = internals.rewrapped(kernel, Runner, _tuning_timer)
        self._original = kernel

    def __reduce__(self) -> tuple[Any, ...]:
        """By a name in the function's module, since Triton's own kernels do not pickle."""
        function = self._original
        while hasattr(function, "fn"):
            function = function.fn
        for name, held in function.__globals__.items():
            if held is self or held is self._original:
                return _adopted_again, (function.__module__, name)
        problem = f"`{function.__name__}` cannot be pickled, since its module has no name for it"
        raise Error(problem, "Define it at the top level of a module.")

    def __getattr__(self, name: str) -> Any:
        return getattr(self._outermost, name)

    def __getitem__(self, grid: Any) -> Launch:
        return Launch(self._outermost, grid)

    def __call__(self, *arguments: Any, **keywords: Any) -> None:
        raise LaunchError("a Triton kernel was called with no grid", "Write `kernel[grid](...)`.")


@cache
def _adopted_again(module: str, name: str) -> Adopted:
    found = getattr(import_module(module), name)
    return found if isinstance(found, Adopted) else Adopted(found)


class Launch:
    def __init__(self, outermost: Any, grid: Any) -> None:
        self._outermost, self._grid = outermost, grid

    def __call__(self, /, *arguments: Any, **keywords: Any) -> Any:
        if type(self._outermost) is not Runner:
            arguments, keywords = _all_shown(arguments, keywords)
        return self._outermost.run(*arguments, grid=self._grid, warmup=False, **keywords)

    def compile(self, /, *arguments: Any, target: str = "cpu", **keywords: Any) -> Compiled:
        """Nothing runs, so an autotuner takes its last choice, or its first configuration."""
        runner, grid, arguments, keywords = self.settled(arguments, keywords)
        return runner.compile_for(target, grid, arguments, keywords)

    def settled(
        self, arguments: tuple[Any, ...], keywords: Keywords
    ) -> tuple[Runner, Any, tuple[Any, ...], Keywords]:
        """The call that would reach the function itself."""
        (arguments, keywords), kernel = _all_shown(arguments, keywords), self._outermost
        while not isinstance(kernel, Runner):
            keywords, kernel = internals.settings_of(kernel, arguments, keywords), kernel.fn
        return kernel, self._grid, arguments, keywords


class Runner:
    """Stands where Triton's own function would, within any autotuner and heuristics."""

    def __init__(self, jitted: Any) -> None:
        self.jitted = jitted
        self.ran_on_gpu = False
        self.on_device = cache(lambda device: OnGpu(jitted, *internals.describe(device)))
        self.on_target = cache(lambda name: OnGpu(jitted, *describe_named(name)))
        self._host = Function(jitted, None)
        self._on_cpu: dict[object, OnCpu] = {}
        self._repeats = Repeats()

    def __getattr__(self, name: str) -> Any:
        return getattr(self.jitted, name)

    def warmup(self, /, *arguments: Any, grid: Any, **keywords: Any) -> Any:
        return internals.warm_up(self, arguments, grid, keywords)

    def run(self, /, *arguments: Any, grid: Any, warmup: bool, **keywords: Any) -> Any:
        for hook in self.jitted.pre_run_hooks:
            hook(*arguments, **keywords)
        if not warmup and (listen := LISTENER.get()):
            listen(self, grid, *_all_shown(arguments, keywords))
        given, chosen = (*arguments, *keywords.values()), current_options()
        key = [chosen.check, chosen.device, internals.is_debugging(), len(arguments), *keywords]
        held = None if warmup else survey(given, key)
        if held is None or (repeat := self._repeats.get(tuple(key))) is None:
            alike = None if held is None else tuple(key)
            return self._run_slowly(
                None if warmup else grid or (), *_all_shown(arguments, keywords), alike
            )
        self.ran_on_gpu = False
        self._host.check_globals()
        programs = _checked(grid(repeat.arguments(given)) if callable(grid) else grid)
        repeat.on_cpu.run(programs, [held[position] for position in repeat.passed])
        return repeat.handle

    def _run_slowly(
        self, grid: Any, arguments: tuple[Any, ...], keywords: Keywords, key: Key | None
    ) -> Any:
        """With no grid, this only compiles."""
        on_gpu = any_on_gpu((*arguments, *keywords.values()))
        self.ran_on_gpu = on_gpu = on_gpu or (grid is None and internals.is_for_gpu(arguments))
        if (device := current_options().device) and on_gpu == (device == "cpu"):
            problem = f"the option `device` is {device!r}, and the arguments are elsewhere"
            raise LaunchError(problem, "Move them there: a Triton kernel runs where they live.")
        if on_gpu:
            variants = self.on_device(internals.current_device())
            call = bind(variants.function, arguments, keywords)
            kernel = variants[call].chosen(call).kernel
            if grid is not None:
                kernel[extents(grid, call)](*call.arguments.values())
            return kernel
        call = bind(self._host, arguments, keywords)
        on_cpu, handle = self._for_cpu(call), _Handle(self, call.options)
        if grid is not None:
            on_cpu.run(extents(grid, call), on_cpu.passed(leaves_of(call)))
        if key and len(arguments) <= len(self.jitted.arg_names):
            names = [*self.jitted.arg_names[: len(arguments)], *keywords]
            self._repeats.remember(key, names, call, on_cpu, handle)
        return handle

    def _for_cpu(self, call: Call) -> OnCpu:
        """Configurations that differ only in a GPU's options, such as `num_stages`, share code."""
        options = call.options
        key = call.key, options["debug"], options.get("sanitize_overflow"), *options
        if key not in self._on_cpu:
            with compiling(self._host.location):
                names = [leaf.name for leaf in leaves_of(call)]
                self._on_cpu[key] = OnCpu(self._host, self._host.source(call).ttir(), names)
        return self._on_cpu[key]

    def compile_for(
        self, target: str, grid: Any, arguments: tuple[Any, ...], keywords: Keywords
    ) -> Compiled:
        if target != "cpu":
            variants = self.on_target(target)
            call = bind(variants.function, arguments, keywords)
            return variants[call].compiled(call)
        call = bind(self._host, arguments, keywords)
        on_cpu, programs = self._for_cpu(call), tuple(n or 1 for n in extents(grid, call))
        return on_cpu[programs, LANES].compile(*on_cpu.passed(leaves_of(call)))


def _all_shown(arguments: tuple[Any, ...], keywords: Keywords) -> tuple[tuple[Any, ...], Keywords]:
    return shown(arguments), {name: shown(given) for name, given in keywords.items()}


def bind(function: Function, arguments: tuple[Any, ...], keywords: Keywords) -> Call:
    call = function.bind(arguments, keywords)
    if not call.options["debug"]:
        # Under `check` asserts act, but integers still wrap.
        call.options.update(debug=current_options().check, sanitize_overflow=False)
    return call


def extents(grid: Any, call: Call) -> Dim3:
    return _checked(grid(call.arguments) if callable(grid) else grid)


def _checked(given: Any) -> Dim3:
    if not isinstance(given, tuple | list) or not 1 <= len(given) <= 3:
        problem = f"the grid cannot be {given!r}"
        raise LaunchError(problem, "Pass a tuple of 1 to 3 integers, or a function that gives one.")
    x, y, z = (*given, 1, 1)[:3]
    return x, y, z


class _Handle:
    """What a launch on the CPU gives. Programs size their grids by these fields of Triton's own."""

    n_regs, n_spills = 1, 0
    metadata = SimpleNamespace(shared=1)

    def __init__(self, runner: Runner, options: Keywords) -> None:
        self._runner, self._options = runner, options

    def _init_handles(self) -> None:
        """There is nothing to load."""

    def __getitem__(self, grid: Any) -> Callable[..., Any]:
        return partial(Launch(self._runner, grid), **self._options)


def time_on_cpu(launch: Callable[[], None], quantiles: Sequence[float]) -> list[float]:
    """In milliseconds, as Triton's autotuner wants them. The first launch may compile."""
    launch()
    times: list[float] = []
    while sum(times) < _SECONDS_TO_TUNE:
        start = time.perf_counter()
        launch()
        times.append(time.perf_counter() - start)
    return [1000 * float(seconds) for seconds in np.quantile(times, quantiles)]


def _tuning_timer(runner: Runner, own: Callable[[], Benchmarker]) -> Benchmarker:
    def timer(launch: Callable[[], None], quantiles: Sequence[float]) -> Any:
        launch()
        return (own() if runner.ran_on_gpu else time_on_cpu)(launch, quantiles=quantiles)

    return timer
