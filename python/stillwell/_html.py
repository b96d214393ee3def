"""HTML for notebooks. All text is escaped here."""

from collections.abc import Iterable, Mapping, Sequence
from html import escape
from typing import Any

_LEFT = 'style="text-align: left"'


def brief(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.6g}"
    if isinstance(value, int) and not isinstance(value, bool):
        return f"{value:,}"
    if isinstance(value, list):
        rest = [f"... {len(value):,} in all"] if len(value) > 8 else []
        return f"[{', '.join([*map(brief, value[:8]), *rest])}]"
    if isinstance(value, Mapping):
        return "{" + brief([f"{name}: {brief(item)}" for name, item in value.items()])[1:-1] + "}"
    return str(value)


def link(url: str) -> str:
    return f'<a href="{escape(url)}" target="_blank">{escape(url)}</a>'


def table(title: str, head: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    def line(tag: str, cells: Sequence[Any]) -> str:
        return f"<tr>{''.join(f'<{tag} {_LEFT}>{escape(brief(it))}</{tag}>' for it in cells)}</tr>"

    body = "".join(line("td", row) for row in rows)
    return (
        f"<p>{escape(title)}</p>"
        f"<table><thead>{line('th', head)}</thead><tbody>{body}</tbody></table>"
    )


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
