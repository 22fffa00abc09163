"""The command in an agent's settings: `python -I -S launch.py EVENT [HOST]`.

A script is compiled on every run and a module only once, so the work is in `relay`.
"""

import os
import sys

if __name__ == "__main__":
    try:
        sys.path.append(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
        from memdesk_hooks.relay import relay

        relay(*sys.argv[1:3])
    except ImportError:
        os._exit(1)  # Part of the install is gone. The hook's command says so at a session's start.
    finally:
        os._exit(0)
