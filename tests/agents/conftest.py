import json

import pytest

from memdesk.api.arguments import parse_call
from memdesk.api.client import Client
from memdesk.api.tools import TOOLS, Agent
from memdesk.model.errors import MemdeskError


class Bot:
    """Calls tools as the server does, but on the user's own runtime, whose clock a test can move."""

    def __init__(self, user, id, cwd=None, env=None, **preferences):
        self.user, self.cwd, self.env, self.agent = user, cwd, env or {}, Agent(id=id, **preferences)

    def text(self, name, **arguments):
        client = Client(self.user.caller(self.cwd, CLAUDECODE="1", **self.env), self.user.runtime)
        return client.call(parse_call(TOOLS[name], self.agent, arguments))

    def __call__(self, name, **arguments):
        return json.loads(self.text(name, **arguments))

    def refused(self, name, **arguments):
        with pytest.raises(MemdeskError) as error:
            self.text(name, **arguments)
        return str(error.value)

    def found(self, query, **arguments):
        return [memory["body"] for memory in self("memory_search", query=query, **arguments)["memories"]]


@pytest.fixture
def new_bot(user):
    return lambda id="ada", **options: Bot(user, id, **options)


@pytest.fixture
def bot(new_bot):
    return new_bot()
