"""From `kernel[grid, block](...)` to the variant that runs, whatever the kernel's language."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, ClassVar, NoReturn

import numpy as np

from lanewise.backend.cpu import compile_for_cpu
from lanewise.backend.gpu.code import GpuCode, GpuOptions
from lanewise.errors import LaunchError, Location
from lanewise.ir.nodes import Kernel
from lanewise.ir.signature import Argument, parameters_of
from lanewise.ir.text import to_text
from lanewise.passes import optimize
from lanewise.passes.launch_facts import apply_facts
from lanewise.runtime.arguments import fleeting, named_leaves
from lanewise.runtime.arrays import as_given
from lanewise.runtime.compiled import Compiled, TargetCode
from lanewise.runtime.cpu.launcher import Variants, configuration, key_of, launcher
from lanewise.runtime.cpu.loaded import Loaded
from lanewise.runtime.geometry import Geometry, check_shared_memory, read_geometry
from lanewise.runtime.gpu_code import Request, compile_for_gpu
from lanewise.runtime.gpu_targets import alignments_of, gpu_target
from lanewise.runtime.nvidia.driver import prefers_gpu
from lanewise.runtime.nvidia.launches import GpuVariants, fingerprint
from lanewise.runtime.nvidia.loaded import target_of
from lanewise.runtime.nvidia.memory import for_survey
from lanewise.runtime.nvidia.placement import gpu_for
from lanewise.runtime.options import Options, current_options
from lanewise.runtime.variants import (
    MAX_VARIANTS,
    Setting,
    Specialization,
    check_writes,
    compiling,
    general,
    specialize,
)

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
    exposed: Sequence[Any] = ()
    """The arrays that a pointer read from memory may lead to, besides the arguments."""
    needs_host = False
    """The user has exposed an array of the host's, which a GPU cannot reach."""

    def __init__(self) -> None:
        self._launches: dict[object, Launch] = {}
        self._variants: dict[Setting, Variants] = defaultdict(dict)
        self._loaded: dict[Specialization, Loaded] = {}
        self._on_gpus = GpuVariants(self)
        self._variant_counts: Counter[object] = Counter()

    @abstractmethod
    def accept(self, arguments: tuple[Any, ...]) -> dict[str, Any]:
        """The plain arguments to launch with, by name and in order, or a `LaunchError`.

        A later launch skips this if its arguments already have the types of such a result.
        """

    def hastily_accepted(self, arguments: tuple[Any, ...]) -> tuple[Any, ...]:
        """A guess at the values of `accept`, less `implicit`, that is right if its types are."""
        return tuple(map(fleeting, arguments))

    @abstractmethod
    def translate(self, types: Sequence[Argument], setting: Setting) -> Kernel:
        """Fresh, unoptimized IR."""

    def translate_for(self, specialization: Specialization) -> Kernel:
        """A front end that needs the launch facts to make its IR overrides this."""
        return self.translate(specialization.types, specialization.setting)

    def gpu_options(self) -> GpuOptions:
        """What the kernel's author asked of a GPU's back end."""
        return GpuOptions()

    def launch_with(self, geometry: Geometry) -> Launch:
        return Launch(self, geometry)

    def __getitem__(self, configuration: Any) -> Launch:
        try:
            return self._launches[configuration]
        except (KeyError, TypeError):
            launch = self.launch_with(read_geometry(configuration))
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

    def optimized(
        self,
        specialization: Specialization,
        accepted: dict[str, Any],
        instrument: Callable[[Kernel], None] = lambda kernel: None,
    ) -> Kernel:
        setting, types, facts = specialization
        kernel = self.translate_for(specialization)
        kernel.max_grid = setting.max_grid
        kernel.for_gpu = setting.target != "cpu"
        kernel.checked = not kernel.for_gpu or setting.check or self.gpu_options().checks
        apply_facts(kernel, types, facts)
        instrument(kernel)
        optimize(kernel)
        names = (name for name, _ in named_leaves([*accepted.values()], [*accepted]))
        check_writes(kernel, specialization, names)
        return kernel

    def _load(self, specialization: Specialization, accepted: dict[str, Any]) -> Loaded:
        setting, types, _ = specialization
        with compiling(self.location):
            is_new = specialization not in self._loaded
            if is_new and self._variant_counts[setting, types] >= MAX_VARIANTS:
                specialization = general(specialization)
            if specialization not in self._loaded:
                code = compile_for_cpu(self.optimized(specialization, accepted))
                self._loaded[specialization] = Loaded(code, setting.block)
                self._variant_counts[setting, types] += 1
            return self._loaded[specialization]


class Launch:
    """A kernel with its grid and block."""

    checked: ClassVar[Callable[[Dispatcher, Geometry, Specialization, dict[str, Any]], None]]
    """Runs a launch on the CPU under `check`. The checker is built on the runtime, and sets it."""

    def __init__(self, dispatcher: Dispatcher, geometry: Geometry) -> None:
        self._dispatcher, self._geometry = dispatcher, geometry
        self._bound: tuple[Options | None, Variants, bytes] = None, {}, b""
        self._repeats: dict[object, Callable[[], None]] = {}

    @property
    def kernel(self) -> Dispatcher:
        return self._dispatcher

    @property
    def geometry(self) -> Geometry:
        return self._geometry

    # By Numba's names.
    griddim = property(lambda self: self._geometry.grid)
    blockdim = property(lambda self: self._geometry.block)

    def __call__(self, *arguments: Any) -> None:
        options, variants, config = self._bound
        given = arguments + self._dispatcher.implicit
        if options is not current_options() or launcher()(given, variants, config) is not True:
            self._launch_slowly(arguments)

    def _setting(self, target: str) -> Setting:
        options, geometry = current_options(), self._geometry
        return Setting(geometry.block, geometry.max_grid, options.warp_size, options.check, target)

    def _launch_slowly(self, arguments: tuple[Any, ...]) -> None:
        dispatcher, options = self._dispatcher, current_options()
        if self._repeats and (repeat := self._repeats.get((options, fingerprint(arguments)))):
            repeat()
            return
        if options is not self._bound[0] and not options.check and not prefers_gpu(options):
            # Once bound, the native launcher runs every launch with host arrays on the CPU.
            self._bound = options, *self._on_cpu(options)
        if options is self._bound[0] and self._ran_hastily(arguments):
            return
        accepted = dispatcher.accept(arguments)
        gpu = gpu_for(accepted, dispatcher.needs_host, options)
        if gpu is None:
            self._launch_on_cpu(accepted, options)
            return
        setting = self._setting(target_of(gpu))
        if repeat := dispatcher._on_gpus.launch(gpu, setting, self._geometry, accepted):
            if len(self._repeats) >= _MAX_REMEMBERED_LAUNCHES:
                self._repeats.clear()
            self._repeats[options, fingerprint(arguments)] = repeat

    def _ran_hastily(self, arguments: tuple[Any, ...]) -> bool:
        """A tensor, a record or an enum needs converting, but no checks after its first launch."""
        try:
            converted = self._dispatcher.hastily_accepted(arguments)
        except Exception:
            return False  # `accept` will say what is wrong.
        return launcher()(converted + self._dispatcher.implicit, *self._bound[1:]) is True

    def _on_cpu(self, options: Options) -> tuple[Variants, bytes]:
        config = configuration(self._geometry, options.threads, self._dispatcher.number_types)
        return self._dispatcher._variants[self._setting("cpu")], config

    def _launch_on_cpu(self, accepted: dict[str, Any], options: Options) -> None:
        dispatcher = self._dispatcher
        setting = self._setting("cpu")
        arguments = tuple(accepted.values())
        if options.check:
            wanted = specialize(setting, arguments, key_of(arguments))
            Launch.checked(dispatcher, self._geometry, wanted, accepted)
            return
        variants, config = self._bound[1:] if options is self._bound[0] else self._on_cpu(options)
        while launcher()(arguments, variants, config) is not True:
            key = key_of(arguments)
            loaded = dispatcher._load(specialize(setting, arguments, key), accepted)
            check_shared_memory(loaded.code.resources.shared_bytes, self._geometry.shared_bytes)
            variants[key] = loaded.record, loaded.report

    def compile(self, *arguments: Any, target: str = "cpu", lineinfo: bool = False) -> Compiled:
        """The code that a launch with these arguments would run. Nothing runs.

        `lineinfo` puts the source's lines in a GPU's assembly.
        """
        dispatcher, setting, geometry = self._dispatcher, self._setting(target), self._geometry
        if target != "cpu":
            setting = setting._replace(warp_size=gpu_target(target).warp_size)
        accepted = dispatcher.accept(arguments)
        plain = tuple(accepted.values())
        wanted = specialize(setting, plain, key_of(for_survey(plain)))
        parameters = parameters_of(plain)
        code: TargetCode
        if target == "cpu":
            with compiling(dispatcher.location):
                kernel = dispatcher.optimized(wanted, accepted)
                ir, code, remarks = to_text(kernel), compile_for_cpu(kernel), kernel.remarks
        else:
            request = Request(wanted, alignments_of(parameters), accepted, geometry, lineinfo)
            on_gpu, ir, remarks = compile_for_gpu(dispatcher, request)
            code, parameters = on_gpu, on_gpu.interface.passed(parameters, geometry.grid)
        check_shared_memory(code.resources.shared_bytes, geometry.shared_bytes)
        origin = code.origin if isinstance(code, GpuCode) else "lanewise"
        return Compiled(target, ir, sorted(remarks), [*map(as_given, parameters)], code, origin)
