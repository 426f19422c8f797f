"""The factory of instances, by adapter name. A library is imported only when it is named."""

from dataclasses import replace

from trialyard._base.secrets.arguments import keep_secrets
from trialyard._base.settings import Settings
from trialyard._hosted.factories import make_from_factory
from trialyard._hosted.games import Game, Recipe
from trialyard._hosted.libraries import is_remote


def build(recipe: Recipe, settings: Settings) -> Game:
    library, _, name = recipe.target.partition(":")
    keep_secrets(recipe.keywords, "environment.args")
    if is_remote(recipe):
        from trialyard._hosted.openenv.servers import ServedGame

        return ServedGame(name, settings)
    if recipe.isolation:
        from trialyard._hosted.isolation import IsolatedGame

        return IsolatedGame(build, replace(recipe, isolation=""))
    if recipe.factory is not None:
        return make_from_factory(recipe.factory, recipe.keywords)
    if library.lower() == "openenv":
        from trialyard._hosted.openenv.classes import make_openenv

        return make_openenv(name, recipe.keywords, recipe.root)
    if library.lower() == "textarena":
        from trialyard._hosted.textarena.games import TextArenaGame

        return TextArenaGame(name, recipe.keywords, recipe.root)
    from trialyard._hosted.gym.environments import make_gymnasium, make_pettingzoo

    make = make_gymnasium if library.lower() == "gymnasium" else make_pettingzoo
    return make(name, recipe.keywords, recipe.root)
