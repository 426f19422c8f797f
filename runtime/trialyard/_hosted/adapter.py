"""`Adapter`: the environment implementation that hosts another library's environment."""

import asyncio
import json
import logging
import threading
from collections.abc import Callable, Mapping
from contextlib import nullcontext, suppress
from dataclasses import replace
from time import monotonic
from typing import Any

from trialyard._base.errors import UsageError
from trialyard._base.faults import KnownFault
from trialyard._base.secrets.arguments import keep_secrets, masked
from trialyard._base.text import sorted_json
from trialyard._hosted.games import (
    IGNORED_KEYS,
    Description,
    GameStep,
    Outline,
    Recipe,
    ServerFull,
    Wanted,
)
from trialyard._hosted.instances import Instance, InstanceOwner
from trialyard._hosted.libraries import is_remote, require_library, traits_of
from trialyard._hosted.pool import InstancePool
from trialyard._hosted.stepping import Stepper
from trialyard._sessions.environment import EnvironmentSession
from trialyard._sessions.internals import inbox_of, init_of
from trialyard._spaces.json_actions import BadAction, misfit
from trialyard._spaces.own_values import Own, decode_own
from trialyard._spaces.shape_errors import ShapeError
from trialyard._spaces.type_notes import has_notes

log = logging.getLogger("trialyard")

_MOST_KEYS_LOGGED = 100
_SECONDS_FOR_ROOM = 3.0  # a server frees a place a moment after its socket has closed
_SECONDS_BETWEEN_TRIES = 0.1
_SECONDS_TO_OBJECT = 2.0  # for validation; after that the trial's deadline applies


class Adapter:
    """An implementation that plays trials on pooled instances. It imports and builds lazily."""

    def __init__(self, recipe: Recipe, pool: InstancePool) -> None:
        self.recipe = recipe
        self.pool = pool
        self._accepted_args = "", recipe.args, sorted_json(recipe.args)
        self._playing: dict[str, Instance] = {}
        self._said: set[str] = set()
        self._outline: Outline | None = None
        self._building = threading.Lock()

    @property
    def is_built(self) -> bool:
        return self._outline is not None

    @property
    def validates_elsewhere(self) -> bool:
        """Whether the class's own validators are out of reach, in another process or a server."""
        recipe = self.recipe
        library = recipe.target if recipe.factory is None else self.outline().library
        is_elsewhere = bool(recipe.isolation or is_remote(recipe))
        return is_elsewhere and traits_of(library).validates_actions

    @property
    def spaces(self) -> Mapping[str, Own]:
        """Those of the outline, or none until there is one."""
        return self._outline.spaces if self._outline else {}

    def outline(self) -> Outline:
        """Describe the environment. The first call blocks, and may raise `UsageError`."""
        with self._building:
            if self._outline is None:
                require_library(self.recipe)
                try:
                    self._outline = self.pool.outline(self.recipe)
                except KnownFault as error:
                    raise UsageError(f"{self.recipe.target} cannot be hosted. {error}") from None
            return self._outline

    def describe(self) -> Description:
        return self.outline().description

    def for_trials(self, *, reuse: bool, record_state: bool) -> "Adapter":
        """The same adapter, with what a caller's trials ask for on top. It may block."""
        own = self.recipe
        recipe = replace(
            own, reuse=own.reuse and reuse, record_state=own.record_state or record_state
        )
        adapter = Adapter(recipe, self.pool)
        adapter._outline = self.outline()
        return adapter

    def check_args(self, asked: str) -> None:
        """Raise `UsageError` if another orchestrator's trial has other args than this."""
        if asked not in self._accepted_args:
            raise UsageError(
                f"The trial has the args {_shown(asked)}, but this service has "
                f"{_shown(self.recipe.args)}. Give both the same, secrets included."
            )

    def check(self, action: Any) -> None:
        """Raise `BadAction` if the class's validators are in this process, and refuse this."""
        try:
            if self._outline and self._outline.check_action:
                self._outline.check_action(action)
        except ShapeError as error:
            raise BadAction([misfit(error)]) from None

    async def check_elsewhere(self, trial_id: str, action: Any) -> None:
        """Like `check`, but ask the trial's instance. Other faults are left to the step."""
        if instance := self._playing.get(trial_id):
            with suppress(TimeoutError, KnownFault):
                async with asyncio.timeout(_SECONDS_TO_OBJECT):
                    if mistake := await instance.call("objection", action):
                        raise BadAction([misfit(mistake)])

    async def state(self, trial_id: str) -> Own | None:
        """Return `Game.state` of a trial's instance, or None if it has none here."""
        instance = None if is_remote(self.recipe) else self._playing.get(trial_id)
        return await instance.state() if instance else None

    async def __call__(
        self, session: EnvironmentSession, owner: InstanceOwner | None = None
    ) -> None:
        """Play one trial. With an `owner`, it plays on an instance that only that owner uses."""
        self.check_args(init_of(session).args)
        if not self.is_built:  # this settles how many instances there may be, on which threads
            await asyncio.to_thread(self.outline)
        # Reported as a backlog, a wait for other trials does not count against the start timeout.
        on_wait = inbox_of(session).report_congestion
        if must_wait := owner and owner.playing.locked():
            on_wait(True)
        async with owner.playing if owner else nullcontext():
            if must_wait:
                on_wait(False)
            await self._play_when_room(session, owner, on_wait)

    async def _play_when_room(
        self,
        session: EnvironmentSession,
        owner: InstanceOwner | None,
        on_wait: Callable[[bool], None],
    ) -> None:
        reuse = self.recipe.reuse and init_of(session).reuse
        give_up_at, trial_id = None, session.get_trial_id()
        while True:
            instance = await self.pool.take(self.recipe, on_wait, owner, reuse=reuse)
            self._playing[trial_id] = instance
            try:
                if not session.is_trial_over():
                    await self._play(session, instance)
                return
            except ServerFull:
                if not await self.pool.handle_server_full(instance, reuse=reuse):
                    give_up_at = give_up_at or monotonic() + _SECONDS_FOR_ROOM
                    if monotonic() > give_up_at:
                        if owner:
                            owner.found_no_room = True
                        raise
                    await asyncio.sleep(_SECONDS_BETWEEN_TRIES)
            except Exception as error:
                # As on OpenEnv's server, an exception does not cost a caller its instance.
                is_lost = isinstance(error, KnownFault) and error.fault.kind != "code"
                if owner and not is_lost:
                    instance.sound = True
                raise
            finally:
                if self._playing.get(trial_id) is instance:  # a later trial may have the id by now
                    del self._playing[trial_id]
                self.pool.give_back(instance, reuse=reuse)

    async def _play(self, session: EnvironmentSession, instance: Instance) -> None:
        init, config = init_of(session), dict(session.config or {})
        keep_secrets(config, "environment.config")
        if self.recipe.args:  # again, since only the latest are remembered
            keep_secrets(self.recipe.keywords, "environment.args")
        if not is_remote(self.recipe):  # a server takes JSON
            inbox_of(session).read_own_values()
            if init.config and has_notes(init.config):
                config = dict(decode_own(init.config).value)
        wanted = Wanted(init.own_seats, self.recipe.record_state or init.record_state)
        turn = await instance.reset(wanted, session.seed, config, session.get_trial_id())
        if owner := instance.owner:
            owner.lost_state |= instance.was_restarted
            owner.has_played.add(self.recipe)
        self._report_ignored(turn)
        instance.tell_state(init.wants_state)
        session.start()
        if self._outline and self._outline.has_picture:
            session.set_picture(instance.picture, public=self._outline.public_picture)
        await Stepper(session, instance).play_from(turn)

    def _report_ignored(self, turn: GameStep) -> None:
        keys = {str(key) for info in turn.infos.values() for key in info.get(IGNORED_KEYS, ())}
        if (new := keys - self._said) and len(self._said) < _MOST_KEYS_LOGGED:
            self._said |= new
            log.warning("The reset of %s does not take %s.", self.recipe.target, sorted(new))


def _shown(args: str) -> str:
    return json.dumps(masked(json.loads(args))) if args else "none"
