"""One keychain operation, in a process of its own: the request on standard input, the secret on standard output."""

import faulthandler
import json
import sys


def main() -> int:
    action, account, secret, seconds = json.load(sys.stdin)
    # An unlock prompt can wait for ever, and the parent may be gone by then.
    faulthandler.dump_traceback_later(seconds, exit=True)
    import keyring

    chosen = keyring.get_keyring()
    backend = getattr(chosen, "backends", [chosen])[0]
    if backend.priority < 1:  # How `keyring` marks back ends that keep plain files, or nothing.
        return 1
    if action == "set":
        backend.set_password("memdesk", account, secret)
    found = backend.get_password("memdesk", account)
    if action == "delete" and found is not None:
        backend.delete_password("memdesk", account)
    json.dump(found or "", sys.stdout)
    return 0


if __name__ == "__main__":
    sys.exit(main())
