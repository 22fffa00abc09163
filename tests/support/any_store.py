"""A scratch user on an empty store of any kind."""

from contextlib import contextmanager

from tests.support.vectros_server import VectrosServer

STORES = ("sqlite", "postgresql", "vault", "vectros")


@contextmanager
def user_of(name, request):
    """In a clone of the same repository as every other such user."""
    user = request.getfixturevalue("new_user")(embedding_model="off")
    user.git(user.repo, "remote", "add", "origin", "https://example.com/acme/app.git")
    with VectrosServer() as vectros:
        if name == "postgresql":
            server = request.getfixturevalue("postgres_server")
            server.set_up_team()
            user.set(store=server.url("ann"))
        elif name == "vault":
            (user.root / "vault").mkdir()
            user.set(store=f"vault:{user.root / 'vault'}")
        elif name == "vectros":
            user.env |= vectros.env
            user.set(store="vectros")
        try:
            yield user
        finally:
            user.runtime.close()
