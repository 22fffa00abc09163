import json

import pytest

from memdesk.agents import relay
from memdesk.agents.identity import Agent
from memdesk.agents.tools import TOOLS
from memdesk.model.errors import MemdeskError


class Bot:
    """Calls tools as the server does, but on the world's own desk, whose clock a test can move."""

    def __init__(self, world, id, cwd=None, **preferences):
        self.world, self.cwd, self.agent = world, cwd, Agent(id=id, **preferences)

    def text(self, name, **arguments):
        tool = TOOLS[name]
        desk = self.world.desk(self.cwd, CLAUDECODE="1")
        return relay.run(desk, self.agent, tool.module, name, tool.checked(arguments))

    def __call__(self, name, **arguments):
        return json.loads(self.text(name, **arguments))

    def refused(self, name, **arguments):
        with pytest.raises(MemdeskError) as error:
            self.text(name, **arguments)
        return str(error.value)

    def found(self, query, **arguments):
        return [memory["body"] for memory in self("memory_search", query=query, **arguments)["memories"]]


@pytest.fixture
def new_bot(world):
    return lambda id="ada", **options: Bot(world, id, **options)


@pytest.fixture
def bot(new_bot):
    return new_bot()
