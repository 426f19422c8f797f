#!/usr/bin/env bash
# Runs the tests that CI has no time for, each set in a venv of its own under .venv-all/:
#   3.11, 3.13      the whole suite on that Python
#   oldest          the base package's tests on 3.11, with no extra, at the lower bounds
#   oldest-extras   the suite on 3.11, with every extra but minari at its lower bounds
#   oldest-minari   the array exports' tests, with that extra, which needs NumPy 2, at its own
# Usage: scripts/test_all.sh [SET]... [-- PYTEST ARGUMENTS]
set -euo pipefail
cd "$(dirname "$0")/.."

BASE_TESTS=(tests/{core,behaviour,links,project,testing,cogment,cli} --ignore tests/links/access)
# These need the gym extra.
BASE_TESTS+=(--deselect tests/behaviour/test_pictures.py::test_a_hosted_environment_is_drawn)
BASE_TESTS+=(--deselect tests/cli/test_human.py::test_two_people_share_a_hosted_game)
BASE_TESTS+=(--deselect tests/cli/test_check.py::test_an_observation_outside_a_hosted_space)
BASE_TESTS+=(--ignore tests/project/test_array_spaces.py)
BASE_TESTS+=(
    --deselect=tests/project/test_two_projects.py::test_{each_copy_builds,a_missing_hosted,a_copy_on}
)
TEST_TOOLS=(hypothesis numpy pytest pytest-asyncio pytest-timeout pytest-xdist)
EXTRAS_TEST_TOOLS=(ale-py hatchling pandas pillow playwright pymunk scipy torch==2.13.0 trustme)
OLDEST_EXTRAS=metrics,ray,llm,gym,data,fast,web,textarena
MINARI_TESTS=(tests/store/test_array_exports.py)

# OpenEnv, MCP, MiniGrid and Minari need more than our lower bounds, so oldest-extras lacks them.
NEED_NEWER=(
    '-k=not minari'
    '--deselect=tests/test_docs.py::test_examples_run[offline.md]'
    '--deselect=tests/test_docs.py::test_examples_run[agents.md]'
    --ignore=tests/web/test_mcp_clients.py
    --ignore=tests/hosted/test_minigrid.py
    '--deselect=tests/vector/test_foreign.py::test_what_cannot_play_is_refused[keywords4'
    --ignore=tests/{web/test_openenv,web/test_own_instances,hosted/test_openenv_blame}.py
    --deselect=tests/hosted/test_openenv.py::test_{a_class,tools,overridden_async_methods}
    --deselect=tests/hosted/test_openenv.py::test_{a_stock_server,a_dropped_connection}
    --deselect=tests/hosted/llm/test_answering.py::test_{a_hosted_environments_own,a_fallback_calls_no_hosted}
    --deselect=tests/wrappers/test_spaces.py::test_values_with_only_a_schema_can_be_sampled
    --deselect=tests/wrappers/test_trl.py::test_a_hosted_tool_is_called
    '--deselect=tests/wrappers/test_trl.py::test_tools_are_typed_and_documented[openenv:stock_guests'
)

find_python() {
    # A pyenv shim is on PATH even when its version is not selected, so each candidate is tried.
    local candidate root
    root=$(pyenv root 2>/dev/null || true)
    for candidate in $(type -ap "python$1") "$root"/versions/"$1".*/bin/python; do
        if "$candidate" -c 'import ensurepip' 2>/dev/null; then
            echo "$candidate"
            return
        fi
    done
    echo "Python $1 is neither on PATH nor in pyenv. Try: pyenv install $1" >&2
    return 1
}

oldest_versions() {
    "$1" -c '
import tomllib
with open("pyproject.toml", "rb") as file:
    project = tomllib.load(file)["project"]
for requirement in sum(project["optional-dependencies"].values(), project["dependencies"]):
    if not requirement.startswith("trialyard["):
        print(requirement.replace(">=", "=="))'
}

build() {
    local venv=.venv-all/$1 python packages=(-e .)
    cat pyproject.toml scripts/test_all.sh | cmp -s - "$venv/built-from" && return
    python=$(find_python "${1/oldest*/3.11}") || return
    test -x "$venv/bin/pip" || "$python" -m venv "$venv" || return
    if [[ $1 == oldest* ]]; then
        [[ $1 == oldest-extras ]] && packages=(-e ".[$OLDEST_EXTRAS]" "${EXTRAS_TEST_TOOLS[@]}")
        oldest_versions "$python" >"$venv/oldest.txt" || return
        if [[ $1 == oldest-minari ]]; then
            packages=(-e '.[minari,gym]')
            sed -i.bak 's/^numpy==.*/numpy==2.0.0/' "$venv/oldest.txt"
        fi
        "$venv/bin/pip" install -q -c "$venv/oldest.txt" "${packages[@]}" "${TEST_TOOLS[@]}" ||
            return
    else
        "$venv/bin/pip" install -q -e '.[dev]' || return
    fi
    cat pyproject.toml scripts/test_all.sh >"$venv/built-from"
}

sets=()
while [[ $# -gt 0 && $1 != -- ]]; do
    sets+=("$1")
    shift
done
[[ $# -gt 0 ]] && shift
[[ ${#sets[@]} -gt 0 ]] || sets=(3.11 3.13 oldest oldest-extras oldest-minari)

failed=()
for set in "${sets[@]}"; do
    echo "== $set"
    arguments=("$@")
    if [[ $# -eq 0 ]]; then
        arguments=(-n 4)
        [[ $set == oldest ]] && arguments+=("${BASE_TESTS[@]}")
        [[ $set == oldest-minari ]] && arguments+=("${MINARI_TESTS[@]}")
    fi
    if [[ $set == oldest-extras ]]; then
        echo "Left out, since they need OpenEnv, MCP, MiniGrid or Minari:"
        printf '  %s\n' "${NEED_NEWER[@]#*=}"
        arguments+=("${NEED_NEWER[@]}")
    fi
    [[ $set != 3.* ]] || make -s mcp2
    build "$set" && ".venv-all/$set/bin/pytest" -q "${arguments[@]}" || failed+=("$set")
done

if [[ ${#failed[@]} -gt 0 ]]; then
    echo "Failed: ${failed[*]}" >&2
    exit 1
fi
echo "Passed: ${sets[*]}"
