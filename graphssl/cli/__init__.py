"""The `graphssl` command."""

import os
import sys
import warnings
from collections.abc import Sequence

from graphssl.cli.arguments import parse
from graphssl.cli.messages import describe, note, say


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command and return its exit status. Errors are one line, unless --debug is given."""
    args = parse(argv)
    from graphssl.cli.commands import run  # after parsing, so that --help need not load pyarrow

    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_: note(str(message))  # type: ignore[assignment]
            run(args)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # as after `| head`; Python would flush again on its way out
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except Exception as error:
        if args.debug:
            raise
        say(f"graphssl: error: {describe(error)}", sys.stderr)
        return 1
    return 0
