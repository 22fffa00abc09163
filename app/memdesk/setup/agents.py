"""Which coding agents `init` wires, and wiring or unwiring several of them."""

from collections.abc import Callable, Iterator, Sequence

from memdesk.config.caller import Caller
from memdesk.hosts import all_hosts, get_host
from memdesk.hosts.protocol import Host
from memdesk.model.errors import MemdeskError, explain
from memdesk_hooks.paths import DEFAULT_HOST


def wired(caller: Caller) -> list[Host]:
    """List the agents that have memdesk's hooks, and those of which that is unknown since a file is broken."""
    return [host for host in all_hosts() if _may_be_wired(host, caller)]


def choose(caller: Caller, accepts: Callable[[Host], bool] | None) -> list[Host]:
    """Return the agents to wire when the user has named none: those that are wired, and those that they accept.

    With nobody to ask, the default agent is taken. Where it is not on the machine, a first run takes all that are.
    """
    present, default = wired(caller), get_host(DEFAULT_HOST)
    found = [host for host in all_hosts() if host not in present and host.is_present(caller)]
    if not present and len(found) <= 1:
        return found or [default]
    if accepts:
        found = list(filter(accepts, found))
    elif default in found:
        found = [default]
    elif present:
        found = []
    if not present and not found:
        raise MemdeskError("No agent was chosen, so nothing was changed.")
    return [host for host in all_hosts() if host in present + found]


def offers(caller: Caller, chosen: Sequence[Host]) -> list[str]:
    """Name the other agents on this machine, each with the command that wires it."""
    others = (host for host in all_hosts() if host not in chosen and host.is_present(caller))
    return [f"{host.title} is here too. To wire it: `memdesk init --agent {host.name}`." for host in others]


def install(caller: Caller, hosts: Sequence[Host], *, dry_run: bool = False) -> list[str]:
    """Wire the agents. If one of their files cannot be changed, none is."""
    absent = [
        f"{host.title} was not found here. It will have memdesk once it is installed; `--agent` chooses another."
        for host in hosts
        if not host.is_present(caller)
    ]
    planned = [line for host in hosts for line in host.install(caller, dry_run=True)]
    return absent + (planned if dry_run else [line for host in hosts for line in host.install(caller)])


def uninstall(caller: Caller) -> Iterator[str]:
    """Take memdesk out of every agent. A file that cannot be changed is reported after the others are done."""
    failures = []
    for host in all_hosts():
        try:
            if host.is_present(caller):
                yield from host.uninstall(caller)
        except (MemdeskError, OSError) as error:
            failures.append(f"memdesk is still in {host.title}: {explain(error)}")
    if failures:
        raise MemdeskError(" ".join(failures))


def _may_be_wired(host: Host, caller: Caller) -> bool:
    try:
        return host.detect(caller)
    except (MemdeskError, OSError):
        return True
