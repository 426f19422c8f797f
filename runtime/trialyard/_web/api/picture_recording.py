"""Whether a trial that people watch records its pictures."""

from dataclasses import replace

from trialyard._engine.plan import Plan


def with_pictures(plan: Plan, record: bool | None = None) -> Plan:
    """Return the plan of a trial that people watch. By default it records what is drawn."""
    spec = plan.spec
    if record is None:
        is_useful = spec.briefing.picture != "none" and not spec.briefing.refuses_recording
        record = spec.record_pictures or is_useful
    if record == spec.record_pictures:
        return plan
    return replace(plan, spec=replace(spec, record_pictures=record), caps_pictures=True)
