"""The `spamnb` command."""

import os
import sys


def main() -> None:
    prepare_process()
    arguments = sys.argv[1:]
    from spamnb.cli import pipe

    if pipe.is_filter_call(arguments):
        status = pipe.run(arguments)
    else:
        from spamnb.cli.app import run

        status = run(arguments)
    # Everything is flushed, and tearing down NumPy would add a tenth to a short run.
    os._exit(status)


def prepare_process() -> None:
    import gc

    # spamnb does no matrix algebra, and starting BLAS threads takes time and address space.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    # Mail makes many short-lived tuples and hardly any cycles.
    gc.set_threshold(200_000)
