"""The session of a pre-trial hook, which edits a trial's parameters before it starts."""

from collections.abc import Iterable, Mapping
from typing import Any

from trialyard._base.errors import UsageError, suggest
from trialyard._spaces.space import type_name
from trialyard.cogment._samples import actor_as_dict
from trialyard.cogment.parameters import ActorParameters, TrialParameters

__all__ = ["PrehookSession"]

# The session attributes of Cogment's older SDKs, each with its name in `trial_parameters`.
_OLD_NAMES = {
    "trial_config": "config",
    "trial_max_steps": "max_steps",
    "trial_max_inactivity": "max_inactivity",
    "environment_name": "environment_name",
    "environment_endpoint": "environment_endpoint",
    "environment_implementation": "environment_implementation",
    "environment_config": "environment_config",
    "datalog_endpoint": "datalog_endpoint",
    "datalog_exclude": "datalog_exclude_fields",
    "actors": "actors",
}


class PrehookSession:
    """The session of a pre-trial hook. Edit or replace its `trial_parameters`.

    Whatever a hook leaves alone stays as it was.
    """

    def __init__(self, trial_id: str, user_id: str, trial_parameters: TrialParameters) -> None:
        self._trial_id = trial_id
        self._user_id = user_id
        self._parameters = trial_parameters
        self._uses_parameters = False

    def get_trial_id(self) -> str:
        return self._trial_id

    def get_user_id(self) -> str:
        return self._user_id

    @property
    def trial_parameters(self) -> TrialParameters:
        self._leave_old_attributes()
        return self._parameters

    @trial_parameters.setter
    def trial_parameters(self, parameters: TrialParameters) -> None:
        if not isinstance(parameters, TrialParameters):
            raise UsageError(
                f"trial_parameters takes TrialParameters, not {type_name(parameters)}."
            )
        self._leave_old_attributes()
        self._parameters = parameters

    def validate(self) -> None:
        """Raise for an attribute that is misspelt or has the wrong type. Runs after every hook."""
        for name in vars(self):
            if self._uses_parameters:
                if name in _OLD_NAMES:
                    raise UsageError(_mixed(name))
            elif name not in _OLD_NAMES and not name.startswith("_"):
                hint = suggest(name, ["trial_parameters", *_OLD_NAMES])
                raise UsageError(f'A hook\'s session has no attribute "{name}". {hint}')
        self._apply_old_attributes()

    def __getattr__(self, name: str) -> Any:
        if name not in _OLD_NAMES:
            raise AttributeError(f"'PrehookSession' object has no attribute {name!r}")
        if self._uses_parameters:
            raise AttributeError(_mixed(name))
        value = getattr(self._parameters, _OLD_NAMES[name])
        if name == "actors":
            value = [actor_as_dict(actor) for actor in value]
        elif name == "datalog_exclude":
            value = list(value)
        setattr(self, name, value)  # kept, because old hooks change it in place
        return value

    def _leave_old_attributes(self) -> None:
        if not self._uses_parameters:
            self._apply_old_attributes()
            for name in _OLD_NAMES:
                vars(self).pop(name, None)
            self._uses_parameters = True

    def _apply_old_attributes(self) -> None:
        for name, value in vars(self).items():
            if name == "actors" and isinstance(value, Iterable):
                value = [self._actor_from(fields) for fields in value]
            if name in _OLD_NAMES:
                setattr(self._parameters, _OLD_NAMES[name], value)

    def _actor_from(self, fields: object) -> ActorParameters:
        """Build an actor from a dict. An existing actor keeps the fields that the dict lacks."""
        if not (isinstance(fields, Mapping) and {"name", "actor_class"} <= fields.keys()):
            raise UsageError('Each of session.actors is a dict with a "name" and an "actor_class".')
        others = dict(fields)
        actor = ActorParameters(self._parameters._settings, others.pop("actor_class"))
        for before in self._parameters.actors:
            if (before.name, before.class_name) == (fields["name"], actor.class_name):
                actor._raw.CopyFrom(before._raw)
        actor._update(others)
        return actor

    def __repr__(self) -> str:
        return f"PrehookSession(trial_id={self._trial_id!r}, user_id={self._user_id!r})"


def _mixed(name: str) -> str:
    return (
        f"This hook has used session.trial_parameters, so it cannot use the older session.{name}. "
        f"Write session.trial_parameters.{_OLD_NAMES[name]}."
    )
