"""Runs the PTX that Lanewise emits with no GPU: ptxas takes it, and the importer reads it back."""

import numpy as np

import lanewise
from lanewise.ir.signature import parameters_of
from lanewise.runtime.dispatch import Launch
from lanewise.runtime.nvidia.driver import prefers_gpu
from lanewise.runtime.options import Options

HAS_GPU = prefers_gpu(Options())
_launch_directly = Launch.__call__


def round_trip(launch, *arguments, target="sm_90"):
    """Leaves the results in the arguments, and gives what was compiled."""
    compiled = launch.compile(*arguments, target=target)
    module, (grid, block, _, shared) = lanewise.load(source=compiled.asm), launch.geometry
    implicit = launch.kernel.implicit
    accepted = tuple(launch.kernel.accept(arguments).values()) if implicit else ()
    held = parameters_of(accepted)
    variables = [(module.variable(x.name, np.uint8), held[x.position]) for x in compiled.variables]
    for own, source in variables:
        own[:] = source
    module.expose(*(x for x in launch.kernel.exposed if x.flags.writeable))
    with lanewise.options(device="cpu", check=False, warp_size=32):
        _launch_directly(module[compiled.entry][grid, block, 0, shared], *compiled.parameters)
    for own, source in variables:
        source[:] = own
    return compiled


def on_hardware(launch, *arguments):
    with lanewise.options(device="gpu"):
        launch(*arguments)
    return launch.compile(*arguments, target="sm_90")


def aligned(array, offset=0):
    """A copy that starts so many bytes past a multiple of 16."""
    array = np.asarray(array)
    room = np.zeros(array.nbytes + 32, np.uint8)
    start = -room.ctypes.data % 16 + offset
    copy = room[start : start + array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy
