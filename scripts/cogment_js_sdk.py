"""Has Cogment's JavaScript SDK start a trial and play a seat against trialyard, in Chromium.

It needs npm and the `dev` extra. The SDK is installed into a temporary folder.
"""

import json
import secrets
import socket
import subprocess
import sys
import tempfile
import threading
from contextlib import ExitStack
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from playwright.sync_api import sync_playwright

ROOT = Path(__file__).parent.parent
sys.path.insert(0, str(ROOT / "tests"))

from browsers import find_browser  # noqa: E402
from processes import served  # noqa: E402

GAME = ROOT / "tests/web/doubling"
PACKAGES = {
    "dependencies": {"@cogment/cogment-js-sdk": "2", "protobufjs": "7"},
    # The SDK asks for a Git commit of this, which only its code generator uses.
    "overrides": {"protobufjs": "$protobufjs"},
}
PAGE = """<!doctype html>
<link rel="icon" href="data:,">
<script src="node_modules/protobufjs/dist/protobuf.js"></script>
<script src="node_modules/@cogment/cogment-js-sdk/dist/cogment.umd.js"></script>
"""
PLAY = """async ({endpoint, proto, pauseSeconds}) => {
  const Count = protobuf.parse(proto).root.lookupType("doubling.Number");
  const player = {name: "player", observationSpace: Count, actionSpace: Count};
  const settings = {actorClasses: {player}, messageUrlMap: {}, trial: {}, environment: {}};
  const context = new Context(settings, "browser");
  const controller = context.getController(endpoint);
  const seen = {numbers: [], total: 0, states: []};

  context.registerActor(async (session) => {
    session.start();
    for await (const event of session.eventLoop()) {
      for (const reward of event.rewards) seen.total += reward.value;
      if (!event.observation) continue;
      const {value} = event.observation;
      seen.numbers.push(value);
      if (value === 2) await new Promise((go) => setTimeout(go, 1000 * pauseSeconds));
      if (event.type === EventType.ACTIVE) session.doAction(Count.create({value: 2 * value}));
    }
  }, "ana", "player");

  const watch = async (id) => {
    for await (const {trialId, state} of controller.watchTrials()) {
      if (trialId === id) seen.states.push(TrialState[state]);
      if (trialId === id && state === TrialState.ENDED) return;
    }
  };
  const id = await controller.startTrial();
  const stuck = new Promise((_, fail) => setTimeout(fail, 60000, `Stuck: ${id}`));
  await Promise.race([stuck, Promise.all([watch(id), context.joinTrial(id, endpoint, "ana")])]);

  const spare = [await controller.startTrial(), await controller.startTrial()];
  await controller.terminateTrial(spare, true);
  seen.stopped = (await controller.getTrialInfo(spare)).map(({state}) => TrialState[state]);
  return seen;
}"""


class QuietFiles(SimpleHTTPRequestHandler):
    def log_message(self, *_: object) -> None:
        pass


def play(page, folder: Path, token: str, pause_seconds: int) -> None:
    env = {"TRIALYARD_TOKEN": token}
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with served("serve", "--port=0", cwd=GAME, env=env) as service:
        parameters = {
            "environment": {"endpoint": service.url, "implementation": "doubling"},
            "actors": [{"name": "ana", "actor_class": "player", "endpoint": "cogment://client"}],
        }
        (folder / "params.yaml").write_text(json.dumps({"trial_params": parameters}))
        flags = ["--lifecycle_port=0", "--actor_port=0", f"--actor_web_port={port}"]
        flags += ["--params=params.yaml", "--liveness=6"]
        with served("services", "orchestrator", *flags, cwd=folder, env=env) as orchestrator:
            endpoint = f"http://127.0.0.1:{port}" + (f"/token/{token}" if token else "")
            proto = (GAME / "doubling.proto").read_text()
            given = {"endpoint": endpoint, "proto": proto, "pauseSeconds": pause_seconds}
            seen = page.evaluate(PLAY, given)
            print("With a token:" if token else "With no token:", seen)
            page.close()
            log = orchestrator.log()
    assert (seen["numbers"], seen["total"]) == ([1, 2, 3, 4], 3), "a tick went astray"
    assert seen["states"][-1] == "ENDED", "the watch was cut"
    assert seen["stopped"] == ["ENDED", "ENDED"], "the spare trials were not stopped"
    assert "ERROR" not in log, log


def main() -> None:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        (folder / "package.json").write_text(json.dumps(PACKAGES))
        (folder / "index.html").write_text(PAGE)
        install = ["npm", "install", "--ignore-scripts", "--no-audit", "--no-fund", "--silent"]
        subprocess.run(install, cwd=folder, check=True)
        sdk = json.loads((folder / "node_modules/@cogment/cogment-js-sdk/package.json").read_text())

        files = ThreadingHTTPServer(("127.0.0.1", 0), partial(QuietFiles, directory=folder))
        threading.Thread(target=files.serve_forever, daemon=True).start()
        playwright = stack.enter_context(sync_playwright())
        browser = playwright.chromium.launch(executable_path=find_browser())
        print(f"{sdk['name']} {sdk['version']} in Chromium {browser.version}")
        # A person may think for longer than Cogment's 10 s, and than the liveness.
        for token, pause_seconds in (("", 12), (secrets.token_hex(), 0)):
            page = browser.new_page()
            page.on("console", lambda message: print("The page says:", message.text))
            page.on("pageerror", lambda error: print("The page failed:", error))
            page.goto(f"http://127.0.0.1:{files.server_port}")
            play(page, folder, token, pause_seconds)
    print("It played.")


if __name__ == "__main__":
    main()
