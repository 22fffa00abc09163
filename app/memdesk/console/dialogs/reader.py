"""A text to read, over the screen."""

from collections.abc import Iterable, Sequence

from textual.content import Content

from memdesk.console.bindings import key
from memdesk.console.blocks import GAP, Block, para
from memdesk.console.dialogs.dialog import Dialog
from memdesk.console.ink import BAD, GOOD, MUTED, WARN, ink, joined
from memdesk.console.widgets.reading import Reading
from memdesk.model.activity import Fault
from memdesk.model.text import age


class Reader(Dialog):
    BINDINGS = [key("escape,q,enter,question_mark,ctrl+c", "close", "close", "Close", show=True)]

    def __init__(self, title: Content, blocks: Iterable[Block]) -> None:
        self.reading = Reading()
        super().__init__(title, self.reading)
        self._blocks = blocks

    def on_mount(self) -> None:
        self.reading.show(None, ink(), self._blocks)


def faults_sheet(faults: Sequence[Fault], now: float) -> Reader:
    blocks = [] if faults else [para("There is no open fault.", lead=("✓ ", GOOD)), GAP]
    for fault in faults:
        often = f"{fault.count:,} times" if fault.count > 1 else ""
        sign = ("▲ ", WARN) if fault.quiet else ("✗ ", BAD)
        blocks += [para(joined([(fault.area, "bold"), (age(now - fault.at), MUTED), (often, MUTED)]), lead=sign)]
        blocks += [para(fault.message, lead="  "), GAP]
    return Reader(
        ink("Faults"), [*blocks, para(("`memdesk doctor` checks everything, and says how to mend it.", MUTED))]
    )
