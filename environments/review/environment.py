"""The environment: one reviewer goes through the modules, and each action is graded."""

from typing import Any

from review_pb2 import CROSS_MODULE, LOGIC, STYLE, Action, Category, Config, Neighbour, Observation

import trialyard
from environments.review.graders import ModuleReview, module_name
from environments.review.package import Package, clean_package, imported_by
from environments.review.planter import plant

LOOK_FOR = {
    STYLE: "style faults (an unused import, a name not in snake_case, a parameter with no "
    "annotation, a bare except, '== None', 'not x in y')",
    LOGIC: "logic faults (code that does not do what its docstring says)",
    CROSS_MODULE: "faults across modules (a name, or an order of arguments or results, that does "
    "not match the module it is imported from)",
}
HOW_TO_ANSWER = (
    "It may be clean. Do one thing at a time: 'read_neighbour' to see a module that it imports or "
    "is imported by; 'flag_line' to report a fault, though false and repeated flags cost; or give "
    "a 'verdict', APPROVE or REQUEST_CHANGES, which ends its review."
)


async def review(session: trialyard.EnvironmentSession) -> None:
    seats = [actor.actor_name for actor in session.get_active_actors()]
    if len(seats) != 1:
        raise ValueError(f"a code review takes one reviewer, not {len(seats)}")
    config = session.config or Config()
    names = chosen_modules(config)
    categories = [each for each in LOOK_FOR if each in config.faults] or list(LOOK_FOR)
    task = f"Review this module for {' and '.join(map(LOOK_FOR.__getitem__, categories))}."

    package, faults = plant(session.rng, categories)
    reviews = [
        ModuleReview(
            package[name], package[name].imports + imported_by(package, name), faults[name]
        )
        for name in names
    ]
    waiting = reviews.copy()

    def show(feedback: str) -> None:
        session.set_state(answer_key(reviews))
        if not waiting:
            found = sum(len(each.found) for each in reviews)
            planted = sum(len(each.faults) for each in reviews)
            summary = f"The review is over. Faults found in all: {found} of {planted}."
            session.end([("*", Observation(feedback=f"{feedback} {summary}"))])
            return
        seen = observation(waiting[0], package)
        seen.task, seen.feedback = f"{task} {HOW_TO_ANSWER}", feedback
        seen.modules_left = len(waiting) - 1
        session.produce_observations([("*", seen)], choices={"*": choices(waiting[0])})

    session.start()
    show("")
    async for event in session.all_events():
        if event.actions:
            rewards, feedback = waiting[0].grade(event.actions[0].action or Action())
            for part, reward in rewards.items():
                session.add_reward(reward, 1.0, seats, part=part)
            if waiting[0].closed:
                waiting.pop(0)
            show(feedback)


def chosen_modules(config: Config) -> list[str]:
    known = list(clean_package())
    for written in config.modules:
        if module_name(written) not in known:
            raise ValueError(
                f"the config's `modules` names {written!r}, but the package has no such module. "
                f"Choose from {', '.join(known)}."
            )
    return list(dict.fromkeys(map(module_name, config.modules))) or known


def observation(current: ModuleReview, package: Package) -> Observation:
    module = current.module
    return Observation(
        module=module.name,
        source=module.numbered(),
        imports=module.imports,
        imported_by=imported_by(package, module.name),
        neighbours=[
            Neighbour(module=name, source=package[name].numbered()) for name in current.read
        ],
        flagged_lines=current.flagged,
        faults_found=len(current.found),
        actions_left=current.actions_left,
    )


def choices(current: ModuleReview) -> dict[str, list[Any]]:
    return {
        "read_neighbour": [name for name in current.neighbours if name not in current.read],
        "flag_line": list(range(1, len(current.module.lines) + 1)),
        "verdict": ["APPROVE", "REQUEST_CHANGES"],
    }


def answer_key(reviews: list[ModuleReview]) -> dict[str, Any]:
    """For the trial's owner and its record. No reviewer sees it."""
    return {
        each.module.name: [
            {
                "category": Category.Name(fault.category),
                "lines": fault.lines,
                "explanation": fault.explanation,
                "found": fault in each.found,
            }
            for fault in each.faults
        ]
        for each in reviews
    }
