"""Three numbers to double, from the seed on. The pupils' mistakes follow from those alone."""

import trialyard


async def quiz(session):
    names = [actor.actor_name for actor in session.get_active_actors()]
    number = session.seed
    session.start([("*", number)])
    async for event in session.all_events():
        if event.actions:
            for name, each in zip(names, event.actions, strict=True):
                session.add_reward(float(each.action == 2 * number), 1.0, [name])
            number += 100
            tell = session.end if number == session.seed + 300 else session.produce_observations
            tell([("*", number)])


@trialyard.policy
def careful(number):
    return 2 * number


@trialyard.policy
def steady(number):
    return 2 * number + (number >= 200)


@trialyard.policy
def hasty(number):
    if number in (205, 215):
        raise ValueError(f"{number} is <b>too hard</b>")
    return 2 * number + (number % 3 == 0 or number == 107)


@trialyard.policy
def absent(number):
    raise RuntimeError("not today")


@trialyard.policy
def confused(number):
    raise KeyError("which number?")


@trialyard.policy
def offline(number):
    """Reports as a model whose server does not answer."""
    return 0, {"llm": {"fallback": True, "failed": [{"answer": None}]}}
