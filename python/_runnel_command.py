"""The `runnel` command of a wheel, whose program lies in the package beside its libraries.

This stays outside the package so that the command does not wait for NumPy to be imported.
"""

import os
import signal
import sys


def main() -> None:
    # Python ignores this signal, and the program would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execv(f"{__file__.rpartition('/')[0]}/runnel/bin/runnel", sys.argv)
