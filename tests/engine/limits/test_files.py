"""Files far past a limit are refused within the cap on memory."""

import pytest


def bomb(seed, levels):
    lines = [f"x{i}: &x{i} [{', '.join([f'*x{i - 1}'] * 10)}]" for i in range(1, levels)]
    return "\n".join([f"x0: &x0 {seed}", *lines])


def crowd(count):
    actors = "".join(f"    - {{name: a{i}, actor_class: player}}\n" for i in range(count))
    return f"  crowd:\n   extends: default\n   actors:\n{actors}"


ADDITIONS = {
    "NESTING": "x: " + "[" * 500_000,
    "YAML_VALUES": bomb("a", 30),
    "YAML_TEXT_BYTES": bomb("a" * 100_000, 30),
    "ACTORS": crowd(50),
}


@pytest.mark.parametrize("limit", ADDITIONS)
def test_a_project_file(project, capped, limit):
    with (project / "cogment.yaml").open("a") as file:
        file.write(ADDITIONS[limit])
    done = capped("check", ACTORS=50)
    assert done.returncode in (1, 2)
    assert f"(TRIALYARD_MAX_{limit})" in done.stdout + done.stderr


@pytest.mark.parametrize(("name", "limit"), [("cogment.yaml", "YAML"), ("news.jsonl", "EVENT")])
def test_a_file_larger_than_the_memory(project, capped, name, limit):
    with (project / name).open("ab") as file:
        file.truncate(2**32)
    done = capped("run", "--set", "sources=[{name: news, file: news.jsonl, every: 1 tick}]")
    assert f"1 MiB (TRIALYARD_MAX_{limit}_BYTES)" in done.stdout + done.stderr


def test_a_project_too_large_for_ray_is_refused_before_ray_starts(project, capped):
    with (project / "corpus.bin").open("wb") as file:
        file.truncate(2**32)
    done = capped("run", "--ray")
    assert done.returncode == 2
    for words in ("100 MiB (TRIALYARD_MAX_PROJECT_BYTES)", "corpus.bin", ".rayignore"):
        assert words in done.stderr


def test_a_raised_limit_lets_the_file_in(project, capped):
    with (project / "cogment.yaml").open("a") as file:
        file.write(f"# {'x' * 1000}\n")
    assert capped("scenarios", YAML_BYTES=1000).returncode == 2
    assert capped("scenarios", YAML_BYTES="2KiB").returncode == 0
