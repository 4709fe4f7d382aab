"""NVIDIA's architectures, and how many warps of a kernel fit on one multiprocessor."""

from __future__ import annotations

from typing import NamedTuple

NEWEST_PTX = "9.0"
"""The version of CUDA 13.0, whose driver and ptxas refuse any later one."""
_REGISTERS_PER_PARTITION = 16384
_PARTITIONS = 4
_REGISTERS_PER_ALLOCATION = 256


class Architecture(NamedTuple):
    """The limits of one multiprocessor."""

    warps: int
    blocks: int
    shared_kib: int
    reserved_shared_bytes: int = 1024
    shared_granule: int = 128

    def occupancy(self, warps: int, registers: int, shared_bytes: int) -> float:
        """For blocks of so many warps."""
        per_warp = _rounded_up(32 * max(registers, 1), _REGISTERS_PER_ALLOCATION)
        room = min(self.warps, _REGISTERS_PER_PARTITION // per_warp * _PARTITIONS)
        shared = _rounded_up(shared_bytes + self.reserved_shared_bytes, self.shared_granule)
        blocks = min(self.blocks, room // warps, self.shared_kib * 1024 // max(shared, 1))
        return blocks * warps / self.warps


ARCHITECTURES = {
    "sm_75": Architecture(32, 16, 64, reserved_shared_bytes=0, shared_granule=256),
    "sm_80": Architecture(64, 32, 164),
    "sm_86": Architecture(48, 16, 100),
    "sm_87": Architecture(48, 16, 164),
    "sm_88": Architecture(48, 16, 100),
    "sm_89": Architecture(48, 24, 100),
    "sm_90": Architecture(64, 32, 228),
    "sm_100": Architecture(64, 32, 228),
    "sm_103": Architecture(64, 32, 228),
    "sm_110": Architecture(48, 24, 228),
    "sm_120": Architecture(48, 24, 100),
    "sm_121": Architecture(48, 24, 100),
}


def _rounded_up(number: int, granule: int) -> int:
    return -(-number // granule) * granule
