import shutil
import subprocess
import sys

import pytest

from trialyard._project import Project, prepare_imports

GENERATED = ".trialyard/generated"


def generated(folder):
    files = folder.path(GENERATED).rglob("*_pb2.py*")
    names = (str(f.relative_to(folder.path(GENERATED))) for f in files if f.suffix != ".pyc")
    return sorted(name.replace(folder.name, "GAME") for name in names)


def test_compiled_again_only_after_a_change_and_stale_modules_go(folder):
    folder.write("proto/GAME_part.proto", 'syntax = "proto3"; message Before {}')
    folder.edit("enum Move", 'import "GAME_part.proto";\nenum Move', "proto/GAME.proto")
    folder.append("a mistake: elsewhere\n")
    module = folder.path(f"{GENERATED}/GAME_part_pb2.py")
    prepare_imports(folder.path("cogment.yaml"))
    first = module.stat().st_ino
    prepare_imports(folder.path("cogment.yaml"))
    assert module.stat().st_ino == first

    folder.edit("Before", "After", "proto/GAME_part.proto")
    prepare_imports(folder.path("cogment.yaml"))
    assert "class After" in module.with_suffix(".pyi").read_text()

    folder.edit('import "GAME_part', '// import "GAME_part', "proto/GAME.proto")
    prepare_imports(folder.path("cogment.yaml"))
    assert generated(folder) == ["GAME_pb2.py", "GAME_pb2.pyi"]
    assert folder.read(".trialyard/.gitignore") == "*\n"


def test_compiler_errors_have_lines_and_do_not_hide_other_mistakes(folder):
    folder.edit("Move move", "Mov move", "proto/GAME.proto")
    folder.write("proto/GAME_2.proto", 'syntax = "proto3";\nimport "absent.proto";\n')
    folder.edit("GAME.proto]", "GAME.proto, proto/GAME_2.proto, proto/GAME_2.prot]")
    folder.edit("max_ticks: 100", "max_ticks: many")
    assert folder.mistakes() == [
        'cogment.yaml:2: there is no file "proto/GAME_2.prot". Did you mean "proto/GAME_2.proto"?',
        'cogment.yaml:15: "max_ticks" must be a whole number, not "many".',
        'proto/GAME.proto:9: "Mov" is not defined.',
        'proto/GAME_2.proto:2: there is no "absent.proto" to import. Paths start at "proto".',
    ]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_proto_saved_on_windows(folder, encoding):
    proto = folder.path("proto/GAME.proto")
    proto.write_bytes(f"// Règles\n{proto.read_text()}".replace("\n", "\r\n").encode(encoding))
    folder.edit("proto/GAME", "proto\\GAME")
    assert folder.load().resolve().environment.config_type == f"{folder.name}.Rules"


def test_a_proto_inside_a_package_of_the_project(folder):
    folder.write("GAME_pack/__init__.py", "")
    folder.path("proto/GAME.proto").rename(folder.path("GAME_pack/data.proto"))
    folder.edit("proto/GAME.proto", "GAME_pack/data.proto")
    folder.edit("import GAME_pb2", "from GAME_pack import data_pb2", "GAME.py")
    assert list(folder.load().catalog().environments) == ["table"]


def test_generated_code_never_shadows_trialyard(folder):
    folder.write("proto/trialyard/_wire/value.proto", "not even read")
    folder.edit("GAME.proto]", "GAME.proto, proto/trialyard/_wire/value.proto]")
    folder.load()
    assert generated(folder) == ["GAME_pb2.py", "GAME_pb2.pyi"]


def test_an_identical_copy_loads_and_a_different_one_clashes(folder, tmp_path):
    folder.load().catalog()
    copy = shutil.copytree(folder.root, tmp_path / "copy")
    assert Project.load(copy).catalog().actors.keys() == folder.load().catalog().actors.keys()

    (copy / f"{folder.name}.py").write_text("async def play(session): return 1\n")
    [mistake] = folder.mistakes(lambda: Project.load(copy))
    assert 'module "GAME" clashes' in mistake
    assert "Start a new process" in mistake

    folder.edit("uint32 tick", "uint64 tick", "proto/GAME.proto")
    [mistake] = folder.mistakes()
    assert mistake.startswith("proto/GAME.proto:1: this proto clashes")
    assert "Start a new process" in mistake


@pytest.mark.process
def test_several_processes_load_one_project_at_once(folder):
    code = (
        "import sys; from trialyard._project import Project; Project.load().catalog();"
        "print([name for name in ('grpc', 'grpc_tools', 'rich', 'proto') if name in sys.modules])"
    )
    command = [sys.executable, "-c", code]
    processes = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for _ in range(3)]
    assert [process.communicate()[0] for process in processes] == ["[]\n"] * 3


@pytest.mark.parametrize(
    ("written", "cause"),
    [
        ("uint32\u00a0tick", "this line has a no-break or invisible space. Type a plain one."),
        ("uint32 durée", '"é" is only allowed in a comment or within straight quotes.'),
    ],
)
def test_a_stray_character_is_named_once(folder, written, cause):
    folder.edit("uint32 tick", written, "proto/GAME.proto")
    assert folder.mistakes() == [f"proto/GAME.proto:8: {cause}"]
