"""Four lessons. A pupil answers lesson N with N + 1, and earns what was played for it."""

from dojo_pb2 import Answer, Lesson

import trialyard


async def school(session):
    session.start([("*", Lesson())])
    async for event in session.all_events():
        if event.actions:
            for actor, each in zip(session.get_active_actors(), event.actions, strict=True):
                session.add_reward(each.action.number, 1, [actor.actor_name])
            number = event.actions[0].tick_id + 1
            send = session.end if number == 4 else session.produce_observations
            send([("*", Lesson(number=number))])


@trialyard.policy
def pupil(lesson, session):
    return Answer(number=lesson.number + 1), {"earned": session.reward}


@trialyard.policy
def teacher(lesson, session):
    """Accepts, gives an empty action, gives the proposal again, and accepts with side data."""
    if lesson.number == 0:
        session.add_reward((session.config or {}).get("praise", 0.5))
    return [None, Answer(), session.proposal, (None, {"fine": True})][lesson.number]


@trialyard.policy(batch=8)
def batched(lessons, sessions):
    return list(map(teacher, lessons, sessions))


async def patient(session):
    session.start()
    async for event in session.all_events():
        if event.observation and event.type.name == "ACTIVE":
            answer = teacher(event.observation.observation, session)
            session.do_action(*answer if isinstance(answer, tuple) else [answer])


@trialyard.policy
def broken(lesson):
    return 1 / lesson.number
