"""Plays rock-paper-scissors with one actor in another process, over gRPC."""

import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent


def trialyard(*arguments: str) -> list[str]:
    print("$ trialyard", *arguments, flush=True)
    return [sys.executable, "-m", "trialyard", *arguments]


def main() -> int:
    serve = trialyard("serve", "copycat", "--port", "0")
    with subprocess.Popen(serve, cwd=ROOT, stdout=subprocess.PIPE, text=True) as service:
        try:
            listening = service.stdout.readline()
            print(listening, flush=True)
            if not listening:
                return service.wait()
            remote = f"bo=copycat@{listening.split()[-1]}"
            run = trialyard("run", "--trials", "200", "--seed", "1", "--actor", remote)
            return subprocess.run(run, cwd=ROOT, check=False).returncode
        finally:
            service.terminate()


if __name__ == "__main__":
    sys.exit(main())
