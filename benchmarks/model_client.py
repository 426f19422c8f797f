"""The processor time of a one-turn sample with a language model, against a bare `openai` loop.

The server is a stand-in in a process of its own. Start-up is left out, by taking the difference
between a long and a short run.
"""

import asyncio
import json
import resource
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import TRIALYARD, Table

from trialyard import records

FEW, MANY = 200, 2_200
AT_ONCE = (16, 64)

_PROJECT = """
actor_classes:
  - {name: pupil, observation: {space: trialyard.v1.Value}, action: {space: trialyard.v1.Value}}
implementations:
  environments: {quiz: "quiz:quiz"}
  actors:
    model: {run: "llm:stand-in", base_url: "URL", answer: text, prompt: Add., concurrency: AT_ONCE}
trial_params:
  environment: {implementation: quiz}
  actors: [{name: solver, actor_class: pupil, implementation: model}]
"""
_QUIZ = """
async def quiz(session):
    session.start([("*", session.config["question"])])
    async for event in session.all_events():
        if event.actions:
            is_right = event.actions[0].action == session.config["answer"]
            session.add_reward(float(is_right), 1.0, ["solver"])
            session.end([("*", "")])
"""
_BARE = """
import asyncio, json, sys
import openai

async def main(url, tasks, at_once):
    rows = map(json.loads, open(tasks))

    async def work():
        for row in rows:
            messages = [
                {"role": "system", "content": "Add."},
                {"role": "user", "content": row["question"]},
            ]
            reply = await client.chat.completions.create(model="stand-in", messages=messages)
            assert reply.choices[0].message.content == row["answer"]

    async with openai.AsyncOpenAI(base_url=url, api_key="unused") as client:
        await asyncio.gather(*(work() for _ in range(int(at_once))))

asyncio.run(main(*sys.argv[1:]))
"""


def measure(table: Table, repeats: int) -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen([sys.executable, __file__], stdout=subprocess.PIPE, text=True) as server,
    ):
        try:
            url = server.stdout.readline().strip()
            for at_once in AT_ONCE:
                folders = (Path(folder) / f"{at_once}-{each}" for each in range(repeats))
                pairs = [_per_sample(each, url, at_once) for each in folders]
                ours, bare = (statistics.median(each) * 1000 for each in zip(*pairs, strict=True))
                case = f"Processor time of a model's sample, {at_once} at once"
                yardstick = f"bare openai: {bare:.2f} ms"
                table.add(case, f"{ours:.2f} ms", yardstick, ours / bare, 2, most=True)
        finally:
            server.terminate()


def _per_sample(folder: Path, url: str, at_once: int) -> tuple[float, float]:
    folder.mkdir()
    project = _PROJECT.replace("URL", url).replace("AT_ONCE", str(at_once))
    (folder / "cogment.yaml").write_text(project)
    (folder / "quiz.py").write_text(_QUIZ)
    ours, bare = {}, {}
    for count in (FEW, MANY):
        tasks, store = folder / f"{count}.jsonl", folder / f"{count}.db"
        rows = ({"id": n, "question": f"{n} + 1", "answer": str(n + 1)} for n in range(count))
        tasks.write_text("".join(f"{json.dumps(row)}\n" for row in rows))
        flags = f"--tasks={tasks}", f"--store={store}", f"--parallel={at_once}"
        ours[count] = _processor_seconds([*TRIALYARD, "run", *flags], folder)
        loop = [sys.executable, "-c", _BARE, url, str(tasks), str(at_once)]
        bare[count] = _processor_seconds(loop, folder)
        with records.open(store) as opened:
            assert sum(each.returns["solver"] for each in opened.trials()) == count
    return (ours[MANY] - ours[FEW]) / (MANY - FEW), (bare[MANY] - bare[FEW]) / (MANY - FEW)


def _processor_seconds(command: list[str], folder: Path) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(command, cwd=folder, stdout=subprocess.DEVNULL, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


async def _answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    while await reader.readline():
        headers = (await reader.readuntil(b"\r\n\r\n")).lower()
        size = int(headers.partition(b"content-length:")[2].split()[0])
        question = json.loads(await reader.readexactly(size))["messages"][-1]["content"]
        message = {"role": "assistant", "content": str(sum(map(int, question.split(" + "))))}
        body = json.dumps(
            {
                "choices": [{"index": 0, "message": message, "finish_reason": "stop"}],
                "usage": {"prompt_tokens": 20, "completion_tokens": 2, "total_tokens": 22},
            }
        )
        head = f"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: {len(body)}"
        writer.write(f"{head}\r\n\r\n{body}".encode())
    writer.close()


async def _serve() -> None:
    server = await asyncio.start_server(_answer, "127.0.0.1", 0)
    print(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1", flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(_serve())
