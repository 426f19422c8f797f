"""One question. An actor is paid its answer, 0 or 1, and the task's `ease` and `style`."""

import trialyard


async def quiz(session):
    config = session.config
    session.start([("*", config.question)])
    async for event in session.all_events():
        if event.actions:
            for actor, played in zip(session.get_active_actors(), event.actions, strict=True):
                answer = played.action or 0
                if answer == config.fails_at:
                    raise ValueError("the pencil broke")
                to = [actor.actor_name]
                session.add_reward(answer, 1.0, to, part="answer")
                for ease in config.ease if isinstance(config.ease, list) else [config.ease]:
                    session.add_reward(ease, 1.0, to)
                if config.style is not None:
                    session.add_reward(config.style, 1.0, to, part="style")
            session.end([("*", "Thank you.")])


@trialyard.policy
def guess(question, session):
    return int(session.rng.random() < session.config.skill)


@trialyard.policy
def down(question, session):
    """A model whose server fails whenever the actor's own seed is odd."""
    return (None, {"llm": {"fallback": True, "blame": "server"}}) if session.seed % 2 else 1


@trialyard.policy
def garbled(question):
    """A model that has no usable answer to a hard question."""
    return (None, {"llm": {"fallback": True, "blame": "model"}}) if question == "hard" else 1


@trialyard.policy
def unmetered(question):
    """A model with a price, whose server counts no tokens."""
    return 1, {"llm": {"tokens": {"prompt": 0, "completion": 0}, "cost": 0.0}}
