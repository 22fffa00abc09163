"""Every command: its module, its summary, and whether the service runs it. The entry point imports this first."""

SECTIONS = {
    "Every day": {
        "console": ("console", "Open the console. So does `memdesk` alone."),
        "pending": ("review", "List the lessons (candidates) that wait for review."),
        "search": ("records", "Search the records, best first."),
        "history": ("history", "Search past sessions, or erase them."),
        "remember": ("notes", "Store a lesson of your own, with no review."),
        "show": ("records", "Show one record, with its earlier versions."),
        "edit": ("records", "Change a record."),
        "forget": ("records", "Archive records, or erase them for good."),
        "undo": ("review", "Take back the last decision or edit, with what it wrote."),
        "try": ("recall", "Show what recall would give for a prompt, a file or a command, and why."),
        "tidy": ("tidy", "List conflicts, duplicates, stale and unused records, and settle them."),
        "doctor": ("setup", "Check everything, and say how to fix what is broken."),
    },
    "Review": {
        "propose": ("review", "Propose a lesson for review."),
        "dispose": ("review", "Store, document, ignore or reopen a session's candidates."),
    },
    "Notes": {
        "triggers": ("recall", "Have a model write triggers for the records that have none."),
        "list": ("records", "List records, newest first."),
        "stats": ("records", "Count records by kind, project and tag."),
        "project": ("notes", "Store a note on what a project is."),
        "capture": ("notes", "Store a summary of a working session."),
        "fix": ("notes", "Store a problem, its cause and its solution."),
        "auto": ("settings", "Turn automatic session notes on or off."),
    },
    "Capture and upkeep": {
        "distill": ("capture", "Find lessons now in the sessions that hooks have seen."),
        "backfill": ("capture", "Find lessons in past sessions."),
        "report": ("report", "Show what recall, capture and review are doing."),
        "reap": ("review", "Delete old activity logs and empty sessions."),
        "orphan-cap": ("review", "Ignore candidates that you were reminded of on too many days."),
        "index": ("transfer", "Bring the search index up to date."),
        "import": ("transfer", "Read records from a file or from another tool."),
        "trim": ("trim", "Take stored lessons out of CLAUDE.md and other instruction files."),
        "export": ("transfer", "Write records as JSON Lines."),
    },
    "For agents": {
        "recall": ("agents", "List records by Memori's source and signal."),
        "summary": ("agents", "Summarize a session."),
        "brief": ("agents", "Show a session's working state."),
        "quota": ("agents", "Show model spend against the daily budget."),
        "feedback": ("agents", "Mark a recalled record as helpful or as noise."),
        "bank": ("agents", "Create the repository's memory bank."),
        "mcp": ("agents", "Serve the memory tools over MCP on standard input and output."),
        "statusline": ("agents", "Print one line for Claude Code's status line."),
    },
    "Set-up": {
        "init": ("setup", "Connect memdesk to your coding agents."),
        "uninstall": ("setup", "Take memdesk out of every agent, and keep its data."),
        "demo": ("console", "Try the console on sample conversations, in a throwaway home."),
        "config": ("settings", "Show or change settings."),
        "pause": ("settings", "Pause capture or recall, here or everywhere."),
        "resume": ("settings", "End a pause."),
        "projects": ("home", "List the known projects, or link two of them."),
        "set-token": ("settings", "Save a secret from standard input in the keychain."),
        "service": ("home", "Start or stop the background service, or ask whether it runs."),
        "completion": ("home", "Print the script for shell completion."),
    },
}

SERVICE_COMMANDS = {
    "pending", "propose", "dispose", "undo", "search", "list", "show", "stats", "remember", "project", "capture", "fix",
    "report", "reap", "orphan-cap", "recall", "summary", "brief", "quota", "feedback", "statusline", "projects",
    "edit", "forget", "index", "bank", "try", "history", "tidy",
}  # fmt: skip
"""The commands that the service runs. They use only their `Invocation`, and hand long work back with `run_locally`."""

MAX_SERVICE_RESULTS = 10_000
"""A longer list is built by the caller's own process, so that the service stays small."""
