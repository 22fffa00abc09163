import pytest


@pytest.fixture
def user(new_user):
    made = new_user()
    made.set(history=None)
    return made


@pytest.fixture
def said(user):
    """Plays a session of prompts and replies, and runs no background job."""

    def play(*texts, cwd=None, days_ago=0):
        user.ahead -= days_ago * 86_400
        session = user.conversation(cwd)
        for place, text in enumerate(texts):
            (session.answer if place % 2 else session.ask)(text)
        user.ahead += days_ago * 86_400
        return session

    return play


@pytest.fixture
def found(user):
    return lambda *words, **options: [hit["text"] for hit in user.json("history", *words, **options)]
