"""Kernels say what should be found in them: a comment `finds KIND` stands on each line it names."""

import re

import numpy as np

import lanewise

_MARK = re.compile(r"(?:#|//) finds ([\w -]+)")


def expected(lines, first):
    return {
        (kind, number)
        for number, line in enumerate(lines, first)
        for mark in _MARK.findall(line)
        for kind in mark.split()
    }


def findings(launch, *arguments, warp_size=32):
    try:
        with lanewise.options(check=True, warp_size=warp_size):
            launch(*arguments)
    except lanewise.KernelError as error:
        assert error.findings
        return error.findings
    return ()


def found(launch, warp_size=32):
    """Every kernel takes distinct numbers, and room for results that starts as zeros."""
    arguments = np.arange(1, 1025, dtype=np.int32), np.zeros(1024, np.int32)
    return {
        (finding.kind, act.location.line)
        for finding in findings(launch, *arguments, warp_size=warp_size)
        for act in finding.acts
    }
