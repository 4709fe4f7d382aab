"""From `kernel[grid, block](...)` to the variant that runs, whatever the kernel's language."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NoReturn

import numpy as np

from lanewise.backend.cpu import compile_for_cpu
from lanewise.backend.gpu.code import GpuCode, GpuOptions
from lanewise.errors import LaunchError, Location
from lanewise.ir.nodes import Kernel
from lanewise.ir.signature import Argument, ArrayArgument, parameters_of
from lanewise.ir.text import to_text
from lanewise.passes import optimize
from lanewise.passes.launch_facts import Fact, apply_facts, leaves
from lanewise.runtime.arguments import named_leaves, type_of
from lanewise.runtime.arrays import as_given
from lanewise.runtime.compiled import Compiled, TargetCode
from lanewise.runtime.cpu.launcher import Variants, configuration, key_of, launcher
from lanewise.runtime.cpu.loaded import Loaded
from lanewise.runtime.cpu.survey import facts_in
from lanewise.runtime.geometry import Geometry, check_shared_memory, read_geometry
from lanewise.runtime.gpu_targets import Alignments, alignments_of, gpu_target
from lanewise.runtime.nvidia.driver import Gpu, prefers_gpu
from lanewise.runtime.nvidia.loaded import LoadedOnGpu, target_of
from lanewise.runtime.nvidia.memory import for_survey
from lanewise.runtime.nvidia.placement import gpu_for
from lanewise.runtime.options import Options, current_options
from lanewise.runtime.variants import Setting, Specialization, check_writes, compiling

MAX_VARIANTS = 16
"""For one setting and one list of types. Further launches share code that assumes nothing."""
_MAX_REMEMBERED_LAUNCHES = 256
_FORALL_BLOCK = 256


class Dispatcher(ABC):
    """A kernel that can be launched. Each front end supplies the abstract methods."""

    name: str
    location: Location
    number_types: Sequence[np.dtype[Any] | None] = ()
    """The type that a Python number takes at each position, where the kernel fixes one."""
    implicit: tuple[Any, ...] = ()
    """What `accept` adds after the caller's arguments, such as a module's variables."""

    def __init__(self) -> None:
        self._launches: dict[object, Launch] = {}
        self._variants: dict[Setting, Variants] = defaultdict(dict)
        self._loaded: dict[Specialization, Loaded] = {}
        self._on_gpus: dict[object, LoadedOnGpu] = {}
        self._variant_counts: Counter[object] = Counter()

    @abstractmethod
    def accept(self, arguments: tuple[Any, ...]) -> dict[str, Any]:
        """The plain arguments to launch with, by name and in order, or a `LaunchError`.

        A later launch skips this if its arguments already have the types of such a result.
        """

    @abstractmethod
    def translate(self, types: Sequence[Argument], setting: Setting) -> Kernel:
        """Fresh, unoptimized IR."""

    def gpu_options(self) -> GpuOptions:
        """What the kernel's author asked of a GPU's back end."""
        return GpuOptions()

    def __getitem__(self, configuration: Any) -> Launch:
        try:
            return self._launches[configuration]
        except (KeyError, TypeError):
            launch = Launch(self, read_geometry(configuration))
        if len(self._launches) >= _MAX_REMEMBERED_LAUNCHES:
            self._launches.clear()
        with suppress(TypeError):
            self._launches[configuration] = launch
        return launch

    def __call__(self, *arguments: Any) -> NoReturn:
        raise LaunchError(
            f"`{self.name}` was called with no grid and block",
            f"Launch it as `{self.name}[grid, block](...)`.",
        )

    def forall(
        self, ntasks: int, tpb: int = 0, stream: object = 0, sharedmem: int = 0
    ) -> Callable[..., None]:
        """A launch of at least `ntasks` threads, `tpb` to a block."""
        if ntasks < 0:
            raise LaunchError(f"`forall` cannot run {ntasks} tasks", "Pass zero or more.")
        block = tpb or _FORALL_BLOCK
        return self[-(-ntasks // block), block, stream, sharedmem] if ntasks else lambda *_: None

    def optimized(self, specialization: Specialization, accepted: dict[str, Any]) -> Kernel:
        setting, types, facts = specialization
        kernel = self.translate(types, setting)
        kernel.max_grid = setting.max_grid
        kernel.for_gpu = setting.target != "cpu"
        kernel.checked = not kernel.for_gpu or setting.check or self.gpu_options().checks
        apply_facts(kernel, types, facts)
        optimize(kernel)
        names = (name for name, _ in named_leaves([*accepted.values()], [*accepted]))
        check_writes(kernel, specialization, names)
        return kernel

    def _load(self, specialization: Specialization, accepted: dict[str, Any]) -> Loaded:
        setting, types, _ = specialization
        with compiling(self.location):
            is_new = specialization not in self._loaded
            if is_new and self._variant_counts[setting, types] >= MAX_VARIANTS:
                specialization = _general(specialization)
            if specialization not in self._loaded:
                code = compile_for_cpu(self.optimized(specialization, accepted))
                self._loaded[specialization] = Loaded(code, setting.block)
                self._variant_counts[setting, types] += 1
            return self._loaded[specialization]

    def _for_gpu(
        self, kernel: Kernel, wanted: Specialization, alignments: Alignments, lineinfo: bool = False
    ) -> GpuCode:
        setting, types, facts = wanted
        pairs = zip(leaves(types), facts, strict=True)
        misaligned = any(
            isinstance(x, ArrayArgument) and Fact.ALIGNED not in f for (_, x), f in pairs
        )
        asked = self.gpu_options()
        checks = asked.checks or setting.check
        options = replace(
            asked, checks=checks, alignments=alignments, misaligned=misaligned, lineinfo=lineinfo
        )
        return gpu_target(setting.target).compile(kernel, setting.target, options)

    def _load_on_gpu(
        self, gpu: Gpu, wanted: Specialization, alignments: Alignments, accepted: dict[str, Any]
    ) -> LoadedOnGpu:
        setting, types, _ = wanted
        with compiling(self.location):
            if self._variant_counts[setting, types] >= MAX_VARIANTS:
                wanted, alignments = _general(wanted), ()
            if (gpu, wanted, alignments) not in self._on_gpus:
                code = self._for_gpu(self.optimized(wanted, accepted), wanted, alignments)
                synchronous = setting.check or self.gpu_options().checks
                self._on_gpus[gpu, wanted, alignments] = LoadedOnGpu(code, gpu, synchronous)
                self._variant_counts[setting, types] += 1
            return self._on_gpus[gpu, wanted, alignments]


class Launch:
    """A kernel with its grid and block."""

    def __init__(self, dispatcher: Dispatcher, geometry: Geometry) -> None:
        self._dispatcher, self._geometry = dispatcher, geometry
        self._bound: tuple[Options | None, Variants, bytes] = None, {}, b""

    def __call__(self, *arguments: Any) -> None:
        options, variants, config = self._bound
        given = arguments + self._dispatcher.implicit
        if options is not current_options() or launcher()(given, variants, config) is not True:
            self._launch_slowly(arguments)

    def _setting(self, target: str) -> Setting:
        options, geometry = current_options(), self._geometry
        return Setting(geometry.block, geometry.max_grid, options.warp_size, options.check, target)

    def _launch_slowly(self, arguments: tuple[Any, ...]) -> None:
        dispatcher, options, setting = self._dispatcher, current_options(), self._setting("cpu")
        bound_options, variants, config = self._bound
        # Once bound, the native launcher runs every launch with host arrays on the CPU.
        if options is not bound_options and not prefers_gpu(options):
            variants = dispatcher._variants[setting]
            config = configuration(self._geometry, options.threads, dispatcher.number_types)
            self._bound = options, variants, config
            if launcher()(arguments + dispatcher.implicit, variants, config) is True:
                return
        accepted = dispatcher.accept(arguments)
        arguments = tuple(accepted.values())
        if gpu := gpu_for(accepted, options):
            self._launch_on_gpu(gpu, accepted)
            return
        while launcher()(arguments, variants, config) is not True:
            key = key_of(arguments)
            loaded = dispatcher._load(_specialize(setting, arguments, key), accepted)
            check_shared_memory(loaded.code.resources.shared_bytes, self._geometry.shared_bytes)
            variants[key] = loaded.record, loaded.report

    def _launch_on_gpu(self, gpu: Gpu, accepted: dict[str, Any]) -> None:
        dispatcher, arguments = self._dispatcher, tuple(accepted.values())
        setting, parameters = self._setting(target_of(gpu)), parameters_of(arguments)
        key, alignments = key_of(for_survey(arguments)), alignments_of(parameters)
        loaded = dispatcher._on_gpus.get((gpu, setting, key, alignments))
        if loaded is None:
            wanted = _specialize(setting, arguments, key)
            loaded = dispatcher._load_on_gpu(gpu, wanted, alignments, accepted)
            dispatcher._on_gpus[gpu, setting, key, alignments] = loaded
        loaded.launch(self._geometry, parameters)

    def compile(self, *arguments: Any, target: str = "cpu", lineinfo: bool = False) -> Compiled:
        """The code that a launch with these arguments would run. Nothing runs."""
        dispatcher, setting = self._dispatcher, self._setting(target)
        if target != "cpu":
            setting = setting._replace(warp_size=gpu_target(target).warp_size)
        accepted = dispatcher.accept(arguments)
        plain = tuple(accepted.values())
        specialization = _specialize(setting, plain, key_of(for_survey(plain)))
        parameters = parameters_of(plain)
        code: TargetCode
        with compiling(dispatcher.location):
            kernel = dispatcher.optimized(specialization, accepted)
            ir = to_text(kernel)
            if target == "cpu":
                code = compile_for_cpu(kernel)
            else:
                code = on_gpu = dispatcher._for_gpu(
                    kernel, specialization, alignments_of(parameters), lineinfo
                )
                parameters = on_gpu.interface.passed(parameters, self._geometry.grid)
        check_shared_memory(code.resources.shared_bytes, self._geometry.shared_bytes)
        return Compiled(target, ir, sorted(kernel.remarks), [*map(as_given, parameters)], code)


def _general(specialization: Specialization) -> Specialization:
    needed = tuple(fact & (Fact.WRITABLE | Fact.ALIGNED) for fact in specialization.facts)
    return specialization._replace(facts=needed)


def _specialize(setting: Setting, arguments: tuple[Any, ...], key: bytes) -> Specialization:
    return Specialization(setting, tuple(map(type_of, arguments)), facts_in(key))
