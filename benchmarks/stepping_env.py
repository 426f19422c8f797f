"""A trivial OpenEnv environment, and the stock server's app for it."""

from openenv.core.env_server import Action, Environment, Observation, State, create_fastapi_app


class Add(Action):
    amount: int = 0


class Total(Observation):
    total: int = 0


class Counter(Environment):
    SUPPORTS_CONCURRENT_SESSIONS = True

    def reset(self, seed=None, episode_id=None) -> Total:
        self._total = 0
        return Total()

    def step(self, action: Add) -> Total:
        self._total += action.amount
        return Total(total=self._total, reward=1.0)

    @property
    def state(self) -> State:
        return State()


def stock_app():
    return create_fastapi_app(Counter, Add, Total, max_concurrent_envs=256)
