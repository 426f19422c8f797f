import asyncio
from types import SimpleNamespace

import pytest
from google.protobuf.wrappers_pb2 import BoolValue, BytesValue, FloatValue, Int32Value, StringValue

import trialyard.cogment as cogment


@pytest.fixture
def settings():
    """A player sees a number and answers with text. Every type differs, so a mix-up shows."""
    player = cogment.ActorClass(
        name="player", config_type=BoolValue, action_space=StringValue, observation_space=Int32Value
    )
    return SimpleNamespace(
        actor_classes=cogment.ActorClassList(
            player, cogment.ActorClass("judge", None, StringValue, Int32Value)
        ),
        trial=SimpleNamespace(config_type=BytesValue),
        environment=SimpleNamespace(config_type=FloatValue),
    )


@pytest.fixture
async def context(settings):
    return cogment.Context("tester", settings)


@pytest.fixture
async def serve():
    """Serve a context until the test ends, and give its URL."""
    tasks = []

    async def start(context, endpoint=None):
        task = asyncio.create_task(
            context.serve_all_registered(endpoint or cogment.ServedEndpoint())
        )
        tasks.append(task)
        while not context.served_port:  # the SDK offers no event for this
            if task.done():
                task.result()
            await asyncio.sleep(0.001)
        return f"grpc://127.0.0.1:{context.served_port}"

    start.tasks = tasks
    yield start
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)
