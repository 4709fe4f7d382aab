"""AMD's architectures."""

from __future__ import annotations

from typing import NamedTuple


class Architecture(NamedTuple):
    warp_size: int
    waves: int
    """The most that one SIMD unit holds."""


ARCHITECTURES = {
    "gfx906": Architecture(64, 10),
    "gfx90a": Architecture(64, 8),
    "gfx942": Architecture(64, 8),
    "gfx1100": Architecture(32, 16),
}
