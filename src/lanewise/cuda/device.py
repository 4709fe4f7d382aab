"""The names of `numba.cuda` that are used inside kernels."""

from lanewise.frontend.python import NAMED
from lanewise.frontend.python.library.vectors import VECTOR_NAMES

__all__ = [
    "activemask",
    "all_sync",
    "any_sync",
    "atomic",
    "ballot_sync",
    "blockDim",
    "blockIdx",
    "brev",
    "cbrt",
    "cg",
    "clz",
    "const",
    "eq_sync",
    "ffs",
    "fma",
    "fp16",
    "grid",
    "gridDim",
    "gridsize",
    "laneid",
    "lanemask_lt",
    "ldca",
    "ldcg",
    "ldcs",
    "ldcv",
    "ldlu",
    "libdevice",
    "literal_unroll",
    "local",
    "match_all_sync",
    "match_any_sync",
    "nanosleep",
    "popc",
    "selp",
    "shared",
    "shfl_down_sync",
    "shfl_sync",
    "shfl_up_sync",
    "shfl_xor_sync",
    "stcg",
    "stcs",
    "stwb",
    "stwt",
    "syncthreads",
    "syncthreads_and",
    "syncthreads_count",
    "syncthreads_or",
    "syncwarp",
    "threadIdx",
    "threadfence",
    "threadfence_block",
    "threadfence_system",
    "warpsize",
]

threadIdx = NAMED["cuda.threadIdx"]
blockIdx = NAMED["cuda.blockIdx"]
blockDim = NAMED["cuda.blockDim"]
gridDim = NAMED["cuda.gridDim"]
grid = NAMED["cuda.grid"]
gridsize = NAMED["cuda.gridsize"]
laneid = NAMED["cuda.laneid"]
warpsize = NAMED["cuda.warpsize"]

shared = NAMED["cuda.shared"]
local = NAMED["cuda.local"]
const = NAMED["cuda.const"]
atomic = NAMED["cuda.atomic"]
cg = NAMED["cuda.cg"]
fp16 = NAMED["cuda.fp16"]
libdevice = NAMED["cuda.libdevice"]

ldca = NAMED["cuda.ldca"]
ldcg = NAMED["cuda.ldcg"]
ldcs = NAMED["cuda.ldcs"]
ldlu = NAMED["cuda.ldlu"]
ldcv = NAMED["cuda.ldcv"]
stcg = NAMED["cuda.stcg"]
stcs = NAMED["cuda.stcs"]
stwb = NAMED["cuda.stwb"]
stwt = NAMED["cuda.stwt"]

syncthreads = NAMED["cuda.syncthreads"]
syncthreads_count = NAMED["cuda.syncthreads_count"]
syncthreads_and = NAMED["cuda.syncthreads_and"]
syncthreads_or = NAMED["cuda.syncthreads_or"]
threadfence = NAMED["cuda.threadfence"]
threadfence_block = NAMED["cuda.threadfence_block"]
threadfence_system = NAMED["cuda.threadfence_system"]
nanosleep = NAMED["cuda.nanosleep"]

activemask = NAMED["cuda.activemask"]
lanemask_lt = NAMED["cuda.lanemask_lt"]
syncwarp = NAMED["cuda.syncwarp"]
all_sync = NAMED["cuda.all_sync"]
any_sync = NAMED["cuda.any_sync"]
eq_sync = NAMED["cuda.eq_sync"]
ballot_sync = NAMED["cuda.ballot_sync"]
match_any_sync = NAMED["cuda.match_any_sync"]
match_all_sync = NAMED["cuda.match_all_sync"]
shfl_sync = NAMED["cuda.shfl_sync"]
shfl_up_sync = NAMED["cuda.shfl_up_sync"]
shfl_down_sync = NAMED["cuda.shfl_down_sync"]
shfl_xor_sync = NAMED["cuda.shfl_xor_sync"]

popc = NAMED["cuda.popc"]
brev = NAMED["cuda.brev"]
clz = NAMED["cuda.clz"]
ffs = NAMED["cuda.ffs"]
selp = NAMED["cuda.selp"]
fma = NAMED["cuda.fma"]
cbrt = NAMED["cuda.cbrt"]

literal_unroll = NAMED["cuda.literal_unroll"]

globals().update({name: NAMED[f"cuda.{name}"] for name in VECTOR_NAMES})
__all__ += VECTOR_NAMES
