"""``python -m loadstone``: the loadstone command, whose doctor checks this environment unless told otherwise."""

import subprocess
import sys

from loadstone import _command
from loadstone._errors import Error


def main() -> int:
    try:
        return subprocess.call(_command.words_for(sys.argv[1:]), env=_command.variables())
    except Error as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    sys.exit(main())
