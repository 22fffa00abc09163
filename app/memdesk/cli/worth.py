"""Printing the figures about whether memdesk helps."""

from datetime import datetime

from memdesk.cli.invocation import Invocation
from memdesk.config.zones import zone_of
from memdesk.model.worth import HEADINGS, Worth
from memdesk.text.strings import one_line


def print_worth(cli: Invocation, found: Worth, *, limit: int | None = None, moments: bool = False) -> None:
    """Print up to `limit` figures of each topic and, with `moments`, what each one counts."""
    zone = zone_of(cli.caller)
    for topic, figures in found.by_topic().items():
        cli.say(f"\n{HEADINGS[topic]}", bold=True)
        for figure in figures[:limit]:
            cli.say(f"  {one_line(figure.title)}{f'  ({one_line(figure.record)})' if figure.record else ''}")
            cli.say(f"    {figure.summary}")
            for one in figure.moments if moments else ():
                turn = one.session[:13] + one.turn.removeprefix(one.session)
                when = f"{datetime.fromtimestamp(one.at, zone):%Y-%m-%d %H:%M}"
                cells = (when, f"{turn:<17}", f"{one.label:<7}", one.record, one_line(one.text, 160))
                cli.say("      " + "  ".join(filter(None, cells)), dim=True)
        if limit and len(figures) > limit:
            cli.say(f"  and {len(figures) - limit:,} more", dim=True)
    for note in filter(None, (*found.notes, found.notice)):
        cli.say(note, dim=True)
    if moments and found.notice:
        cli.say("\nRead around one: memdesk history --show SESSION:TURN", dim=True)
