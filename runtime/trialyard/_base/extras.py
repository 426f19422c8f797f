"""Optional dependencies."""

from importlib.util import find_spec

from trialyard._base.errors import UsageError


def require(extra: str, *modules: str) -> None:
    """Raise `UsageError`, with the install command, unless these modules can be imported."""
    for module in modules:
        if find_spec(module) is None:
            raise UsageError(
                f'This needs {module}, which is not installed: pip install "trialyard[{extra}]"'
            )
