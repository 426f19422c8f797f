"""A quiz of one question, and two scripts that stand in for language models."""

import trialyard


async def quiz(session: trialyard.EnvironmentSession) -> None:
    session.start([("*", session.config["question"])])
    async for event in session.all_events():
        if event.actions:
            is_right = str(event.actions[0].action).strip() == str(session.config["answer"])
            session.add_reward(float(is_right), 1.0, ["solver"])
            session.end([("*", "Right." if is_right else "Wrong.")])


def solver(skill: int):
    """Return a policy that slips more often as the numbers grow."""

    @trialyard.policy
    def solve(question: str, session: trialyard.ActorSession) -> str:
        a, b = map(int, question.split(" x "))
        slips = session.rng.random() < a * b / skill
        return str(a * b + 10 * slips)

    return solve


small, large = solver(1_500), solver(4_000)
