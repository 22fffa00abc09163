"""The dialog that shows the conversation around a candidate's quote."""

import re
from collections.abc import Sequence

from memdesk.console.dialogs import Reader
from memdesk.console.styled_text import format_time, pane_title, styled
from memdesk.console.theme import ACCENT, BAD, CODE, FAINT, MUTED
from memdesk.console.widgets.text_pane import GAP, Block, clip
from memdesk.model.candidates import Candidate
from memdesk.model.conversation import Turn
from memdesk.text.strings import one_line

_SPEAKERS = {"user": ("you", f"bold {ACCENT}"), "assistant": ("agent", CODE)}
_MAX_SAID = 1500
_MAX_OUTPUT = 200


def turns_dialog(candidate: Candidate, turns: Sequence[Turn], place: int) -> Reader:
    blocks = turn_blocks(turns, place, re.compile(r"\s+".join(map(re.escape, candidate.evidence.split()))))
    when = format_time(turns[place].at, "%Y-%m-%d %H:%M") if turns[place].at else ""
    return Reader(pane_title(f"Around the quote of {candidate.label}", when), blocks, start=2 * place)


def turn_blocks(turns: Sequence[Turn], place: int, marked: re.Pattern[str]) -> list[Block]:
    """Two blocks for each turn. The one in `place` is shown whole, with a bar beside it."""
    blocks: list[Block] = []
    for at, turn in enumerate(turns):
        bar = ("▌", ACCENT) if at == place else " "
        limit = None if at == place else _MAX_OUTPUT if turn.role == "tool" else _MAX_SAID
        brief = turn.role == "tool" and at != place
        text = styled(one_line(turn.text, _MAX_OUTPUT) if brief else clip(turn.text.strip(), limit))
        if turn.role == "tool":
            call = styled(clip(turn.command or turn.file, limit))
            text = styled(call, "\n" if call.plain and text.plain else "", text.stylize(BAD if turn.failed else FAINT))
        if at == place:
            text = text.highlight_regex(marked, style="bold reverse")
        name, style = _SPEAKERS.get(turn.role, (turn.tool, MUTED))
        blocks += [Block(text, styled(bar, (f"{name[:6]:<7}", style)), styled(bar, " " * 7)), GAP]
    return blocks
