"""Makes kernels hot after one block, however small."""

from contextlib import ExitStack, contextmanager
from unittest.mock import patch

from lanewise.backend.cpu import hot
from lanewise.backend.cpu.hot import locality, tallies, width
from lanewise.backend.cpu.hot.samples import Samples
from lanewise.backend.cpu.known import KnownOnCpu
from lanewise.backend.llvm import host
from lanewise.runtime.cpu import loaded


@contextmanager
def heating():
    """Acts on the variants that are first launched within. Gives a list of the hot code made."""
    made = []

    def compile_and_note(*arguments):
        made.append(hot.compile_hot(*arguments))
        return made[-1]

    settings = {"FIRST_FUEL": 0, "POLLS_UNTIL_HOT": 0, "POLLS_BETWEEN_REVIEWS": 1}
    with (
        patch.multiple(loaded, compile_hot=compile_and_note, **settings),
        patch.multiple(locality, STREAMED_BYTES=0, CACHED_BYTES=0),
        patch.multiple(tallies, MIN_UPDATES=0),
    ):
        yield made


@contextmanager
def at_random(rng):
    """Makes at random the choices on which no result may depend."""
    lanes, processor = rng.choice([1, 16, 32, 64, 128]), host.this_processor()

    def any_width(kernel, *_):
        return lanes if width.may_regroup(KnownOnCpu(kernel)) else kernel.warp_size

    features = ",".join(x for x in processor.features.split(",") if "avx512" not in x)
    narrower = processor._replace(name="x86-64-v3", features=features)
    choices = [
        patch.object(hot, "choose_width", any_width),
        patch.object(Samples, "share", lambda self, part, whole: float(part != 0)),
        patch.object(
            host, "this_processor", lambda: narrower if processor.has_masks else processor
        ),
    ]
    with ExitStack() as stack:
        for choice in choices:
            if rng.random() < 0.5:
                stack.enter_context(choice)
        yield
