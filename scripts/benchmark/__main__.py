"""Runs the chosen suites, each to its end or its first failure."""

import signal
import sys
import traceback

from . import options
from .run import Run
from .suites import SUITES


def main() -> int:
    chosen = options.parse({name: suite.__doc__ or "" for name, suite in SUITES.items()})
    # Leave by an exception, so that servers are stopped and indexes removed.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with Run(chosen) as run:
        for name in chosen.suites:
            try:
                with run.report.suite(name):
                    SUITES[name](run)
            except Exception:
                traceback.print_exc()
        run.report.summarise()
        return 1 if run.report.failures else 0


if __name__ == "__main__":
    sys.exit(main())
