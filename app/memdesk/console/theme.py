"""The console's two themes, and the text styles that follow whichever is in use."""

from textual.theme import Theme

MUTED = "$foreground 62%"
FAINT = "$foreground 42%"
ACCENT = "$text-primary"
KEY = "bold $text-accent"
GOOD = "$text-success"
WARN = "$text-warning"
BAD = "$text-error"
CODE = "$text-secondary"

OUTCOMES = {
    "stored": ("✓", GOOD),
    "documented": ("¶", ACCENT),
    "ignored": ("×", MUTED),
    "reopened": ("↺", WARN),
    "archived": ("−", WARN),
    "edited": ("~", CODE),
    "merged": ("+", GOOD),
    "superseded": ("»", WARN),
    "kept": ("=", MUTED),
    "undone": ("←", MUTED),
}
"""The sign and the style of each outcome."""

DARK = Theme(
    name="dark",
    primary="#7aa2f7",
    secondary="#5fc9c0",
    accent="#f2a65a",
    success="#7fcf8f",
    warning="#e5c07b",
    error="#f2748a",
    foreground="#d9deec",
    background="#14161f",
    surface="#1b1e2b",
    panel="#242939",
    variables={
        "text-primary": "#8fb1ff",
        "text-secondary": "#6fd3ca",
        "text-accent": "#f7b267",
        "text-success": "#8fdb9d",
        "text-warning": "#e9c783",
        "text-error": "#ff8a9d",
    },
)
LIGHT = Theme(
    name="light",
    dark=False,
    primary="#3563d4",
    secondary="#0b7f86",
    accent="#c2570c",
    success="#1f8a45",
    warning="#a06a00",
    error="#cc2f4a",
    foreground="#161a28",
    background="#fbfaf7",
    surface="#f1f0ec",
    panel="#e6e6e4",
    variables={
        "text-primary": "#2a53bd",
        "text-secondary": "#086d73",
        "text-accent": "#b04a05",
        "text-success": "#17703a",
        "text-warning": "#8a5a00",
        "text-error": "#b8233d",
    },
)
