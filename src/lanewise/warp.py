"""Warp operations that need no mask and work at either warp size.

Each involves exactly the lanes that the source's control flow brings to it together.
"""

from lanewise.frontend.python import NAMED

__all__ = [
    "all",
    "any",
    "ballot",
    "lane",
    "max",
    "min",
    "shuffle",
    "shuffle_down",
    "shuffle_up",
    "shuffle_xor",
    "size",
    "sum",
]

size = NAMED["warp.size"]
lane = NAMED["warp.lane"]

any = NAMED["warp.any"]
all = NAMED["warp.all"]
ballot = NAMED["warp.ballot"]

shuffle = NAMED["warp.shuffle"]
shuffle_up = NAMED["warp.shuffle_up"]
shuffle_down = NAMED["warp.shuffle_down"]
shuffle_xor = NAMED["warp.shuffle_xor"]

sum = NAMED["warp.sum"]
min = NAMED["warp.min"]
max = NAMED["warp.max"]
