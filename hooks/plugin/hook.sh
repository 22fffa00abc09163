#!/bin/sh
# The plugin's command: `sh hook.sh EVENT HOST`. It finds the installed memdesk and becomes its launcher.
# Every hook runs this, so the usual way through starts only grep.

event=$1 host=$2
claude=${CLAUDE_CONFIG_DIR:-$HOME/.claude}

# Do nothing, except to tell the user $1 at a session's start.
leave() {
    key='"systemMessage"'
    [ "$host" = copilot ] && key='"type": "progress", "message"'
    [ "$event" = SessionStart ] && [ -n "$1" ] && printf '{%s: "%s"}\n' "$key" "$1"
    exec cat >/dev/null
}

# Hooks that `memdesk init` has wired come first.
case $host in
    codex) set -- "${CODEX_HOME:-$HOME/.codex}/hooks.json" ;;
    copilot)
        cd "${COPILOT_PROJECT_DIR:-.}" 2>/dev/null # It starts a plugin's hooks in the plugin's folder.
        set -- "${COPILOT_HOME:-$HOME/.copilot}/hooks/memdesk.json"
        ;;
    *) set -- "$claude/settings.json" ;;
esac
if [ -f "$1" ] && LC_ALL=C grep -qs 'memdesk_hooks[/\\]*launch\.py' "$1"; then
    [ "$host" = claude ] && [ -f "$claude/skills/memdesk/SKILL.md" ] && [ -f "$claude/agents/memory-keeper.md" ] &&
        leave 'The skill and MCP server of memdesk are here twice, from its plugin and from init. `memdesk init` removes the copies.'
    leave
fi

index=${MEMDESK_HOME:-$claude/memdesk}/index
[ "$event" = PreToolUse ] && [ -z "$MEMDESK_PROBE$CURSOR_VERSION" ] && [ -d "$index" ] && [ ! -e "$index/guards" ] && leave

# A relative folder is skipped, because a repository could supply the program.
set -f
IFS=:
program=
for folder in $PATH "$HOME/.local/bin"; do
    case $folder in /*) [ -f "$folder/memdesk" ] && [ -x "$folder/memdesk" ] && program=$folder/memdesk && break ;; esac
done
unset IFS

# The program is asked once for its Python and its launcher, and again when either is gone.
saved=${CLAUDE_PLUGIN_DATA:+$CLAUDE_PLUGIN_DATA/launcher}
asked= python= launcher=
[ -r "$saved" ] && { IFS= read -r asked; IFS= read -r python; IFS= read -r launcher; } <"$saved"
if [ "$asked" != "$program" ] || [ ! -x "$python" ] || [ ! -f "$launcher" ]; then
    answer=$([ -n "$program" ] && "$program" --launcher </dev/null 2>/dev/null) ||
        leave 'The memdesk plugin needs the program: in a clone of memdesk, run `uv tool install --compile-bytecode .`, then start a new session.'
    python=${answer%%"
"*} launcher=${answer#*"
"}
    [ -n "$saved" ] && (mkdir -p "$CLAUDE_PLUGIN_DATA" && printf '%s\n%s\n' "$program" "$answer" >"$saved") 2>/dev/null
fi
exec "$python" -I -S "$launcher" "$event" "$host"
