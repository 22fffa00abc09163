"""Running the backstops by hand. Both also run by themselves, off the Stop hook."""

import click

from memdesk.cli.shell import Shell, json_option
from memdesk.model.text import count
from memdesk.review.dispose import require_reviewer
from memdesk.review.orphan_cap import apply_cap, reason_for
from memdesk.review.reap import reap

apply_option = click.option("--apply", is_flag=True, help="Do it. Without this, it is a dry run.")


@click.command()
@apply_option
@json_option
@click.pass_obj
def reap_command(shell: Shell, apply: bool, as_json: bool) -> None:
    """It never touches a candidate, a disposition or a record, and the dashboards keep their totals.

    Example: memdesk reap --apply
    """
    receipt = reap(shell.desk, apply=apply)
    if as_json:
        shell.json({"applied": apply, "pruned": receipt})
        return
    going = [f"  {number:,} {name}" for name, number in receipt.items() if number]
    kept = f"Activity is kept for {count(shell.desk.settings.activity_days, 'day')}."
    heading = "Pruned:" if apply else "With --apply, this would prune:"
    shell.say("\n".join([heading, *going, kept] if going else [f"There is nothing to prune. {kept}"]))


@click.command()
@apply_option
@json_option
@click.pass_obj
def orphan_cap_command(shell: Shell, apply: bool, as_json: bool) -> None:
    """A session's start offers what earlier sessions left. `dispose SESSION --reopen` brings a capped one back.

    Example: memdesk orphan-cap
    """
    desk = shell.desk
    if apply:
        require_reviewer(desk)
    found = [
        {"session": one.session, "id": one.label, "reason": reason_for(one), "title": one.draft.title}
        for one in apply_cap(desk, apply=apply)
    ]
    days = desk.settings.orphan_cap_days
    if as_json:
        shell.json({"applied": apply, "on": desk.settings.orphan_cap, "days": days, "candidates": found})
    elif not desk.settings.orphan_cap:
        shell.say("The orphan cap is off. `memdesk config orphan_cap` says why.")
    elif not found:
        shell.say(f"No pending candidate has been offered on {count(days, 'day')}.")
    else:
        shell.table(
            ("session", "id", "why", "title"), ((c["session"][:8], c["id"], c["reason"], c["title"]) for c in found)
        )
        shell.say(f"{'Ignored' if apply else 'With --apply, this would ignore'} {count(len(found), 'candidate')}.")
