"""Optional dependencies."""

from importlib.util import find_spec

from trialyard._base.errors import UsageError


def require(extra: str, *modules: str) -> None:
    """Call this before importing what an extra installs."""
    for module in modules:
        if find_spec(module) is None:
            raise UsageError(
                f'This needs {module}, which is not installed: pip install "trialyard[{extra}]"'
            )
