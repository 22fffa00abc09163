"""A record's Markdown as paragraphs. Links and HTML are shown as the text that they are."""

from collections.abc import Iterator, Sequence

from markdown_it import MarkdownIt
from markdown_it.token import Token
from textual.content import Content

from memdesk.console.blocks import GAP, Block, barred
from memdesk.console.ink import ACCENT, CODE, FAINT, MUTED, ink

_PARSER = MarkdownIt("commonmark", {"html": False}).disable("reference")
_STYLES = {"strong": "bold", "em": "italic", "link": "underline"}


def markdown(text: str) -> Iterator[Block]:
    indents: list[str] = []
    bullet, style = "", ""
    for number, token in enumerate(_PARSER.parse(text)):
        if number and token.level == 0 and token.nesting >= 0:
            yield GAP
        hang = "".join(indents)
        match token.type:
            case "list_item_open":
                bullet = f"{token.info}. " if token.info else "• "
                indents.append(" " * len(bullet))
            case "blockquote_open":
                indents.append("▏ ")
            case "list_item_close" | "blockquote_close":
                indents.pop()
                bullet = ""
            case "heading_open" | "heading_close":
                style = f"bold {ACCENT}" if token.nesting > 0 else ""
            case "inline":
                lead = hang[: len(hang) - len(bullet)] + bullet
                yield Block(_inline(token.children or (), style), ink((lead, MUTED)), ink((hang, MUTED)))
                bullet = ""
            case "fence" | "code_block":
                yield barred(ink((token.content.rstrip("\n"), CODE)), (f"{hang}▏ ", FAINT))
            case "hr":
                yield Block(ink(("────────", FAINT)))


def _inline(tokens: Sequence[Token], base: str) -> Content:
    parts, styles, address = [], [base], ""
    for token in tokens:
        style = " ".join(styles).strip()
        if token.nesting > 0:
            styles.append(_STYLES.get(token.type.removesuffix("_open"), ""))
            address = str(token.attrs["href"]) if token.type == "link_open" and token.info != "auto" else address
        elif token.nesting < 0:
            styles.pop()
            if token.type == "link_close" and address:
                parts.append((f" ({address})", MUTED))
                address = ""
        elif token.type.endswith("break"):
            parts.append(("\n", ""))
        elif token.type == "image":
            parts.append((f"{token.content} ({token.attrs['src']})", MUTED))
        else:
            parts.append((token.content, CODE if token.type == "code_inline" else style))
    return ink(*parts)
