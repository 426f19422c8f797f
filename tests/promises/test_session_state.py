"""Programs keep their own state on a session, so a new attribute must not refuse theirs."""

import trialyard

READ_ONLY_IN_RELEASE_1 = {"outcome", "reason", "terminated", "truncated"}


def refused(session):
    """The public names that do not keep what is assigned to them."""
    names, own, before = set(), object(), dict(vars(session))
    for name in [each for each in dir(session) if each[0] != "_"]:
        try:
            setattr(session, name, own)
            assert getattr(session, name) is own
        except AttributeError:
            names.add(name)
    vars(session).clear()
    vars(session).update(before)
    return names


def test_every_attribute_since_release_1_is_assignable():
    found = {}

    async def environment(session):
        found["environment"] = refused(session)
        session.start([("*", 0)])
        async for _ in session.all_events():
            session.end([("*", 1)])

    @trialyard.policy
    def player(observation, session):
        found[session.name] = refused(session)
        session.seat = session.proposal = 3
        if session.name == "ana.coach":
            session.add_reward(1)
        return 0

    seats = {"ana": player}
    [result] = trialyard.run(environment=environment, actors=seats, coaches=seats, record=False)
    assert result.outcome == "finished", result.reason
    assert len(found) == 3 and set().union(*found.values()) == READ_ONLY_IN_RELEASE_1
