"""Builds HTML as a tree, so that text is escaped when it is written and can never be markup."""

from collections.abc import Iterable
from xml.etree.ElementTree import Element

Content = Element | str | Iterable["Content"] | None


def node(name: str, *children: Content, **attributes: object) -> Element:
    """`name` may have classes, as in "div.card.wide". An attribute's `_` is written as `-`."""
    tag, *classes = name.split(".")
    element = Element(tag, {"class": " ".join(classes)} if classes else {})
    for key, value in attributes.items():
        if value is not None:
            element.set(key.replace("_", "-"), str(value))
    _append(element, children)
    return element


def _append(parent: Element, content: Content) -> None:
    if isinstance(content, Element):
        parent.append(content)
    elif not isinstance(content, str):
        for each in content or ():
            _append(parent, each)
    elif len(parent):
        parent[-1].tail = (parent[-1].tail or "") + content
    else:
        parent.text = (parent.text or "") + content
