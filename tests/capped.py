"""Runs calls that should be refused, in a process with little memory and time to spare."""

import subprocess
import sys

import pytest

CAP = """
import resource
spent = int(sum(resource.getrusage(resource.RUSAGE_SELF)[:2]))
resource.setrlimit(resource.RLIMIT_CPU, (spent + 60,) * 2)
held = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (held + 2**30,) * 2)
"""
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="the cap on memory is Linux's")


def assert_refused(prelude, cases):
    """`cases` maps each call to some words of its LimitError."""
    tries = "".join(
        f"try:\n    {call}\n    print()\nexcept cb.LimitError as error:\n    print(str(error).split('\\n')[0])\n"  # noqa: E501
        for call in cases
    )
    printed = subprocess.check_output([sys.executable, "-c", prelude + CAP + tries], text=True)
    for (call, expected), message in zip(cases.items(), printed.splitlines(), strict=True):
        assert expected in message, call
