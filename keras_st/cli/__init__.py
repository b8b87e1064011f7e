"""The `keras-st` command. It turns arguments into calls of the Python API, and holds no logic."""

import atexit
import gc
import sys
import warnings
from collections.abc import Sequence
from contextlib import suppress

from keras_st.cli.parser import make_parser
from keras_st.errors import InputError


def main(argv: Sequence[str] | None = None) -> int:
    arguments = vars(make_parser().parse_args(argv))
    # Searching TensorFlow's objects for garbage, as they come and again at exit, would take over a second.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    from keras_st.cli import commands

    try:
        # A reader such as `head` may close the pipe early.
        with warnings.catch_warnings(), suppress(BrokenPipeError):
            warnings.showwarning = lambda message, *_: print(f"keras-st: note: {message}", file=sys.stderr)
            commands.run(**arguments)
            sys.stdout.flush()
    except (InputError, OSError) as error:
        print(f"keras-st: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    return 0
