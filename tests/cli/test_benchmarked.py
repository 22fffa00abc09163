from benchmarks.speed import agents, commands
from memdesk.api.tools import TOOLS
from memdesk.cli.commands import SECTIONS


def test_every_command_and_every_tool_has_a_row_in_the_speed_benchmarks():
    timed = {name.split()[0] for name in commands.CASES} | commands.ELSEWHERE
    assert timed == {"--help", *(name for section in SECTIONS.values() for name in section)}
    assert agents.CALLS.keys() == TOOLS.keys()
