"""Sources in the project file, at the command line and from afar."""

import json

import pytest

import trialyard
from processes import served
from processes import trialyard as command


def cli(desk, *words):
    return command(*words, cwd=desk.root)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ({"name": "a"}, 'needs "rss: URL"'),
        ({"file": "a", "evry": 1}, 'Did you mean "every"?'),
        ({"file": "a", "run": "a:b"}, "not both"),
        ({"file": "a", "type": "rss"}, 'needs "rss" here'),
        ({"file": "a", "every": 0}, "seconds above 0"),
        ({"file": "a", "every": "1.5 ticks"}, "seconds above 0"),
        ({"file": "a", "start": -1}, "must be from 0"),
        ({"file": "a", "to": ["anna"]}, 'Did you mean "ana"?'),
        ({"file": "a", "to": []}, "is empty"),
        ({"rss": "me:hunter2@news.test"}, "must be a URL"),
        ({"run": "newsroom:ticker", "every": "2 ticks"}, "only a file"),
        ({"run": "newsroom.py"}, "MODULE:FUNCTION"),
        ({"run": "newsroom:tickr"}, 'Did you mean "ticker"?'),
    ],
)
def test_a_mistake_is_named_with_its_line(desk, source, message):
    desk.write(source)
    with pytest.raises(trialyard.ProjectError) as raised:
        desk.run(max_ticks=1)
    [problem] = raised.value.problems
    assert problem.where.endswith("cogment.yaml:12") and message in problem.message
    assert "hunter2" not in problem.message


@pytest.mark.process
def test_check_reads_files_to_the_end_and_leaves_the_clock_out(desk, site):
    desk.events(*"abc")
    desk.write({"file": "events.jsonl", "every": "3 ticks"}, {"rss": site.url})
    assert "the same twice" in cli(desk, "check").stdout
    assert site.requests == []
    desk.events(*["fine"] * 50, 7)
    refused = cli(desk, "check")
    assert refused.returncode == 2 and "events.jsonl:51:" in refused.stderr


@pytest.mark.process
def test_a_key_given_at_the_command_line_is_not_recorded(desk, site):
    desk.write({"name": "wire", "rss": site.url})
    setting = f"sources.wire.rss={site.url}?key=hunter2"
    assert (
        cli(desk, "run", "--max-ticks", 1, "--set", setting, "--store", desk.store).returncode == 0
    )
    assert not any(b"hunter2" in file.read_bytes() for file in desk.root.glob("trials.db*"))


@pytest.mark.process
async def test_a_replay_has_the_recorded_signals_and_asks_no_source(desk, site):
    site.body = '<rss version="2.0"><channel><item><title>one</title></item></channel></rss>'
    async with desk.live({"rss": site.url}) as trial:
        await trial.refresh_sources()
        assert await desk.texts(trial) == ["one"]
    site.requests.clear()
    assert cli(desk, "replay", trial.id, "--verify", "--store", desk.store).returncode == 0
    assert site.requests == []


@pytest.mark.process
async def test_a_remote_caller_steers_sources_but_names_none(desk):
    desk.events(*"abc")
    desk.write({"name": "news", "file": "events.jsonl", "every": 3600})
    refused = [
        {"sources": [{"file": "cogment.yaml"}]},
        {"sources.news.file": "cogment.yaml"},
        {"trial_params.sources.0.path": "cogment.yaml"},
        {"sources.news": {"run": "newsroom:ticker"}},
    ]
    with served("orchestrator", "--port", 0, cwd=desk.root) as server:
        async with trialyard.Orchestrator(url=server.url) as yard:
            for settings in refused:
                with pytest.raises(trialyard.UsageError, match="cannot be set from afar"):
                    await yard.start(settings=settings)
            trial = await yard.start(settings={"sources.news.start": 1, "tick_interval": "manual"})
            await desk.health_when(trial, lambda health: health["items"] == 1)
            with pytest.raises(trialyard.UsageError, match='Did you mean "news"'):
                await trial.refresh_sources("new")
            words = "trials", "sources", trial.id, "--orchestrator", server.url
            [health] = json.loads(cli(desk, *words, "--refresh", "--json").stdout)["sources"]
            assert (health["name"], health["items"]) == ("news", 2)
            assert "events.jsonl" in cli(desk, *words).stdout
            assert (await trial.reactions())[0]["signals"][0]["text"] == "b"
