"""Warnings of comments on an action's fields that look like rules, and cannot be applied."""

import re
from collections.abc import Collection, Iterator
from typing import Any

from google.protobuf.descriptor import FileDescriptor

from trialyard._base.errors import Problem
from trialyard._config.problems import shown
from trialyard._project.protos import Proto
from trialyard._spaces.descriptors import message_model, messages_in


def unapplied_rules(
    proto: Proto, file: FileDescriptor, in_actions: Collection[Any]
) -> Iterator[Problem]:
    for message in filter(in_actions.__contains__, messages_in([file])):
        for name, mistake in message_model(message).bad_rules:
            text = proto.path.read_text(errors="replace")
            number = message.fields_by_name[name].number
            found = re.search(rf"(?s)message\s+{message.name}\b.*?\b{name}\s*=\s*{number}\b", text)
            line = text.count("\n", 0, found.end() if found else 0) + 1
            where = f"{shown(proto.path)}:{line}"
            yield Problem(where, f'on "{name}", {mistake.rstrip()} It is left as a comment.')
