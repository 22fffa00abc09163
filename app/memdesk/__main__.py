"""`python -m memdesk`, which needs no program on the PATH."""

from memdesk.cli.entry import main

if __name__ == "__main__":
    main()
