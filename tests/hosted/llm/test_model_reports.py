"""What a report makes of a model's fallbacks, tokens and cost."""

import pytest

import trialyard

GOOD, BAD, DOWN = (
    '{"move": "BUY", "amount": 3}',
    "<b>No idea</b>",
    (500, "down", {"Retry-After": 0}),
)


@pytest.fixture
def run(project, store, server):
    """Plays a trial for each of the model's answers. A fallback earns 5."""

    def play(*answers, **options):
        server.script = [each for it in answers for each in [it] * (6 if it is DOWN else 1)]
        trialyard.run(
            project=project(retries=0, price={"prompt": 1e6, "completion": 2e6}),
            store=store,
            parallel=1,
            settings={"actors.ana.default_action": {"amount": 5}, "teams": {"red": ["ana", "bo"]}},
            **{"trials": len(answers)} | options,
        )

    return play


def test_a_models_own_fallback_is_no_pass_and_its_servers_is_no_score(run, store, tmp_path):
    run(GOOD, BAD, DOWN)
    report = trialyard.report(store=store, threshold=0, html=tmp_path / "report.html")
    assert [(it.actor, it.unscored, it.fallbacks, it.mean, it.pass_at) for it in report.groups] == [
        ("ana", 1, 1, 4, {"1": 0.5}),
        ("bo", 1, 0, 0, {"1": 1}),
        ("red", 1, 1, 4, {"1": 0.5}),
    ]
    assert [(it.tokens, it.cost) for it in report.groups] == [(26, 32), (0, None), (26, 32)]
    assert "never a pass" in str(report)
    assert "server's fault" in str(report)
    page = (tmp_path / "report.html").read_text()
    assert "&lt;b&gt;No idea&lt;/b&gt;" in page
    assert GOOD in page
    with trialyard.records.open(store) as opened:
        table = opened.table(actor="ana").to_pydict()
    assert (table["return"], table["score"]) == ([3, 5, 5], [3, 5, None])
    assert (table["fallbacks"], table["server_fallbacks"]) == ([0, 1, 0], [0, 0, 1])


def test_a_lead_that_came_of_fallbacks_is_not_called_a_win(run, store):
    run(*[GOOD, BAD] * 6, trials=6, vary={"max_inactivity": [100, 200]})
    with pytest.warns(UserWarning, match="rests on what its fallback actions earned"):
        report = trialyard.report(store=store)
    assert not report.comparisons[0].beyond_chance
    assert "max_inactivity=200 fell back in 6 trials" in str(report)
