"""A scratch user on an empty store of any kind."""

from contextlib import contextmanager

from tests.support.vectros_server import VectrosServer

STORES = ("sqlite", "postgresql", "vault", "vectros")


@contextmanager
def user_of(name, request):
    """In a clone of the same repository as every other such user."""
    world = request.getfixturevalue("new_world")(embedding_model="off")
    world.git(world.repo, "remote", "add", "origin", "https://example.com/acme/app.git")
    with VectrosServer() as vectros:
        if name == "postgresql":
            server = request.getfixturevalue("postgres_server")
            server.set_up_team()
            world.set(store=server.url("ann"))
        elif name == "vault":
            (world.root / "vault").mkdir()
            world.set(store=f"vault:{world.root / 'vault'}")
        elif name == "vectros":
            world.env |= vectros.env
            world.set(store="vectros")
        try:
            yield world
        finally:
            world.resources.close()
