"""Each clerk earns what it plays, and has a key that the other must not see."""

import trialyard


async def vault(session):
    config, names, tick = session.config, ["ana", "rival"], 0

    def seen():
        return [(name, {"key": f"key-of-{name}", "tick": tick}) for name in names]

    def terms():
        acting = [names[tick % 2]] if config["turns"] else names
        return {"acting": acting, "choices": {"ana": {"": [1, 2, 3 + tick]}}}

    def draw(seat=None):
        return f"<svg><script>alert(1)</script><text>{seat or 'world'} {tick}</text></svg>"

    session.start(seen(), **terms())
    session.set_picture(draw)
    session.set_state({"combination": tick})
    async for event in session.all_events():
        if not event.actions:
            continue
        if config["crash"]:
            raise RuntimeError("the combination is 4711")
        for name, given in zip(names, event.actions, strict=True):
            if given.action:
                rewarded = max(tick - config["late"], 0)
                session.add_reward(float(given.action), 1.0, [name], tick_id=rewarded)
        tick += 1
        session.set_state({"combination": tick})
        if tick == config["ticks"]:
            session.end(seen(), info={"*": config.get("last_info", {})})
        else:
            session.produce_observations(seen(), **terms())


@trialyard.policy
def one(observation):
    return 1


@trialyard.policy
def two(observation):
    return 2


async def wire():
    return []
