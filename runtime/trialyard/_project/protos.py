"""The compiler of a project's protos, and its cache of generated modules and comments."""

import hashlib
import importlib.metadata
import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath

from google.protobuf.descriptor_pb2 import FileDescriptorSet

from trialyard._base.errors import suggest
from trialyard._base.locations import GENERATED
from trialyard._base.text import UNDECODABLE, decode_text
from trialyard._config.nodes import Node
from trialyard._config.problems import ProblemList, shown
from trialyard._config.scalars import quoted
from trialyard._project.proto_comments import comments_of
from trialyard._project.yaml_reader import FENCE_ADVICE, ODD_SPACE, ODD_SPACE_ADVICE
from trialyard._wire import value_pb2

_Comments = dict[str, dict[str, str]]
"""By the name of a proto file, then by the full name of a declaration in it."""

# These have modules already, which generated ones must not shadow.
_PROVIDED = ("google/protobuf/", "trialyard/_wire/")
_STAMP = "sources.sha256"
_COMMENTS = "comments.json"
_SOURCE_INFO = "source-info.bin"
_STRING_OR_COMMENT = re.compile(
    r"""("(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*')|//[^\n]*|/\*.*?(?:\*/|\Z)""", re.DOTALL
)
_IMPORT = re.compile(r"""\bimport\s*(?:(?:public|weak)\s*)?["']([^"'\n]+)["']""")
_COMPILER_ERROR = re.compile(r"(?:\./)?(.+?\.proto):(?:([0-9]+):[0-9]+:)? (.+)")


@dataclass(frozen=True, slots=True)
class Proto:
    """One proto file of a project."""

    name: str
    """Its path from the include root, which is how other protos import it."""
    path: Path
    source: bytes
    comments: Mapping[str, str] = field(default_factory=dict)
    """By the full name of what they describe. The generated module has none of them."""

    @property
    def module(self) -> str:
        return module_name(self.name)

    @property
    def outputs(self) -> tuple[Path, Path]:
        """The paths of its generated module and of that module's stub."""
        stem = self.module.replace(".", "/")
        return Path(f"{stem}.py"), Path(f"{stem}.pyi")


def module_name(proto_name: str) -> str:
    return proto_name.removesuffix(".proto").replace("-", "_").replace("/", ".") + "_pb2"


def compile_protos(
    root: Path, listed: Mapping[str, Node], report: ProblemList
) -> list[Proto] | None:
    """Bring the generated folder up to date. Return the protos, or None after a mistake."""
    mistakes = len(report)
    try:
        protos = _gather(root, listed, report)
        if protos or (root / GENERATED).exists():
            comments = _refresh(root, protos, report)
            protos = [replace(each, comments=comments.get(each.name, {})) for each in protos]
    except OSError as error:
        where = shown(error.filename or root)
        report.add(where, f"the protos cannot be compiled: {error.strerror}.")
        return None
    return protos if len(report) == mistakes else None


def _own_folder(root: Path) -> Path:
    """The project's `.trialyard` folder, which git ignores."""
    folder = root / GENERATED.parent
    folder.mkdir(exist_ok=True)
    if not (folder / ".gitignore").exists():
        (folder / ".gitignore").write_text("*\n")
    return folder


def _gather(root: Path, listed: Mapping[str, Node], report: ProblemList) -> list[Proto]:
    """The listed protos and all that they import."""
    paths = {}
    for written, node in listed.items():
        path = Path(os.path.normpath(root / written.replace("\\", "/")))
        if not path.is_relative_to(root):
            report.add(node.where, f'"{written}" is outside the project. Move or link it inside.')
        elif not path.is_file():
            nearby = [*root.glob("*.proto"), *root.glob("*/*.proto")]
            hint = suggest(written, sorted(each.relative_to(root).as_posix() for each in nearby))
            report.add(node.where, f'there is no file "{written}". {hint}')
        else:
            paths[path] = node.where
    in_proto_folder = all(path.is_relative_to(root / "proto") for path in paths)
    include = root / "proto" if in_proto_folder else root
    pending = [(path.relative_to(include).as_posix(), where) for path, where in paths.items()]
    protos: dict[str, Proto] = {}
    for name, where in pending:
        if name in protos or name.startswith(_PROVIDED):
            continue
        if mistake := _naming_mistake(name):
            report.add(where, mistake)
            continue
        path = include / name
        try:
            text = decode_text(path.read_bytes(), "surrogateescape")
        except UnicodeDecodeError:
            report.add(f"{shown(path)}:1", UNDECODABLE)
            continue
        text = _STRING_OR_COMMENT.sub(lambda found: found[1] or _as_unicode(found[0]), text)
        protos[name] = Proto(name, path, text.encode(errors="surrogateescape"))
        code = _STRING_OR_COMMENT.sub(lambda found: found[1] or " ", text)
        # The compiler reports, with its line, an import that is passed over here.
        pending += [(each, shown(path)) for each in _IMPORT.findall(code) if _is_in(include, each)]
    return list(protos.values())


def _as_unicode(comment: str) -> str:
    """Replace the bytes that are not UTF-8, which protobuf may refuse in source info."""
    return comment.encode(errors="surrogateescape").decode(errors="replace")


def _is_in(folder: Path, name: str) -> bool:
    path = PurePosixPath(name)
    is_plain = str(path) == name and not path.is_absolute() and ".." not in path.parts
    return is_plain and (folder / name).is_file()


def _naming_mistake(name: str) -> str:
    parts = module_name(name).split(".")
    if not name.endswith(".proto"):
        return f'"{name}" does not end in ".proto". Rename it.'
    if parts[0] == "trialyard":
        return f'"{name}" would hide the trialyard package. Move it to another folder.'
    if not all(part.isidentifier() for part in parts):
        return f'Python could not import "{name}". Name it with letters, digits and "_".'
    return ""


def _refresh(root: Path, protos: list[Proto], report: ProblemList) -> _Comments:
    """Compile the protos unless the cache is up to date, and return their comments."""
    generated = root / GENERATED
    outputs = {output for proto in protos for output in proto.outputs}
    stamp = _fingerprint(protos)
    is_complete = all((generated / each).exists() for each in (*outputs, Path(_STAMP)))
    has_modules = is_complete and (generated / _STAMP).read_bytes() == stamp.encode()
    if has_modules and (comments := _cached_comments(generated, stamp)) is not None:
        return comments
    # A read-only project whose cache lacks only the comments must still load.
    is_read_only = has_modules and not os.access(generated, os.W_OK)
    parent = None if is_read_only else _own_folder(root)
    with tempfile.TemporaryDirectory(prefix="compiling-", dir=parent) as folder:
        scratch = Path(folder)
        if protos and not _run_compiler(protos, scratch, report):
            return {}
        comments = _compiled_comments(protos, scratch) if protos else {}
        if is_read_only:
            return comments
        # Each file is replaced in one step, the stamp last, so a reader never sees half of one.
        for output in outputs:
            _publish(scratch / output, generated / output)
        for old in [*generated.rglob("*_pb2.py"), *generated.rglob("*_pb2.pyi")]:
            if old.relative_to(generated) not in outputs:
                old.unlink(missing_ok=True)
        for name, text in {_COMMENTS: json.dumps({stamp: comments}), _STAMP: stamp}.items():
            (scratch / name).write_text(text)
            _publish(scratch / name, generated / name)
    return comments


def _cached_comments(generated: Path, stamp: str) -> _Comments | None:
    """The comments are filed under the stamp, since release 1 renews the modules without them."""
    try:
        comments: _Comments | None = json.loads((generated / _COMMENTS).read_bytes()).get(stamp)
    except (FileNotFoundError, ValueError):
        return None
    return comments


def _compiled_comments(protos: list[Proto], scratch: Path) -> _Comments:
    files = FileDescriptorSet.FromString((scratch / _SOURCE_INFO).read_bytes()).file
    sources = {proto.name: proto.source for proto in protos}
    return {file.name: comments_of(file, sources[file.name]) for file in files}


def _fingerprint(protos: list[Proto]) -> str:
    compiler = importlib.metadata.version("grpcio-tools")
    inputs = (compiler, sorted((proto.name, proto.source) for proto in protos))
    return hashlib.sha256(repr(inputs).encode()).hexdigest()


def _publish(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    source.replace(target)
    forget_bytecode(target)


def forget_bytecode(module_file: Path) -> None:
    """Delete cached bytecode, which Python trusts if a source keeps its size and its second."""
    for cached in module_file.parent.glob(f"__pycache__/{module_file.stem}.*.pyc"):
        cached.unlink(missing_ok=True)


def _run_compiler(protos: list[Proto], scratch: Path, report: ProblemList) -> bool:
    """Compile UTF-8 copies by relative paths, so the project's own path may hold anything."""
    for proto in protos:
        (scratch / proto.name).parent.mkdir(parents=True, exist_ok=True)
        (scratch / proto.name).write_bytes(proto.source)
    provided = FileDescriptorSet()
    value_pb2.DESCRIPTOR.CopyToProto(provided.file.add())
    (scratch / "provided.bin").write_bytes(provided.SerializeToString())
    # In a process of its own, since the compiler writes its errors straight to the terminal.
    command = [sys.executable, "-P", "-m", "grpc_tools.protoc", "-I."]
    command += ["--descriptor_set_in=provided.bin", "--python_out=.", "--pyi_out=."]
    command += [f"--descriptor_set_out={_SOURCE_INFO}", "--include_source_info"]

    def errors(*batch: Proto) -> str | None:
        names = [f"./{proto.name}" for proto in batch]
        result = subprocess.run(command + names, cwd=scratch, capture_output=True)
        return result.stderr.decode(errors="replace") if result.returncode else None

    if (output := errors(*protos)) is None:
        return True
    if len(protos) > 1:  # The compiler stops at the first file that fails.
        output += "".join(errors(proto) or "" for proto in protos)
    _report_errors(output, {proto.name: proto for proto in protos}, report)
    return False


def _report_errors(output: str, protos: Mapping[str, Proto], report: ProblemList) -> None:
    matches = [found for line in output.splitlines() if (found := _COMPILER_ERROR.fullmatch(line))]
    errors = [m.groups() for m in matches if m[1] in protos and not m[3].startswith("warning:")]
    for name, line, message in errors:
        if failed := re.fullmatch(r'Import "(.*)" was not found or had errors\.', message):
            if failed[1] in protos:
                continue
            include = protos[name].path.parents[name.count("/")]
            message = f'there is no "{failed[1]}" to import. Paths start at "{shown(include)}".'
        number = int(line or 1)
        source = b"".join(protos[name].source.split(b"\n")[number - 1 : number])
        report.add(f"{shown(protos[name].path)}:{number}", _stray_character(source) or message)
    if not errors:
        first = next(iter(protos.values()))
        report.add(shown(first.path), f"the proto compiler failed: {output.strip()}")


def _stray_character(line: bytes) -> str:
    """Name a character that has no place in this line. protoc gives only its bytes' numbers."""
    code = _STRING_OR_COMMENT.sub(" ", line.decode(errors="replace"))
    if ODD_SPACE.search(code):
        return ODD_SPACE_ADVICE
    if code.lstrip().startswith("```"):
        return FENCE_ADVICE
    if stray := next((each for each in code if not each.isascii()), ""):
        return f"{quoted(stray)} is only allowed in a comment or within straight quotes."
    return ""
