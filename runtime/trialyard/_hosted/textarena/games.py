"""A TextArena game as a `Game`."""

import importlib
import inspect
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any

import textarena
from textarena.envs.registration import ENV_REGISTRY
from textarena.wrappers import GameMessagesObservationWrapper, LLMObservationWrapper

from trialyard._base.errors import suggest
from trialyard._base.faults import Fault, KnownFault
from trialyard._base.module_owners import import_for
from trialyard._core.frozen_texts import reset_refused
from trialyard._hosted.games import Description, Game, GameStep, Outline, refused_action, summary
from trialyard._hosted.textarena.generators import GameGenerators, redirect_globals
from trialyard._hosted.textarena.services import explained, watch_jury
from trialyard._spaces.own_values import Own
from trialyard._spaces.plain_forms import plain

_MOST_PLAYERS = 20
"""The highest count that is tried, to find those that a game takes."""
_MOST_INVALID_IN_A_ROW = 100
_TRANSCRIPTS = (LLMObservationWrapper, GameMessagesObservationWrapper)
"""The wrappers whose observation is the previous one with more text at its end."""
_FOR_SEVERAL = (
    textarena.FFAMultiPlayerState,
    textarena.TeamMultiPlayerState,
    textarena.MinimalMultiPlayerState,
)


class TextArenaGame(Game):
    """A registered game. Each trial makes it anew, since its wrappers keep history past a reset."""

    def __init__(self, name: str, keywords: dict[str, Any], root: Path | None) -> None:
        module, _, self._id = name.rpartition(":")
        if module:
            import_for(root, module)
        if self._id not in ENV_REGISTRY:
            raise _fault(f'TextArena has no game "{self._id}". {_similar(self._id)}')
        self._keywords = dict(keywords)
        self._asked = self._keywords.pop("players", None)
        self._full_history = self._keywords.pop("full_history", False)
        if self._asked is not None and (type(self._asked) is not int or self._asked < 1):
            raise _fault(f'"players" must be a whole number from 1 up, not {self._asked!r}.')
        if not isinstance(self._full_history, bool):
            raise _fault(f'"full_history" must be true or false, not {self._full_history!r}.')
        if "num_players" in keywords:
            raise _fault('Give the number of players as "players", not "num_players".')
        with explained():
            self._import_game()
            with GameGenerators(0).in_use():
                self._seats = [f"player_{number}" for number in range(self._count_players())]

    def outline(self) -> Outline:
        shapes = {"type": "string"}, {"type": "string", "x-answer": "text"}
        description = Description(self._id, summary(_layers(self._env)[-1]), {}, [])
        return Outline(description, dict.fromkeys(self._seats, shapes), library="textarena")

    def reset(self, seed: int, config: dict[str, Any], trial_id: str) -> GameStep:
        if config:
            reason = (
                f"a TextArena game takes only a seed, but got {', '.join(map(str, config))}. "
                'Give the game\'s own settings as "args".'
            )
            raise KnownFault(reset_refused(reason, ""))
        self._generators = GameGenerators(seed)
        self._shown: dict[int, str] = {}
        self._invalid: Counter[int] = Counter()
        self._invalid_in_a_row = 0
        self._last_invalid: tuple[Any, ...] = ()
        with explained(), self._generators.in_use():
            self._env = self._new_env()
            self._env.reset(num_players=len(self._seats), seed=seed)
            self._count_invalid_moves()
            _guard_rotation(self._env.state)
            return self._next_turn()

    def step(self, actions: dict[str, Any], last: bool) -> GameStep:
        seat = self._seats[self._mover]
        action = actions[seat]
        action = action.value if isinstance(action, Own) else action
        if not isinstance(action, str):
            raise refused_action(seat, f'{action!r}, which is not text. Send a move as in "[4]".')
        with explained(), self._generators.in_use():
            before = self._invalid.total()
            try:
                done, _ = self._env.step(action=action)
            except _NobodyLeft:
                return self._cut_off("every player was eliminated")
            is_valid = self._invalid.total() == before
            self._invalid_in_a_row = 0 if is_valid else self._invalid_in_a_row + 1
            if done:
                return self._ending(*self._env.close())
            if self._invalid_in_a_row >= _MOST_INVALID_IN_A_ROW:
                return self._cut_off(f"{_MOST_INVALID_IN_A_ROW} invalid moves in a row")
            turn = self._next_turn()
            for player, other in enumerate(self._seats if last else ()):
                if player != self._mover:
                    turn.observations[other] = self._unread(player)
                    turn.infos[other] = self._info(player)
            return turn

    def close(self) -> None:
        """There is nothing to release: TextArena's `close` only gives the rewards."""

    def _import_game(self) -> None:
        """Import it before `make` does, since a constructor may draw random numbers too."""
        entry = ENV_REGISTRY[self._id].entry_point
        if isinstance(entry, str):
            redirect_globals(importlib.import_module(entry.partition(":")[0]).__name__)
        else:
            redirect_globals(getattr(inspect.getmodule(entry), "__name__", ""))

    def _new_env(self) -> Any:
        env = textarena.make(self._id, **self._keywords)
        layers = _layers(env)
        watch_jury(layers[-1])
        views = [type(each) for each in layers if isinstance(each, textarena.ObservationWrapper)]
        self._is_transcript = not views or views[0] in _TRANSCRIPTS
        return env if views else LLMObservationWrapper(env)  # a raw game gives no text

    def _count_players(self) -> int:
        """Find out by trying, since a game does not declare how many it takes."""
        if self._asked and not (refusal := self._refusal(self._asked)):
            return int(self._asked)
        counts = (n for n in range(1, _MOST_PLAYERS + 1) if not self._refusal(n))
        if not self._asked:
            if fewest := next(counts, None):
                return fewest
        elif taken := list(counts):
            raise _fault(f"It takes {_listed(taken)}, not {self._asked}. It said: {refusal}")
        said = dict.fromkeys(self._refusal(n) for n in ([self._asked] if self._asked else [1, 2]))
        raise _fault(f"It does not start, with any number of players. It said: {'; '.join(said)}")

    def _refusal(self, players: int) -> str:
        """Say why the game does not start with so many players. Empty if it does."""
        self._env = self._new_env()
        try:
            with explained():
                self._env.reset(num_players=players, seed=0)
        except KnownFault:
            raise
        except Exception as error:
            return str(error) or type(error).__name__
        state = self._env.state
        if state.num_players != players:
            return f"this is a game for {state.num_players}."
        if players == 1 and isinstance(state, _FOR_SEVERAL):  # not all of them check
            return "this is a game for several."
        return ""

    def _count_invalid_moves(self) -> None:
        """TextArena itself notes only the invalid move that costs a player the game."""
        state = self._env.state
        report = getattr(state, "set_invalid_move", None)

        def counted(*arguments: Any, **keywords: Any) -> Any:
            self._invalid[self._mover] += 1
            self._last_invalid = arguments
            return report(*arguments, **keywords)  # type: ignore[misc]

        if report:
            state.set_invalid_move = counted

    def _next_turn(self) -> GameStep:
        player, text = self._env.get_observation()
        self._mover: int = player
        seat = self._seats[player]
        # With nothing new, it sees what TextArena shows: a model cannot answer an empty message.
        seen = self._new_part(player, text) or text
        return GameStep({seat: seen}, {seat: self._info(player)}, acting=[seat])

    def _new_part(self, player: int, text: str) -> str:
        if self._full_history or not self._is_transcript:
            return text
        shown, self._shown[player] = self._shown.get(player, ""), text
        return text.removeprefix(shown)

    def _unread(self, player: int) -> str:
        """What a player would see if it were to move. TextArena shows that only to the mover."""
        state = self._env.state
        mover, state.current_player_id = state.current_player_id, player
        try:
            # The wrappers that show a board raise these for a player who was never sent one.
            with suppress(ValueError, IndexError):
                return self._new_part(player, self._env.get_observation()[1])
            return ""
        finally:
            state.current_player_id = mover

    def _info(self, player: int) -> dict[str, Any]:
        return {"invalid_moves": self._invalid[player]}

    def _cut_off(self, after: str) -> GameStep:
        told = {"reason": f"The game was cut off after {after}."}
        infos = {player: info | told for player, info in self._env.state.game_info.items()}
        return self._ending({}, infos, is_cut_off=True)

    def _ending(self, rewards: Any, infos: Any, *, is_cut_off: bool = False) -> GameStep:
        if rewards is None:
            raise _fault(f"{self._id} ended without rewards, which is a fault of that game.")
        if isinstance(rewards.get(0), str):  # several puzzles mix up an invalid move's arguments
            reward, reason = self._last_invalid
            rewards, infos = {0: reward}, {0: infos[0] | {"reason": f"Invalid Move: {reason}"}}
        turn = GameStep()
        for player, seat in enumerate(self._seats):
            info = infos.get(player, {}) | self._info(player)
            ending = f"\n[GAME] The game is over. {info.get('reason') or ''}".rstrip()
            turn.observations[seat] = self._unread(player) + ending
            turn.infos[seat] = plain(info)
            turn.ended[seat] = not is_cut_off, is_cut_off
            if player in rewards:
                turn.rewards[seat] = float(rewards[player])
        return turn


class _NobodyLeft(Exception):
    """The turn was to pass to the next player, but all have been eliminated."""


def _guard_rotation(state: Any) -> None:
    """Raise `_NobodyLeft` where TextArena would look for the next player for ever."""
    step = state.step

    def guarded(rotate_player: bool = True) -> Any:
        rotates = rotate_player and not (state.done or state.made_invalid_move)
        if rotates and not any(map(state.is_player_alive, range(state.num_players))):
            raise _NobodyLeft
        return step(rotate_player)

    if isinstance(state, textarena.FFAMultiPlayerState):
        state.step = guarded


def _layers(env: Any) -> list[Any]:
    """The wrappers from the outside in, and then the game."""
    return [env, *_layers(env.env)] if isinstance(env, textarena.Wrapper) else [env]


def _listed(counts: list[int]) -> str:
    first, last = counts[0], counts[-1]
    if len(counts) > 2 and len(counts) == last - first + 1:
        return f"{first} or more players" if last == _MOST_PLAYERS else f"{first} to {last} players"
    return " or ".join(map(str, counts)) + (" player" if last == 1 else " players")


def _similar(name: str) -> str:
    return suggest(name, [each for each in ENV_REGISTRY if not each.endswith(("-raw", "-train"))])


def _fault(message: str) -> KnownFault:
    return KnownFault(Fault("code", message))
