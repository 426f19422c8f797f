"""Optional dependencies, and the commands that install them."""

import re
import shlex
import sys
from importlib.util import find_spec

from trialyard._base.errors import UsageError


def require(extra: str, *modules: str) -> None:
    """Raise `UsageError`, with the install command, unless these modules can be imported."""
    for module in modules:
        if find_spec(module) is None:
            raise UsageError(f"This needs {module}, which is not installed. {how_to_add(extra)}")


def how_to_add(extra: str) -> str:
    """A sentence that ends in the command for an extra.

    It names the extra's packages. trialyard's own name is not on PyPI, and the clone, wheel or
    URL that it came from may have changed or gone.
    """
    from importlib.metadata import distributions

    ours = next(iter(distributions(name="trialyard")), None)
    parts = [line.partition(";") for line in (ours and ours.requires) or ()]
    wanted = [name.strip() for name, _, marker in parts if re.search(f"== .{extra}.", marker)]
    if not wanted:  # the source is on the path, but was never installed
        return f"In trialyard's source folder, run: {install_command(f'.[{extra}]')}"
    return f"To add the extra trialyard[{extra}], run: {install_command(*wanted)}"


def install_command(*requirements: str) -> str:
    """The command that installs into this very Python, which the `pip` on PATH may not do."""
    if find_spec("pip"):
        return shlex.join([sys.executable, "-m", "pip", "install", *requirements])
    return shlex.join(["uv", "pip", "install", "--python", sys.executable, *requirements])
