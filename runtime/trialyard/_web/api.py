"""Every route under /api, and the page that uses them."""

from fastapi import FastAPI

from trialyard._web.api_context import Api
from trialyard._web.api_runs import run_routes
from trialyard._web.api_scenarios import scenario_routes
from trialyard._web.api_seats import seat_routes
from trialyard._web.api_steering import steering_routes
from trialyard._web.api_trials import trial_routes
from trialyard._web.desk import Desk
from trialyard._web.page_routes import page_routes


def add_api(app: FastAPI, desk: Desk) -> Api:
    api = app.state.api = Api(desk)
    if desk.backend._yard:  # or else it is made, and followed, on its own loop later
        api.archive.memory()
    for routes in (scenario_routes, trial_routes, steering_routes, run_routes, seat_routes):
        app.include_router(routes(api))
    app.include_router(page_routes())
    return api
