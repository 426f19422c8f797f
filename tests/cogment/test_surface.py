import copy
import logging
import subprocess
import sys

import pytest

import trialyard
import trialyard.cogment as cogment

SPEC = """
import: {proto: [data.proto]}
actor_classes:
  - {name: player, action: {space: game.Move}, observation: {space: game.Board}}
"""
PROTO = 'syntax = "proto3"; package game; message Move {} message Board { int32 size = 1; }'


def python(*arguments, cwd=None):
    return subprocess.run([sys.executable, *arguments], cwd=cwd, capture_output=True, text=True)


async def idle(session):
    session.start()


def test_sessions_and_errors_are_trialyards_own():
    assert cogment.actor.ActorSession is trialyard.ActorSession
    assert cogment.environment.EnvironmentSession is trialyard.EnvironmentSession
    assert cogment.session.EventType is trialyard.EventType
    assert issubclass(trialyard.UsageError, cogment.errors.CogmentError)


@pytest.mark.process
def test_generated_settings_load_after_install_claims_the_name(tmp_path):
    (tmp_path / "game.yaml").write_text(SPEC)
    (tmp_path / "data.proto").write_text(PROTO)
    flags = ["--spec", "game.yaml", "--output", "settings.py"]
    generated = python("-m", "trialyard.cogment.generate", *flags, cwd=tmp_path)
    assert (generated.returncode, generated.stderr) == (0, "")

    program = """
import trialyard.cogment
trialyard.cogment.install()
trialyard.cogment.install()
import cogment, cogment.generate, settings
from cogment.control import Controller
from cogment.datalog_service import LogSample
assert cogment is trialyard.cogment and LogSample is cogment.LogSample
assert Controller is trialyard.cogment.control.Controller
print(settings.actor_classes.player.observation_space(size=3))
"""
    done = python("-c", program, cwd=tmp_path)
    assert (done.stdout.strip(), done.stderr) == ("size: 3", "")


@pytest.mark.process
def test_generate_reports_a_mistake_without_a_traceback(tmp_path):
    (tmp_path / "cogment.yaml").write_text(SPEC.replace("Move", "Move2"))
    (tmp_path / "data.proto").write_text(PROTO)
    done = python("-m", "trialyard.cogment.generate", cwd=tmp_path)
    assert done.returncode == 2
    assert done.stderr.startswith("cogment.yaml:4")


def test_install_refuses_to_displace_another_cogment(monkeypatch):
    monkeypatch.setitem(sys.modules, "cogment", logging)
    with pytest.raises(cogment.CogmentError, match="before anything that imports it"):
        cogment.install()
    assert sys.modules["cogment"] is logging


def test_actor_classes_are_found_by_name(settings):
    classes = copy.copy(settings.actor_classes)
    assert [each.name for each in classes] == ["player", "judge"]
    assert classes["judge"] is classes.judge is classes.get("judge")
    assert "judge" in classes
    assert "get" not in classes
    assert classes.get("nobody") is getattr(classes, "nobody", None) is None


def test_a_context_needs_a_loop(settings):
    with pytest.raises(cogment.CogmentError, match="needs an event loop"):
        cogment.Context("me", settings)


async def test_misuse_of_a_context_is_explained(context):
    with pytest.raises(cogment.CogmentError, match="nothing to serve"):
        await context.serve_all_registered()
    context.register_actor(impl=idle, impl_name="idle", actor_classes=["player"], properties={})
    context.register_datalog(idle)
    attempts = {
        'the actor "idle" already': lambda: context.register_actor(idle, "idle"),
        "its datalog already": lambda: context.register_datalog(idle),
        "a list of names": lambda: context.register_actor(idle, "other", "player"),
        "not an async function": lambda: context.register_pre_trial_hook(python),
        "cog_settings": lambda: cogment.Context("me", None).register_environment(idle),
        "grpc://HOST:PORT": lambda: context.get_controller(cogment.Endpoint("localhost:9000")),
        "Expected cogment.Endpoint": lambda: context.get_controller("grpc://localhost:9000"),
        "a port from 0 to 65535": lambda: cogment.ServedEndpoint("http"),
    }
    for complaint, attempt in attempts.items():
        with pytest.raises(cogment.CogmentError, match=complaint):
            attempt()


def test_metadata_is_checked_and_copied():
    metadata = cogment.GrpcMetadata()
    metadata.add("Team", "red")
    twin = metadata.copy()
    twin.add_http_basic_auth("ann", "pw")
    assert metadata.to_grpc_metadata() == [("team", "red")]
    assert twin.to_grpc_metadata()[1] == ("authorization", "basic YW5uOnB3")
    for key, value in [("grpc-x", "a"), ("a b", "c"), ("x", b"a"), ("x-bin", "a"), ("x", "a\nb")]:
        with pytest.raises(cogment.CogmentError, match="metadata"):
            metadata.add(key, value)


def test_make_logger_takes_its_level_from_the_environment(monkeypatch, caplog):
    monkeypatch.setenv("GAME_LOG", "trace")
    logger = cogment.make_logger("game", "GAME_LOG")
    logger.trace("move %d", 1)
    logger.deprecated("old")
    logger.deprecated("old")
    assert caplog.messages == ["move 1", "old"]
    monkeypatch.setenv("GAME_LOG", "loud")
    assert cogment.make_logger("game", "GAME_LOG").level == logging.INFO
    assert "'loud' is not a log level" in caplog.text
