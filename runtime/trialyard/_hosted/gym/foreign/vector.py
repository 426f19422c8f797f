"""`ForeignVector`: anything with Gymnasium's vector API, behind one set of calls."""

import inspect
from typing import Any

import numpy as np
from gymnasium import Space
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv

from trialyard._base.errors import UsageError
from trialyard._base.faults import Fault, KnownFault
from trialyard._hosted.games import refused_reset, reset_options
from trialyard._hosted.gym.foreign.infos import Info, final_observations
from trialyard._hosted.vector_factories import VectorFactory
from trialyard._spaces.rows.arrays import Array

_MODES = {mode.value.lower(): mode for mode in AutoresetMode}


class ForeignVector:
    """Another library's vector. Its spaces are those of one row."""

    def __init__(self, env: Any, has_seed: bool) -> None:
        """With `has_seed`, its factory was given one. Raises `UsageError` if it is no vector."""
        self.env = env
        self.width = _width_of(env)
        self.observation_space = _single_space(env, "observation_space")
        self.action_space = _single_space(env, "action_space")
        self.mode = _mode_of(env)
        """None if it does not say."""
        parameters = inspect.signature(env.reset).parameters
        self._is_pool = "env_id" in parameters
        self._takes_seed = not self._is_pool or ("seed" in parameters and not has_seed)
        # Others may take a `reset_mask` for an option of their own, and reset every row.
        is_async = type(env) is AsyncVectorEnv and env.shared_memory
        is_known = self._is_pool or is_async or type(env) is SyncVectorEnv
        self.resets_rows = is_known or self.mode is AutoresetMode.DISABLED
        """Whether some rows can be reset while others go on."""

    @classmethod
    def built(cls, factory: VectorFactory, width: int | None, seed: int) -> "ForeignVector":
        return cls(factory(width, seed), factory.takes_seed)

    def reset(self, seed: int | None, config: dict[str, Any], rows: Array | None = None) -> Any:
        """Return observations and info: of every row, or perhaps only of `rows`."""
        options = reset_options(config)
        keywords: dict[str, Any] = {"seed": seed} if seed is not None and self._takes_seed else {}
        if rows is not None and self._is_pool:
            keywords["env_id"] = rows.astype(np.int32)
        elif rows is not None:
            options = {**(options or {}), "reset_mask": np.zeros(self.width, bool)}
            options["reset_mask"][rows] = True
        try:
            result = self.env.reset(**keywords, **({"options": options} if options else {}))
        except ValueError as error:
            raise refused_reset(error) from None
        return _checked(result, "reset", 2, "observations and info")

    def step(self, actions: Any) -> Any:
        wanted = "observations, rewards, terminated, truncated and info"
        return _checked(self.env.step(actions), "step", 5, wanted)

    def has_restarted(self, info: Info) -> bool:
        """Whether the step that gave this info, and ended some episodes, also began the next."""
        has_final = final_observations(info) is not None
        if self.mode is AutoresetMode.SAME_STEP and not has_final:
            raise broken('It resets on the same step, but its info has no "final_obs".')
        return has_final and self.mode in (None, AutoresetMode.SAME_STEP)

    def close(self) -> None:
        if close := getattr(self.env, "close", None):
            close()


def broken(reason: str) -> KnownFault:
    return KnownFault(Fault("code", reason))


def _width_of(env: Any) -> int:
    if hasattr(env, "num_envs"):
        return int(env.num_envs)
    if hasattr(env, "all_env_ids"):
        return len(env.all_env_ids)
    raise UsageError(
        f"It gave a {type(env).__name__}, which has no num_envs, so is no vector. "
        'For a single environment, leave out "vector:".'
    )


def _single_space(env: Any, name: str) -> Space[Any]:
    space = getattr(env, f"single_{name}" if hasattr(env, f"single_{name}") else name, None)
    if not isinstance(space, Space):
        raise UsageError(f"It gave a vector whose single_{name} is no space of Gymnasium's.")
    return space


def _mode_of(env: Any) -> AutoresetMode | None:
    # Some releases of Gymnasium write the mode into metadata that all vectors of a class share.
    stated = getattr(getattr(env, "unwrapped", env), "autoreset_mode", None)
    stated = stated or (getattr(env, "metadata", None) or {}).get("autoreset_mode")
    if stated is None:
        return None
    if mode := _MODES.get(str(getattr(stated, "name", stated)).replace("_", "").lower()):
        return mode
    raise UsageError(f"Its autoreset_mode is {stated!r}, not NextStep, SameStep or Disabled.")


def _checked(result: Any, method: str, count: int, wanted: str) -> Any:
    if not isinstance(result, tuple | list) or len(result) != count:
        raise broken(f"The {method} of a Gymnasium vector must return {wanted}.")
    if not isinstance(result[-1], dict):
        kind = type(result[-1]).__name__
        raise broken(f"The info of a Gymnasium vector is a dict of arrays, not a {kind}.")
    return result
