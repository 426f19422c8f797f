"""Starts trials, learns each arm's value from the datastore's samples, and publishes the values."""

import asyncio
import json

import cog_settings
from google.protobuf.wrappers_pb2 import Int32Value

import cogment


def parameters(iteration):
    ann = cogment.ActorParameters(
        cog_settings,
        "gambler",
        name="ann",
        endpoint="cogment://discover",
        implementation="greedy",
        config=Int32Value(value=iteration),
    )
    return cogment.TrialParameters(
        cog_settings,
        actors=[ann],
        environment_endpoint="cogment://discover",
        environment_implementation="bandit",
        datalog_endpoint="cogment://discover",
    )


async def main():
    context = cogment.Context("learner", cog_settings)
    controller, datastore = await context.get_controller(), await context.get_datastore()
    registry = await context.get_model_registry_v2()
    values = [0.0, 0.0, 0.0]
    for _ in range(2):
        model = await registry.publish_model("values", json.dumps(values).encode())
        trial = await controller.start_trial(trial_params=parameters(model.iteration))
        while not (found := await datastore.get_trials([trial])):
            await asyncio.sleep(0.05)
        total = 0.0
        async for sample in datastore.all_samples(found):
            if sample.trial_state != cogment.TrialState.ENDED:
                ann = sample.actors_data["ann"]
                values[ann.action.value] += (ann.reward - values[ann.action.value]) / 2
                total += ann.reward
        print(f"Iteration {model.iteration} won {total:g}.", flush=True)
    await registry.store_model("values", json.dumps(values).encode())


asyncio.run(main())
