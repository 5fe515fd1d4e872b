import platform
import subprocess
import sys

import pytest

# A thread fills and frees 128 MB twice, and the second time's page faults are printed.
PROGRAM = """
import os, resource, sys, threading
from rmdc.cli import process

os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
if sys.argv[1] == "keep":
    process.keep_freed_memory()

def faults():
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    b"x" * 2**27
    return resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before

threading.Thread(target=lambda: print([faults(), faults()][1])).start()
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="It sets glibc's allocator.")
def test_a_large_buffer_that_a_thread_frees_is_used_again():
    kept, returned = (
        int(subprocess.check_output([sys.executable, "-c", PROGRAM, mode]))
        for mode in ("keep", "default")
    )
    assert 10 * kept < returned
